"""A canary that only reads: the API server is ready, and the leaders keep their leases."""

import asyncio
import time
from collections.abc import Callable

from gpu_conformance.cluster.canary import Canary
from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import LEASE
from gpu_conformance.kube.objects import dig, seconds_of

_LEADERS = ("kube-controller-manager", "kube-scheduler")
# A control plane may fail over while we watch. Time spent waiting for that does not count.
PATIENCE_SECONDS = 60.0
_HIDDEN = (403, 404)


class ReadOnlyCanary(Canary):
    """It shows nothing of kubelets, so checks of a live cluster set aside nodes that are down."""

    def __init__(self, api: Api, check_alive: Callable[[], None]) -> None:
        super().__init__(api, check_alive)
        self.leaders: list[str] = []

    async def find_leaders(self) -> None:
        """Managed clusters may hide these leases, and a lone control plane may hold none."""
        for name in _LEADERS:
            try:
                await self._api.request("GET", LEASE.path("kube-system", name))
                self.leaders.append(name)
            except ApiError as error:
                if error.status not in _HIDDEN:
                    raise

    async def go_round(self) -> None:
        give_up = time.monotonic() + PATIENCE_SECONDS
        self._check_alive()
        while trouble := await self._trouble():
            if time.monotonic() > give_up:
                raise HarnessError(f"the cluster stalled for {PATIENCE_SECONDS:g} s: {trouble}")
            await asyncio.sleep(1)

    async def _trouble(self) -> str | None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._api.stream("/readyz", {}):
                pass
            now = await self._api.server_time() if self.leaders else 0
            for name in self.leaders:
                lease = await self._api.request("GET", LEASE.path("kube-system", name))
                renewed = dig(lease, "spec", "renewTime")
                if not renewed or now - seconds_of(renewed) > lease["spec"]["leaseDurationSeconds"]:
                    return f"{name} has no leader"
        except (ApiError, TimeoutError) as error:
            return str(error) or "the API server does not answer"
        return None

"""Proof that the cluster keeps up: a pod that is deleted, made again, scheduled and started."""

import asyncio
from collections.abc import Callable

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import REQUEST_SECONDS, Api
from gpu_conformance.kube.kinds import DAEMON_SET, POD
from gpu_conformance.kube.objects import Obj, dig, is_deleting, is_ready, uid_of, version_of
from gpu_conformance.kube.watch import Mirror
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.machine import HARNESS_NAMESPACE

_LABELS = {"app": "canary"}


class Canary:
    """One round needs the API server, the controller manager, the scheduler and a kubelet."""

    def __init__(
        self, api: Api, check_alive: Callable[[], None], patience: float = REQUEST_SECONDS
    ) -> None:
        # The resourceVersion at which the last round's pod was ready.
        self.version = 0
        self._patience = patience
        self._api = api
        self._check_alive = check_alive
        self._changes = Changes()
        self._pods = Mirror(
            api,
            POD,
            lambda pod, gone: self._changes.announce(),
            HARNESS_NAMESPACE,
            labelSelector="app=canary",
        )

    async def start(self, node: str, image: str, seconds: float, **pod_settings: object) -> None:
        self._following = asyncio.create_task(self._pods.run())
        pod_spec = {
            "nodeSelector": {"kubernetes.io/hostname": node},
            "tolerations": [{"operator": "Exists"}],
            "automountServiceAccountToken": False,
            **pod_settings,
            "containers": [{"name": "canary", "image": image}],
        }
        daemon_set = {
            "metadata": {"name": "canary", "namespace": HARNESS_NAMESPACE},
            "spec": {
                "selector": {"matchLabels": _LABELS},
                "template": {"metadata": {"labels": _LABELS}, "spec": pod_spec},
            },
        }
        await self._api.create(DAEMON_SET, daemon_set)
        await self._await_pod(set(), seconds)

    async def go_round(self) -> None:
        self._check_alive()
        old = list(self._pods)
        for pod in old:
            await self._api.delete(POD, pod, gracePeriodSeconds=0)
        await self._await_pod({uid_of(pod) for pod in old}, self._patience)

    async def _await_pod(self, old: set[str], seconds: float) -> None:
        def fresh() -> list[Obj]:
            return [pod for pod in self._pods if uid_of(pod) not in old and not is_deleting(pod)]

        give_up = asyncio.get_running_loop().time() + seconds
        while not any(map(is_ready, fresh())):
            self._check_alive()
            if asyncio.get_running_loop().time() > give_up:
                raise HarnessError(f"the cluster stalled for {seconds:g} s: {self._stall(fresh())}")
            waiter = asyncio.create_task(self._changes.until(lambda: any(map(is_ready, fresh()))))
            await asyncio.wait([waiter], timeout=0.25)
            waiter.cancel()
        self.version = max(map(version_of, fresh()))

    def _stall(self, pods: list[Obj]) -> str:
        if self._pods.trouble:
            return self._pods.trouble
        if not pods:
            return "the controller manager made no canary pod"
        if not dig(pods[0], "spec", "nodeName"):
            return "the scheduler did not place the canary pod"
        return "the kubelet did not start the canary pod"

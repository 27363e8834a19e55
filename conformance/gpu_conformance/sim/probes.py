"""A container's probes and lifecycle hooks, run as a kubelet runs them, with two differences.

A probe is tried at once and often until it first passes, so that no scenario waits out its initial
delay; failures count only on its own schedule. And a container is ready only once each of its
probes has passed, so that one whose liveness probe cannot pass is seen before a scenario ends.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Protocol

from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.sim.logs import PROBE_FAILS, PROBE_PASSES, ContainerLog

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
# One second, the usual limit, runs out for a healthy program on a busy machine.
_PATIENCE = 10


class Probed(Protocol):
    async def connect(self, port: int) -> socket.socket: ...

    async def execute(self, argv: Sequence[str]) -> int: ...


class Prober:
    def __init__(self, target: Probed, spec: Obj, log: ContainerLog) -> None:
        self._target, self._spec, self._log = target, spec, log
        self._said: dict[str, str | None] = {}

    async def run(
        self,
        names: Collection[str],
        ready: Callable[[], Awaitable[None]],
        unready: Callable[[], None],
    ) -> None:
        """Returns when the container is to be killed."""
        if not await self.hook("postStart"):
            return
        for name in (each for each in PROBES if each in names):
            if not await self._first_pass(name):
                return
        await ready()
        async with asyncio.TaskGroup() as tasks:
            readiness = tasks.create_task(self._follow_readiness(names, ready, unready))
            await (self._until(False, "livenessProbe") if "livenessProbe" in names else readiness)
            readiness.cancel()

    async def hook(self, name: str) -> bool:
        handler = dig(self._spec, "lifecycle", name)
        if handler and (failure := await self._attempt(handler)):
            self._log.write(f"{PROBE_FAILS}{name} hook: {failure}")
            return False
        return True

    async def _follow_readiness(
        self,
        names: Collection[str],
        ready: Callable[[], Awaitable[None]],
        unready: Callable[[], None],
    ) -> None:
        while "readinessProbe" in names:
            await self._until(False, "readinessProbe")
            unready()
            await self._until(True, "readinessProbe")
            await ready()
        await asyncio.Future()

    async def _first_pass(self, name: str) -> bool:
        """False if a kubelet would have killed the container by now."""
        probe, pause, failures = self._spec[name], _FIRST_PAUSE, 0
        due = time.monotonic() + probe.get("initialDelaySeconds", 0)
        while not await self._passes(name):
            if time.monotonic() >= due:
                failures, due = failures + 1, time.monotonic() + probe["periodSeconds"]
            if failures >= probe["failureThreshold"] and name != "readinessProbe":
                return False
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _LONGEST_PAUSE)
        return True

    async def _until(self, passes: bool, name: str) -> None:
        probe, in_a_row = self._spec[name], 0
        while in_a_row < probe["successThreshold" if passes else "failureThreshold"]:
            await asyncio.sleep(probe["periodSeconds"])
            in_a_row = in_a_row + 1 if await self._passes(name) == passes else 0

    async def _passes(self, name: str) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE * self._spec[name]["timeoutSeconds"]):
                failure = await self._attempt(self._spec[name])
        except TimeoutError:
            failure = "it gets no answer"
        if failure != self._said.get(name):
            self._log.write(f"{PROBE_FAILS}{name}: {failure}" if failure else PROBE_PASSES + name)
            self._said[name] = failure
        return not failure

    async def _attempt(self, handler: Obj) -> str | None:
        """Why it fails, if it does."""
        if "sleep" in handler:
            await asyncio.sleep(handler["sleep"]["seconds"])
            return None
        if "exec" in handler:
            code = await self._target.execute(handler["exec"].get("command") or [""])
            return f"its command ends with status {code}" if code else None
        request = handler.get("httpGet") or handler["tcpSocket"]
        named = {each.get("name"): each["containerPort"] for each in self._spec.get("ports", ())}
        if not isinstance(port := named.get(request["port"], request["port"]), int):
            return f"the container has no port named {port}"
        try:
            with await self._target.connect(port) as connection:
                status = await _status_of(connection, request) if "httpGet" in handler else 200
        except (OSError, ValueError, IndexError):
            return f"port {port} does not answer"
        return None if 200 <= status < 400 else f"port {port} answers with status {status}"


async def _status_of(connection: socket.socket, request: Obj) -> int:
    tls = None
    if request.get("scheme") == "HTTPS":
        # A kubelet checks no certificate either.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    reader, writer = await asyncio.open_connection(
        sock=connection.dup(), ssl=tls, server_hostname="localhost" if tls else None
    )
    try:
        headers = {"Host": "localhost", "User-Agent": "kube-probe", "Connection": "close"}
        headers |= {each["name"]: each["value"] for each in request.get("httpHeaders", ())}
        lines = [f"GET /{request.get('path', '').removeprefix('/')} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        return int((await reader.readline()).split()[1])
    finally:
        writer.close()

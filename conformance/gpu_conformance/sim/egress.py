"""Carrying the API server's calls to a Service, such as a webhook's, or to a kubelet.

The API server sends them to a socket file as HTTP CONNECT requests, so TLS stays end to end.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, has_labels, namespace_of
from gpu_conformance.sim import log_server
from gpu_conformance.sim.config import EGRESS_SOCKET
from gpu_conformance.sim.sandbox.relay import carry

# It connects to a port in a sandbox's network.
Connect = Callable[[int], Awaitable[socket.socket]]

_SERVICE = Kind("v1", "Service", "services", True)
_LONGEST_REQUEST = 8192


class Egress:
    def __init__(self, api: Api, folder: Path) -> None:
        self._api, self._folder = api, folder
        self._log_server: asyncio.Task[None] | None = None
        # For each container that runs in a sandbox: its pod, and its own spec.
        self._sandboxes: dict[int, tuple[Connect, Obj, Obj]] = {}

    @contextmanager
    def exposing(self, connect: Connect, pod: Obj, container: Obj) -> Iterator[None]:
        self._sandboxes[id(connect)] = connect, pod, container
        try:
            yield
        finally:
            del self._sandboxes[id(connect)]

    async def run(self) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(EGRESS_SOCKET)
            listener.listen()
            listener.setblocking(False)
            async with asyncio.TaskGroup() as calls:
                while True:
                    caller, _ = await asyncio.get_running_loop().sock_accept(listener)
                    calls.create_task(self._answer(caller))

    async def _answer(self, caller: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with caller, suppress(OSError, ApiError):
            # The caller sends nothing more until it has the answer.
            request = (await loop.sock_recv(caller, _LONGEST_REQUEST)).decode(errors="replace")
            address, _, port = request.partition(" ")[2].partition(" ")[0].rpartition(":")
            if not (found := await self._behind(address, port)):
                return await loop.sock_sendall(caller, b"HTTP/1.1 503 No Endpoint\r\n\r\n")
            connect, target_port = found
            with await connect(target_port) as inside:
                await loop.sock_sendall(caller, b"HTTP/1.1 200 OK\r\n\r\n")
                await carry(caller, inside)
        return None

    async def _to_kubelet(self, port: int) -> socket.socket:
        self._log_server = self._log_server or asyncio.create_task(log_server.start(self._folder))
        await self._log_server
        (inside := socket.socket(socket.AF_UNIX)).setblocking(False)
        await asyncio.get_running_loop().sock_connect(inside, log_server.SOCKET)
        return inside

    async def _behind(self, address: str, port: str) -> tuple[Connect, int] | None:
        for service in await self._api.list(_SERVICE):
            spec = service["spec"]
            if spec.get("clusterIP") != address or not spec.get("selector"):
                continue
            targets = [each["targetPort"] for each in spec["ports"] if str(each["port"]) == port]
            for connect, pod, container in reversed(self._sandboxes.values()):
                named = {p.get("name"): p["containerPort"] for p in container.get("ports", ())}
                is_near = namespace_of(pod) == namespace_of(service)
                if is_near and has_labels(pod, spec["selector"]) and targets:
                    number = named.get(targets[0], targets[0])
                    if isinstance(number, int):
                        return connect, number
        return (self._to_kubelet, 0) if port == log_server.KUBELET_PORT else None

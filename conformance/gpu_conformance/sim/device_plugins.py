"""The kubelet's side of the device plugin API: registration, devices' health, and allocation."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from grpclib import GRPCError, Status
from grpclib.client import Channel, UnaryStreamMethod, UnaryUnaryMethod
from grpclib.const import Cardinality, Handler
from grpclib.exceptions import ProtocolError, StreamTerminatedError
from grpclib.server import Server

from gpu_conformance.kube.objects import Obj, is_finished, uid_of
from gpu_conformance.node.tasks import running
from gpu_conformance.sim import device_plugin_api as api
from gpu_conformance.sim.host import DEVICE_PLUGINS, short_path
from gpu_conformance.sim.machine import Machine

_BROKEN = (GRPCError, StreamTerminatedError, ProtocolError, OSError)
_CALL_SECONDS = 30


@dataclass
class _Plugin:
    channel: Channel
    options: api.Options
    # By device, whether it is healthy. None until the plugin has listed them.
    health: dict[str, bool] | None = None
    # By device, the uid of the pod that has it.
    given: dict[str, str] = field(default_factory=dict)


class DevicePlugins:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._plugins: dict[str, _Plugin] = {}
        self._requests = asyncio.Queue[api.RegisterRequest]()
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        server = Server([self], codec=api.Codec())
        with ExitStack() as stack:
            folder = short_path(stack, self._machine.host.folder(DEVICE_PLUGINS))
            await server.start(path=f"{folder}/kubelet.sock")
            stack.callback(server.close)
            async with running(self._follow_all()):
                yield

    def __mapping__(self) -> dict[str, Handler]:
        shape = Cardinality.UNARY_UNARY, api.RegisterRequest, api.Empty
        return {api.REGISTER: Handler(self._register, *shape)}

    async def allocate(self, pod: Obj, asked: Mapping[str, int]) -> str | None:
        """Why a plugin refuses the pod, if one does."""
        async with self._turn:
            for resource, amount in asked.items():
                try:
                    if (plugin := self._plugins.get(resource)) and amount:
                        await self._allocate(plugin, uid_of(pod), amount)
                except (*_BROKEN, TimeoutError) as error:
                    return f"Allocate of {resource} failed: {getattr(error, 'message', error)}"
        return None

    async def _allocate(self, plugin: _Plugin, uid: str, amount: int) -> None:
        active = {each for each, pod in self._machine.pods.items() if not is_finished(pod)}
        healthy = (id_ for id_, is_healthy in (plugin.health or {}).items() if is_healthy)
        free = [id_ for id_ in healthy if plugin.given.get(id_) not in active]
        if len(free) < amount:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, "too few healthy devices are free")
        if plugin.options.has_preferences:
            request = api.PreferenceRequest([api.Choice(free, amount)])
            answer = await _call(plugin.channel, "GetPreferredAllocation", request, api.Allocation)
            preferred = {id_ for each in answer.containers for id_ in each.ids}
            free.sort(key=lambda id_: id_ not in preferred)
        chosen = api.DeviceIds(free[:amount])
        await _call(plugin.channel, "Allocate", api.Allocation([chosen]), api.Empty)
        if plugin.options.pre_start_required:
            await _call(plugin.channel, "PreStartContainer", chosen, api.Empty)
        plugin.given |= dict.fromkeys(chosen.ids, uid)

    async def _register(self, stream: Any) -> None:
        request: api.RegisterRequest = await stream.recv_message()
        if request.version != api.VERSION or "/" not in request.resource or "/" in request.endpoint:
            raise GRPCError(Status.INVALID_ARGUMENT, f"a kubelet refuses {request}")
        self._requests.put_nowait(request)
        await stream.send_message(api.Empty())

    async def _follow_all(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._follow(await self._requests.get()))

    async def _follow(self, request: api.RegisterRequest) -> None:
        plugin = None
        with ExitStack() as stack, suppress(*_BROKEN, TimeoutError):
            endpoint = self._machine.host.path(f"{DEVICE_PLUGINS}/{request.endpoint}")
            channel = Channel(path=short_path(stack, endpoint), codec=api.Codec())
            stack.callback(channel.close)
            options = await _call(channel, "GetDevicePluginOptions", api.Empty(), api.Options)
            plugin = self._plugins[request.resource] = _Plugin(channel, options)
            watch = UnaryStreamMethod(channel, api.PLUGIN + "ListAndWatch", api.Empty, api.Devices)
            async with watch.open() as stream:
                await stream.send_message(api.Empty(), end=True)
                async for listed in stream:
                    plugin.health = {each.id: each.health == "Healthy" for each in listed.devices}
                    await self._advertise()
        if plugin and self._plugins.get(request.resource) is plugin:
            del self._plugins[request.resource]
            await self._advertise()

    async def _advertise(self) -> None:
        async with self._turn:
            listed = {k: p.health for k, p in self._plugins.items() if p.health is not None}
            if self._machine.up:
                await self._machine.advertise(
                    {name: len(health) for name, health in listed.items()},
                    {name: list(health.values()).count(False) for name, health in listed.items()},
                )


async def _call(channel: Channel, name: str, request: Any, answer: Any) -> Any:
    method = UnaryUnaryMethod(channel, api.PLUGIN + name, type(request), answer)
    return await method(request, timeout=_CALL_SECONDS)

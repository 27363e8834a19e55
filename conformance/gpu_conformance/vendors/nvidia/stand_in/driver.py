"""One node's driver as its real agents see it: NVML, the driver's tools, and the host's files."""

import errno
import os
import socket
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from gpu_conformance.node.fake_gpus import FakeGpus
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.sandbox import Mount
from gpu_conformance.vendors.nvidia.models import driver as model
from gpu_conformance.vendors.nvidia.stand_in import calls, host_entries, programs
from gpu_conformance.vendors.nvidia.stand_in.devices import DEFAULT_VERSION, Devices
from gpu_conformance.vendors.nvidia.stand_in.host_entries import TOOLS
from gpu_conformance.vendors.nvidia.stand_in.library import Library


class Driver:
    def __init__(self, machine: Machine) -> None:
        assert isinstance(machine.gpus, FakeGpus)
        self._machine = machine
        hold = partial(machine.holds.pass_through, "repartition")
        self._devices = Devices(
            lambda: machine.state, machine.changes, hold, machine.gpus.store, self._version
        )
        self._laid_out: tuple[object, object] = (None, None)
        host_entries.lay_out_tools(machine.host)

    def lay_out(self) -> None:
        machine, on_bus = self._machine, self._devices.on_bus()
        now = len(on_bus), (machine.files.get(model.LOADED), len(self._devices.visible()))
        if now[0] != self._laid_out[0]:
            host_entries.lay_out_bus(machine.host, self._devices.model, on_bus)
        if now[1] != self._laid_out[1]:
            host_entries.lay_out_driver(machine.host, now[1][0], self._devices.visible())
        self._laid_out = now

    def injection(self, env: Mapping[str, str]) -> tuple[list[Mount], dict[str, str]]:
        self.lay_out()
        host, names = self._machine.host, host_entries.device_names(self._devices.visible())
        mounts = [Mount(host.path(each), each) for each in (TOOLS, "/sys", *host_entries.IN_PROC)]
        mounts += [Mount(Path(os.devnull), f"/dev/{name}") for name in names]
        paths = {"PATH": f"{TOOLS}/bin", "LD_LIBRARY_PATH": f"{TOOLS}/lib64"}
        return mounts, {k: ":".join(filter(None, (own, env.get(k)))) for k, own in paths.items()}

    async def serve(self, listener: socket.socket, on_host: Callable[[str], str | None]) -> None:
        library = Library(self._devices)

        async def answer(call: calls.Call) -> int:
            if call.name == "main":
                return await programs.run(call, self._machine, self._devices, on_host)
            return await library.answer(call)

        await calls.serve(listener, answer)

    def unload(self) -> int:
        if model.is_in_use(self._machine):
            return errno.EAGAIN
        model.unload(self._machine)
        self.lay_out()
        return 0

    def _version(self) -> str | None:
        """A target whose driver container has no model gets GPUs that always answer."""
        files = self._machine.files
        return None if model.UNLOADED in files else files.get(model.LOADED, DEFAULT_VERSION)

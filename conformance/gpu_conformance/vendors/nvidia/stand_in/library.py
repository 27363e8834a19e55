"""Answering NVML's calls. A function that is not declared says that it is not supported."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from gpu_conformance.node.changes import Changes
from gpu_conformance.node.gpus import Layout
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.node.machine import MachineState

# They declare the functions as they are imported.
from gpu_conformance.vendors.nvidia.stand_in import (  # noqa: F401
    calls,
    device_functions,
    mig_functions,
)
from gpu_conformance.vendors.nvidia.stand_in.devices import DEFAULT_VERSION, Devices
from gpu_conformance.vendors.nvidia.stand_in.handles import (
    FUNCTIONS,
    Code,
    EventSet,
    Refusal,
    Session,
)


class Library:
    """For the processes of one container."""

    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._event_sets: dict[int, EventSet] = {}

    async def answer(self, call: calls.Call) -> int:
        if call.name not in FUNCTIONS:
            return Code.NOT_SUPPORTED
        function, arity = FUNCTIONS[call.name]
        try:
            await function(Session(self._devices, call, self._event_sets), *call.arguments[:arity])
        except Refusal as refusal:
            return refusal.code
        except InjectedFailure:
            return Code.UNKNOWN
        return Code.SUCCESS


@contextmanager
def on_this_machine(
    state: MachineState, version: str = DEFAULT_VERSION
) -> Iterator[dict[str, str]]:
    """Yields the variables with which a process here gets these GPUs, with no cluster."""
    name = f"gpu-conformance-{os.urandom(8).hex()}"

    async def store(layouts: Sequence[Layout]) -> None:
        nonlocal state
        state = replace(state, layouts=[None if each is None else list(each) for each in layouts])

    def run() -> None:
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(serving)
        loop.close()

    devices = Devices(lambda: state, Changes(), lambda: asyncio.sleep(0), store, lambda: version)
    with socket.create_server(f"\0{name}", family=socket.AF_UNIX) as listener:
        listener.setblocking(False)
        loop = asyncio.new_event_loop()
        serving = loop.create_task(calls.serve(listener, Library(devices).answer))
        (thread := threading.Thread(target=run)).start()
        try:
            yield {"LD_LIBRARY_PATH": str(calls.BUILT), calls.SOCKET_VARIABLE: name}
        finally:
            loop.call_soon_threadsafe(serving.cancel)
            thread.join()

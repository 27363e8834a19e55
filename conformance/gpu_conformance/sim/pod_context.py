"""What the containers of one pod share, for as long as the pod lives on its node."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpu_conformance.kube.objects import Obj
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_inputs import PodInputs
from gpu_conformance.sim.sandbox import shared_processes
from gpu_conformance.sim.volumes import Volumes


@dataclass(frozen=True)
class Readiness:
    """How a container tells its kubelet."""

    gain: Callable[[], Awaitable[None]]
    lose: Callable[[], None]


class PodContext:
    def __init__(
        self, machine: Machine, pod: Obj, inputs: PodInputs, folder: Path, stack: AsyncExitStack
    ) -> None:
        """`stack` is closed when the pod has ended."""
        self.machine, self.pod, self.inputs = machine, pod, inputs
        self._folder, self._stack = folder, stack
        self._namespaces: Sequence[int] = ()
        self._turn = asyncio.Lock()

    @cached_property
    def volumes(self) -> Volumes:
        scratch = tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True)
        folder = Path(self._stack.enter_context(scratch))
        return Volumes(folder, self.machine, self.pod, self.inputs)

    def refresh_volumes(self) -> None:
        if "volumes" in vars(self):
            self.volumes.refresh()

    async def namespaces(self) -> Sequence[int]:
        """Empty unless its containers see each other. `hostPID` shows them no other pod."""
        spec = self.pod["spec"]
        is_shared = spec.get("shareProcessNamespace") or spec.get("hostPID")
        async with self._turn:
            if is_shared and len(spec["containers"]) > 1 and not self._namespaces:
                self._namespaces = await self._stack.enter_async_context(shared_processes())
        return self._namespaces

"""The CPU time of a cluster's processes, and the memory of the operator's, over one scenario."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from gpu_conformance.cluster.run_queue import RunQueue
from gpu_conformance.sim.sandbox import AGENT_BWRAP
from gpu_conformance.tools.children import Child

NOTE = "usage"
SIMULATOR = "simulator"
_PEAK = re.compile(r"VmHWM:\s*(\d+) kB")
# The sandbox's own helper programs, which do not count as the operator.
_OURS = ("bwrap", "sandbox/keeper.py", "sandbox/enter.py", "sandbox/pause.py")


class Meter:
    """A process that ends loses what it used since the last sample."""

    def __init__(self, children: Callable[[], Sequence[Child]]) -> None:
        self._children = children
        self._used = dict.fromkeys(("control_plane", "operator", "harness"), 0.0)
        self._seen = {process: cpu for _, process, cpu in self._readings()}
        # The last scenario's operator may still be there.
        self._earlier = set(self._seen)
        self._own = _own_cpu()
        self._peak_mib = 0.0
        self._run_queue = RunQueue()

    def sample(self) -> float:
        """Returns the part of the time since the last sample in which the operator could run."""
        operator = []
        for part, process, cpu in self._readings():
            self._used[part] += cpu - self._seen.get(process, 0)
            self._seen[process] = cpu
            if part == "operator":
                operator.append(process)
        for process in set(operator) - self._earlier:
            with suppress(psutil.Error, OSError):
                self._peak_mib = max(self._peak_mib, peak_mib(process))
        return self._run_queue.share(each.pid for each in operator)

    def read(self) -> dict[str, float]:
        self.sample()
        used = self._used | {"harness": self._used["harness"] + _own_cpu() - self._own}
        figures = used | {"operator_peak_mib": self._peak_mib}
        return {name: round(figure, 2) for name, figure in figures.items()}

    def _readings(self) -> Iterator[tuple[str, psutil.Process, float]]:
        for child in self._children():
            with suppress(psutil.Error):
                process = psutil.Process(child.pid)
                if child.name != SIMULATOR:
                    yield "control_plane", process, cpu_seconds(process)
                    continue
                yield "harness", process, cpu_seconds(process)
                for started in process.children():
                    yield from _readings_below(started)


def _readings_below(first: psutil.Process) -> Iterator[tuple[str, psutil.Process, float]]:
    with suppress(psutil.Error):
        is_agent = first.cmdline()[:1] == [AGENT_BWRAP]
        for each in (first, *first.children(recursive=True)):
            with suppress(psutil.Error):
                is_ours = is_agent or is_sandbox(each)
                yield "harness" if is_ours else "operator", each, cpu_seconds(each)


def is_sandbox(process: psutil.Process) -> bool:
    return any(word.endswith(_OURS) for word in process.cmdline()[:4])


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def peak_mib(process: psutil.Process) -> float:
    """Linux keeps the peak. Elsewhere the present size must do."""
    if psutil.LINUX and (peak := _PEAK.search(Path(f"/proc/{process.pid}/status").read_text())):
        return int(peak[1]) / 1024
    return process.memory_info().rss / 2**20


def _own_cpu() -> float:
    """This process's CPU time, with that of children that have ended, such as helm."""
    return sum(os.times()[:4])

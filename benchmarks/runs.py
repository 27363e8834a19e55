"""One run of the command, measured from outside."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from gpu_conformance.cluster.control_plane import PROGRAMS
from gpu_conformance.cluster.meter import cpu_seconds, is_sandbox, peak_mib

_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Measured:
    seconds: float
    # Seconds of CPU. The harness has all that is not known to be the others', start-up included.
    control_plane: float
    operator: float
    harness: float
    # The greatest sum of the peaks of its processes that were alive at once.
    harness_mib: float
    # What each part had resident when all the run's processes together had the most.
    peak_mib: Counter[str]
    folder: Path

    @property
    def report(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "report.json").read_bytes()))

    @property
    def verdicts(self) -> dict[str, str]:
        return {each["id"]: each["verdict"] for each in self.report["results"]}


def measure(arguments: Sequence[str], folder: Path, python: str = sys.executable) -> Measured:
    argv = [python, "-m", "gpu_conformance.cli", "run", "--gpus=fake", *arguments]
    output = folder.with_name(f"{folder.name}.log")
    output.parent.mkdir(parents=True, exist_ok=True)
    parts: dict[psutil.Process, str] = {}
    cpu: dict[psutil.Process, float] = {}
    memory, peak = 0.0, Counter[str]()
    began, before = time.monotonic(), _children_cpu()
    with output.open("wb") as log:
        run = subprocess.Popen([*argv, f"--report-dir={folder}"], stdout=log, stderr=log)
    root = psutil.Process(run.pid)
    while run.poll() is None:
        together, resident = 0.0, Counter[str]()
        for process in _tree(root):
            with suppress(psutil.Error, OSError):
                # Until it has called exec, a child looks like its parent, and has its size.
                is_new = process not in parts
                if is_new or time.time() - process.create_time() < 2:
                    parts[process] = _part_of(process)
                cpu[process] = cpu_seconds(process)
                if not is_new:
                    resident[parts[process]] += process.memory_info().rss >> 20
                    together += peak_mib(process) if parts[process] == "harness" else 0
        memory, peak = max(memory, together), max(peak, resident, key=Counter.total)
        with suppress(subprocess.TimeoutExpired):
            run.wait(_SAMPLE_SECONDS)
    seconds, total = time.monotonic() - began, _children_cpu() - before
    if not (folder / "report.json").exists():
        sys.exit(f"the run left no report:\n{output.read_text(errors='replace')[-2000:]}")
    plane, operator, sampled = (
        sum(used for process, used in cpu.items() if parts[process] in names)
        for names in (PROGRAMS, ["operator"], ["harness"])
    )
    # A sandbox that is killed hands on no account of what ran in it.
    harness = max(sampled, total - plane - operator)
    return Measured(seconds, plane, operator, harness, memory, peak, folder)


def _tree(root: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [root, *root.children(recursive=True)]
    return []


def _part_of(process: psutil.Process) -> str:
    words = process.cmdline()
    if words and Path(words[0]).name in PROGRAMS:
        return Path(words[0]).name
    if _is_simulator(process) or is_sandbox(process):
        return "harness"
    return "operator" if any(map(_is_simulator, process.parents())) else "harness"


def _is_simulator(process: psutil.Process) -> bool:
    return process.cmdline()[-2:] == ["-m", "gpu_conformance.sim"]


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system

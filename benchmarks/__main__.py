"""`make bench`: speed and scale, as ratios from one run. The docs have the method."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.judging import Judged, time_judging
from benchmarks.runs import Measured, measure
from gpu_conformance.report.folder import fresh

_PARTS = ("suites", "nodes")


def main() -> int:
    parser = argparse.ArgumentParser(
        "make bench ARGS=", epilog="Other options go to `gpu-conformance run`.", allow_abbrev=False
    )
    parser.add_argument("--only", choices=_PARTS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000], metavar="NODES")
    parser.add_argument(
        "--python", default=sys.executable, help="measure the release that this Python has"
    )
    for name in ("--kind-image", "--kind-workers", "--base-image"):
        keep = partial("{}={}".format, name)
        parser.add_argument(name, dest="for_kind", action="append", type=keep, metavar="VALUE")
    own, for_run = parser.parse_known_args()
    folder = fresh("bench-")
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    subprocess.run([own.python, "-m", "gpu_conformance.cli", "fetch"], capture_output=True)
    runs = suites(folder, for_run, own.for_kind or [], own.python) if own.only != "nodes" else []
    runs += nodes(folder, own.sizes, for_run, own.python) if own.only != "suites" else []
    print(f"\nreports: {folder}")
    # The figures of a run that went wrong mean nothing.
    return int(any(each.report["verdict"] != "pass" for each in runs))


def suites(folder: Path, shared: list[str], for_kind: list[str], python: str) -> list[Measured]:
    embedded = measure(["-m", "quick", "--backend=embedded", *shared], folder / "embedded", python)
    _show("The five suites, embedded", embedded)
    if not _has_docker():
        print("\nThe five suites on kind: not run, for there is no Docker engine")
        return [embedded]
    kind = measure(["-m", "quick", "--backend=kind", *shared, *for_kind], folder / "kind", python)
    print(f"\nThe five suites on kind: {_tally(kind)}, {kind.seconds:.0f} s")
    print(f"  embedded / kind: {embedded.seconds / kind.seconds:.2f}")
    return [embedded, kind]


def nodes(folder: Path, sizes: list[int], shared: list[str], python: str) -> list[Measured]:
    runs: dict[int, Measured] = {}
    for size in sizes:
        runs[size] = measure([f"--nodes={size}", *shared], folder / f"{size}-nodes", python)
        _show(f"{size} nodes", runs[size])
    judged = {size: time_judging(run.folder) for size, run in runs.items()}
    print()
    for size, each in judged.items():
        print(
            f"{size} nodes: {each.events} events, {each.gaps} gaps, judged in {each.seconds:.2f} s"
        )
    for small, large in pairwise(sizes):
        print(f"\nFrom {small} to {large} nodes")
        _show_growth(runs[small], runs[large], judged[small], judged[large])
    return list(runs.values())


def _show(title: str, run: Measured) -> None:
    print(f"\n{title}: {_tally(run)}, {run.seconds:.0f} s")
    print(
        f"  CPU: control plane {run.control_plane:.1f} s, operator {run.operator:.1f} s, "
        f"harness {run.harness:.1f} s"
    )
    spent = run.report["time"]
    print(f"  in the scenarios: {spent}")
    print(
        f"  harness / control plane: {spent['harness'] / spent['control_plane']:.2f} in the "
        f"scenarios, {run.harness / run.control_plane:.2f} in the whole command"
    )
    parts = ", ".join(f"{part} {mib}" for part, mib in run.peak_mib.most_common())
    print(f"  whole run's peak memory: {run.peak_mib.total()} MiB ({parts})")
    print(f"  harness's memory: {run.harness_mib:.0f} MiB")
    print(f"  the operator's figures: {run.report['operator']}", flush=True)


def _show_growth(small: Measured, large: Measured, few: Judged, many: Judged) -> None:
    print(f"  harness's CPU: {large.harness / small.harness:.1f} times")
    print(f"  harness's memory: {large.harness_mib / small.harness_mib:.1f} times")
    events, time = many.events / few.events, many.seconds / few.seconds
    size = many.size / few.size
    print(f"  judging: {time:.1f} times, for {events:.1f} times the events, {size:.1f} the bytes")


def _tally(run: Measured) -> str:
    return ", ".join(f"{n} {verdict}" for verdict, n in Counter(run.verdicts.values()).items())


def _has_docker() -> bool:
    docker = shutil.which("docker")
    return bool(docker and not subprocess.run([docker, "info"], capture_output=True).returncode)


if __name__ == "__main__":
    sys.exit(main())

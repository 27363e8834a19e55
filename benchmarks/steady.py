"""`make steady`: the same runs again and again, some on a busy machine. No verdict may change."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.runs import measure
from gpu_conformance.report.folder import fresh
from gpu_conformance.tools.children import dies_with_parent


def main() -> int:
    parser = argparse.ArgumentParser("make steady ARGS=")
    parser.add_argument("--idle", type=int, default=20, help="runs of the five suites")
    parser.add_argument("--busy", type=int, default=10, help="the same, with every core in use")
    parser.add_argument("--selftests", type=int, default=3)
    options = parser.parse_args()
    folder = fresh("steady-")
    suites: dict[str, dict[str, str]] = {}
    for kind, count in (("busy", options.busy), ("idle", options.idle)):
        for name in (f"{kind}-{number + 1}" for number in range(count)):
            with _spinning((os.cpu_count() or 1) if kind == "busy" else 0):
                run = measure(["-m", "quick"], folder / name)
            suites[name] = run.verdicts
            print(
                f"{name}: {dict(Counter(run.verdicts.values()))}, {run.seconds:.0f} s", flush=True
            )
    names = (f"selftest-{number + 1}" for number in range(options.selftests))
    selftests = {name: _selftest(folder / name) for name in names}
    changed = [*changes(suites), *changes(selftests)]
    print("\n".join(changed) or "No verdict changed.", f"reports: {folder}", sep="\n")
    return int(bool(changed))


def changes(runs: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    for id_ in sorted({id_ for verdicts in runs.values() for id_ in verdicts}):
        by_verdict: dict[str, list[str]] = defaultdict(list)
        for name, verdicts in runs.items():
            by_verdict[verdicts.get(id_, "not judged")].append(name)
        if len(by_verdict) > 1:
            found = (f"{verdict} in {', '.join(names)}" for verdict, names in by_verdict.items())
            yield f"{id_}: {'; '.join(found)}"


def _selftest(folder: Path) -> dict[str, str]:
    argv = [sys.executable, "-m", "gpu_conformance.cli", "selftest", "--scope=scenarios"]
    done = subprocess.run([*argv, f"--report-dir={folder}"], capture_output=True, text=True)
    print(f"{folder.name}: {(done.stdout or done.stderr).splitlines()[-1]}", flush=True)
    return {
        f"{report.parent.name} {result['id']}": result["verdict"]
        for report in folder.glob("*/report.json")
        for result in json.loads(report.read_bytes())["results"]
    }


@contextmanager
def _spinning(cores: int) -> Iterator[None]:
    # A session each: where Linux shares time by session, one for all would get one share.
    spinners = [
        subprocess.Popen(
            [sys.executable, "-c", "while True: pass"],
            start_new_session=True,
            preexec_fn=dies_with_parent,
        )
        for _ in range(cores)
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


if __name__ == "__main__":
    sys.exit(main())

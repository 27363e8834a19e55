"""Running the command as a user does, and reading its report."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

# The verdicts that every run adds once it has installed a sound operator.
INVARIANTS_PASS = dict.fromkeys(
    ("CRASH-001", "RBAC-001", "RBAC-002", "OWN-001", "LOAD-001"), "pass"
)
# With no GPU workload, it has nothing to examine.
INVARIANTS_PASS["DISR-001"] = "skip"
PASSING_INVARIANTS = INVARIANTS_PASS.keys() - {"DISR-001"}
COMMAND = (sys.executable, "-m", "gpu_conformance.cli")


@dataclass
class Ran:
    status: int
    output: str
    folder: Path

    @property
    def results(self):
        assert (self.folder / "report.json").exists(), self.output
        return {
            r["id"]: r for r in json.loads((self.folder / "report.json").read_text())["results"]
        }

    @property
    def verdicts(self):
        """Which `RULE` ids have a subject depends on the scenario, so those are in `rules`."""
        return {id_: r["verdict"] for id_, r in self.results.items() if not id_.startswith("RULE")}

    @property
    def rules(self):
        return {id_: r["verdict"] for id_, r in self.results.items() if id_.startswith("RULE")}

    def having(self, verdict):
        return {id_ for id_, found in self.verdicts.items() if found == verdict}


def command(*arguments, report_dir, program=COMMAND, **how):
    argv = [*map(str, (*program, *arguments)), f"--report-dir={report_dir}"]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)
    return Ran(done.returncode, done.stdout, Path(report_dir))


def run(folder, *arguments, **how):
    """One worker, with the report in `folder`/report."""
    return command("run", "-n0", *arguments, report_dir=folder / "report", cwd=folder, **how)


@contextmanager
def started(folder, *arguments, stdout=subprocess.PIPE, **how):
    process = subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **how,
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def await_evidence(process, folder, text):
    while not any(text in path.read_text() for path in folder.glob("*/*.jsonl")):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.2)


def survivors(processes, seconds=10):
    _, alive = psutil.wait_procs(processes, timeout=seconds)
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def unshared(*flags):
    """The start of a command that runs in namespaces of its own."""
    words = ["unshare", "--user", *flags]
    if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("needs user namespaces")
    return words

"""After `kill -9`, nothing is left running, what was played counts, and the next run works."""

import os
import signal

import psutil
import pytest

from support_runs import INVARIANTS_PASS, Ran, await_evidence, command, run, started, survivors

pytestmark = pytest.mark.slow

SUITE = """
import os, time
from gpu_conformance.suite import claims, requirements, topology

def install(operator, expect, requirement):
    operator.install()
    expect.eventually(requirement, claims.counts_are_right(), within="startup")

@requirements("SCHED-001")
@topology("two-gpus")
def test_before(operator, expect):
    install(operator, expect, "SCHED-001")

@requirements("SCHED-002")
@topology("two-gpus")
def test_killed(context, operator, expect):
    install(operator, expect, "SCHED-002")
    context.observe(f"wait to be killed, as process {os.getpid()}.")
    time.sleep(600)

@requirements("SCHED-003")
@topology("two-gpus")
def test_after(operator, expect):
    install(operator, expect, "SCHED-003")
"""


def listening(processes):
    found = (each for process in processes for each in process.net_connections("tcp"))
    return {each.laddr for each in found if each.status == psutil.CONN_LISTEN}


@pytest.mark.parametrize(
    ("workers", "victim"), [(0, "controller"), (1, "controller"), (1, "worker")]
)
def test_a_killed_run_leaves_its_evidence_and_nothing_else(
    tmp_path, tmp_path_factory, workers, victim
):
    (tmp_path / "test_three.py").write_text(SUITE)
    folder, scratch = tmp_path / "report", tmp_path_factory.mktemp("scratch")
    env = os.environ | {"TMPDIR": str(scratch)}
    options = ("test_three.py", f"-n{workers}", f"--report-dir={folder}")
    with started(tmp_path, "run", *options, env=env) as process:
        await_evidence(process, folder, "wait to be killed")
        children = psutil.Process(process.pid).children(recursive=True)
        ports = listening(children)
        [history] = folder.glob("*/*test_killed*.jsonl")
        worker = int(history.read_text().partition("as process ")[2].partition(".")[0])

        os.kill(worker if victim == "worker" else process.pid, signal.SIGKILL)
        if victim == "worker":
            ran = Ran(output=process.stdout.read(), status=process.wait(), folder=folder)
        process.wait()
        assert survivors(children, seconds=30) == []

    if victim == "controller":
        ran = command("judge", folder, report_dir=folder)
    after = "pass" if victim == "worker" else "inconclusive"
    own = {"SCHED-001": "pass", "SCHED-002": "inconclusive", "SCHED-003": after}
    assert ran.verdicts == own | INVARIANTS_PASS
    assert ran.status == 7, ran.output
    assert ports
    assert not ports & {c.laddr for c in psutil.net_connections("tcp") if c.status == "LISTEN"}

    if victim == "controller":
        assert run(tmp_path, "test_three.py", "-k", "test_after", env=env).status == 0
    with started(tmp_path, "clean", env=env) as cleaning:
        assert cleaning.wait() == 0
    assert list(scratch.glob("gpu-conformance-*")) == []

"""A right operator that gets no CPU, on a cluster that keeps up, is not late."""

import pytest

from support_runs import run

SUITE = """
import psutil, threading
from gpu_conformance.cluster.meter import SIMULATOR, is_sandbox
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001")
@topology("two-gpus")
def test_starved(context, cluster, operator, expect):
    operator.install()
    operator.await_ready()
    [simulator] = [child for child in context.backend.children if child.name == SIMULATOR]
    descendants = psutil.Process(simulator.pid).children(recursive=True)
    [process] = [each for each in descendants if not is_sandbox(each)]
    process.suspend()
    threading.Timer(context.timeouts.deadlines["step"] + 5, process.resume).start()
    cluster.add_node(like=cluster.gpu_nodes()[0])
    expect.eventually("SCHED-001", claims.counts_are_right())
"""


@pytest.mark.slow
def test_it_passes_once_it_can_run(tmp_path):
    (tmp_path / "test_starved.py").write_text(SUITE)

    ran = run(tmp_path, "test_starved.py")

    assert (ran.verdicts["SCHED-001"], ran.status) == ("pass", 0), ran.output

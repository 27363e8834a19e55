"""A cluster that breaks must neither excuse an operator nor accuse it."""

import pytest

from support_runs import run

SUITE = """
import os, signal
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001", "SCHED-004")
@topology("two-gpus")
def test_sabotage(context, cluster, operator, expect):
    operator.install()
    operator.await_ready()
    cluster.gpu_nodes()[0].label({{"some": "change"}})
    [victim] = [child for child in context.backend.children if child.name == "{victim}"]
    os.kill(victim.pid, signal.{signal})
    expect.throughout("SCHED-001", claims.counts_are_right())  # Would pass.
    expect.eventually("SCHED-004", claims.says_not_ready())  # Would fail.

@requirements("SCHED-002")
@topology("two-gpus")
def test_afterwards(operator, expect):
    operator.install()
    expect.eventually("SCHED-002", claims.counts_are_right())
"""
PARTS = ("kube-apiserver", "kube-controller-manager", "simulator", "kube-scheduler", "etcd")
QUICK = {("kube-controller-manager", "SIGKILL")}


@pytest.mark.parametrize(
    ("victim", "signal"),
    [
        pytest.param(part, signal, marks=() if (part, signal) in QUICK else pytest.mark.slow)
        for part in PARTS
        for signal in ("SIGKILL", "SIGSTOP")
    ],
)
def test_all_is_inconclusive(tmp_path, victim, signal):
    (tmp_path / "test_sabotage.py").write_text(SUITE.format(victim=victim, signal=signal))

    ran = run(tmp_path, "test_sabotage.py")

    assert ran.verdicts == dict.fromkeys(["SCHED-001", "SCHED-002", "SCHED-004"], "inconclusive")
    assert ran.status == 7
    assert "the harness or its cluster failed" in ran.results["SCHED-001"]["message"]

"""Workers on two other hosts, which share no report folder with the controller."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import support_hosts
from gpu_conformance.cluster.control_plane import PROGRAMS
from gpu_conformance.paths import bundled
from gpu_conformance.plugin.remote import without_bare_paths
from gpu_conformance.tools import prefetch
from support_runs import COMMAND, INVARIANTS_PASS, PASSING_INVARIANTS, Ran, command, unshared

# Dealt in turn, so the second host waits. In a bundled suite a signal may fall between scenarios.
ONE_ENDS_AND_ONE_WAITS = """
import pathlib, time
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001")
@topology("two-gpus")
def test_ends(operator, expect):
    operator.install()
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")

@requirements("SCHED-002")
@topology("two-gpus")
def test_waits(operator):
    operator.install()
    pathlib.Path("waiting").touch()
    time.sleep(3600)
"""


def on_three_hosts(*program):
    if not shutil.which("ip"):
        pytest.skip("needs ip")
    prefetch((*PROGRAMS, "helm", "kubectl", "kustomize"))
    own = unshared("--map-root-user", "--net")
    return (*own, sys.executable, support_hosts.__file__, *program)


def test_each_path_is_joined_to_an_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my suites", "chart"):
        (tmp_path / name).mkdir()
    given = ["-v", "my suites", "--chart", "chart", "-c", os.devnull, "-m", "quick"]

    assert without_bare_paths(given, ["my suites"]) == [
        *("-v", "--chart=chart", f"-c{os.devnull}", "-m", "quick"),
        *("--override-ini=testpaths='my suites'", "--rootdir=."),
    ]
    with pytest.raises(pytest.UsageError, match="choose by -k or --requirement"):
        without_bare_paths(["a.py::test"], ["a.py::test"])


@pytest.mark.slow
def test_their_evidence_makes_one_report(tmp_path):
    chosen = [f"--requirement={id_}" for id_ in ("STALE-003", "STALE-004", "STALE-007", "MIG-006")]
    options = (*chosen, "--defect=stale-daemonset", "--set=registry.password=s3cr3t-word", "-v")
    program = on_three_hosts(*COMMAND)

    ran = command("run", *options, report_dir=tmp_path / "reports/1", program=program, cwd=tmp_path)

    assert ran.having("fail") == {"STALE-003"}, ran.output
    assert ran.having("pass") == {"STALE-004", "STALE-007", "MIG-006", *PASSING_INVARIANTS}
    assert ran.status == 1
    assert all(f"[{worker}] [" in ran.output for worker in ("gw0", "gw1"))
    kept = sorted(path.suffix for path in (ran.folder / "evidence").iterdir())
    assert kept == [".json"] * 2 + [".jsonl"] * 4 + [".log"] * 4
    assert not [p for p in ran.folder.rglob("*") if p.is_file() and "s3cr3t" in p.read_text()]
    again = command("judge", ran.folder, report_dir=tmp_path / "again")
    assert again.verdicts == ran.verdicts


@pytest.mark.slow
def test_a_host_with_another_chart_gives_no_verdict(tmp_path):
    for name in ("chart", "other"):
        shutil.copytree(bundled("operator", "chart"), tmp_path / name)
    with (tmp_path / "other/values.yaml").open("a") as values:
        values.write("edited: true\n")
    suite = bundled("suites", "test_template_namespace.py")

    ran = command(
        *(suite, "--dist=load", "--chart", "chart", "-k", "rendered or kustomize"),
        report_dir=tmp_path / "reports/1",
        program=on_three_hosts(sys.executable, "-m", "pytest", "-p", "no:cacheprovider"),
        cwd=tmp_path,
        env=os.environ | {"HOST_2": "mount --bind other chart"},
    )

    assert "this worker's chart is not the controller's" in ran.output
    served = {verdict for id_, verdict in ran.verdicts.items() if id_.startswith("TMPL")}
    assert served == {"pass", "inconclusive"}
    assert INVARIANTS_PASS.items() <= ran.verdicts.items()
    assert ran.status == 7


def signal_mid_run(tmp_path, whom, number):
    """Once one scenario's evidence has arrived, and while the other is under way."""
    folder, waiting = tmp_path / "reports/1", tmp_path / "waiting"
    (tmp_path / "test_two.py").write_text(ONE_ENDS_AND_ONE_WAITS)
    argv = [*on_three_hosts(*COMMAND), "run", "test_two.py", f"--report-dir={folder}"]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as hosts:
        while not (list(folder.glob("evidence/*.jsonl")) and waiting.exists()):
            assert hosts.poll() is None, hosts.stdout.read()
            time.sleep(0.1)
        os.kill(int((tmp_path / f"{whom}.pid").read_text()), number)
        ran = Ran(output=hosts.stdout.read(), status=hosts.wait(), folder=folder)
    scenarios = json.loads((folder / "report.json").read_text())["scenarios"]
    return ran, [each["state"] for each in scenarios]


@pytest.mark.slow
def test_an_interrupt_reaches_them_and_their_evidence_still_arrives(tmp_path):
    ran, states = signal_mid_run(tmp_path, "controller", signal.SIGTERM)

    assert ran.status == 2, ran.output
    assert states == ["played", "interrupted"]
    assert (ran.having("pass"), ran.having("fail")) == ({"SCHED-001", *PASSING_INVARIANTS}, set())


@pytest.mark.slow
def test_a_lost_host_ends_the_run_with_the_report_so_far(tmp_path):
    ran, _ = signal_mid_run(tmp_path, "host-2", signal.SIGKILL)

    assert "worker gw1 crashed" in ran.output
    assert ran.verdicts == {"SCHED-001": "pass", "SCHED-002": "inconclusive"} | INVARIANTS_PASS
    assert ran.status == 7

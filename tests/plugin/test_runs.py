"""Whole runs that are interrupted, paused, or play a user's own suite."""

import json
import os
import re
import signal
import subprocess

import psutil
import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.tools import program
from support_runs import INVARIANTS_PASS, Ran, await_evidence, run, started, survivors


def read_until_kubeconfig(process):
    output = ""
    for line in process.stdout:
        output += line
        if line.startswith("export KUBECONFIG="):
            return output, line.strip().partition("=")[2]
    pytest.fail(output)


def kubectl(kubeconfig, *arguments):
    argv = [program("kubectl"), f"--kubeconfig={kubeconfig}", "--cache-dir=", *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def test_the_suite_in_the_docs_runs_and_no_secret_reaches_its_report(tmp_path):
    page = bundled("docs", "reference", "suites.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\S+\.\w+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    secret = "--set=gfd.env[0].name=API_TOKEN,gfd.env[0].value=s3cr3t-value"

    ran = run(tmp_path, "site", secret)

    assert (ran.status, ran.verdicts) == (0, {"SITE-001": "pass"} | INVARIANTS_PASS), ran.output
    repeat = re.search(
        r"value=(hidden-\w+)' site --requirement SITE-001$", ran.results["SITE-001"]["repeat"]
    )
    files = [path for path in ran.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if "s3cr3t" in path.read_text()] == []
    [history] = ran.folder.glob("evidence/*.jsonl")
    assert f'{{"name":"API_TOKEN","value":"{repeat[1]}"}}' in history.read_text()


def test_a_misspelt_known_failure_is_refused_before_any_cluster_starts(tmp_path):
    (tmp_path / "known.yaml").write_text("failures:\n  STALE-01: later\n")

    ran = run(tmp_path, "--known-failures=known.yaml")

    assert ran.status == 4
    assert "known.yaml:2: there is no requirement 'STALE-01'. Did you mean" in ran.output
    assert not list(ran.folder.glob("evidence/*.jsonl"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "send", "number"),
    [(2, os.kill, signal.SIGTERM), (2, os.killpg, signal.SIGINT), (0, os.kill, signal.SIGTERM)],
)
def test_an_interrupted_run_leaves_a_partial_report_and_no_process(tmp_path, workers, send, number):
    folder, options = tmp_path / "report", (f"-n{workers}", "--suite=upgrade_readiness")
    with started(tmp_path, "run", *options, f"--report-dir={folder}") as process:
        await_evidence(process, folder, '"operator.configure"')
        children = psutil.Process(process.pid).children(recursive=True)

        send(process.pid, number)
        ran = Ran(output=process.stdout.read(), status=process.wait(), folder=folder)

    assert ran.status == 2, ran.output
    assert json.loads((folder / "report.json").read_text())["partial"] is True
    assert "the run was interrupted" in ran.output
    assert "This report is partial" in (folder / "report.html").read_text()
    assert not ran.having("fail")
    assert survivors(children) == []


@pytest.mark.slow
def test_pause_on_failure_shows_the_failing_moment_and_then_goes_on(tmp_path):
    options = ("--defect=stale-daemonset", "--requirement=STALE-001", "--pause-on-failure")
    with started(tmp_path, "run", *options, "--report-dir=report") as process:
        before, kubeconfig = read_until_kubeconfig(process)
        selector = kubectl(kubeconfig, "get", "nvidiadrivers", "-o=jsonpath={..spec.nodeSelector}")
        after, _ = process.communicate("\n")

    assert "paused: STALE-001 fail" in before
    # The scenario's next step would widen it again.
    assert json.loads(selector) == {"region": "east", "zone": "a"}
    assert process.returncode == 1
    assert after.count("ground: ") == after.count(" fail (MUST)") > 0
    assert "FAILURES" not in after


@pytest.mark.slow
def test_up_keeps_a_cluster_with_a_ready_operator_until_it_is_interrupted(tmp_path):
    with started(tmp_path, "up", "--topology=two-gpus") as process:
        _, kubeconfig = read_until_kubeconfig(process)
        state = kubectl(kubeconfig, "get", "clusterpolicy", "-o=jsonpath={..status.state}")
        nodes = kubectl(kubeconfig, "get", "nodes", "-o=name", "-l=nvidia.com/gpu.product")
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()

    assert (state, len(nodes.split()), process.returncode) == ("ready", 2, 0), output
    assert not os.path.lexists(kubeconfig)
    assert list(tmp_path.iterdir()) == []

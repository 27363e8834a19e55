"""A suite, a node agent and a target file that follow the docs of 0.2.0, on a real cluster.

They are in `data/contract/`, and change only to follow more of those docs.
"""

import os
import shutil

import pytest

from support_released import ROOT, harness, program, report_in, verdicts_in

FILES = ROOT / "tests" / "data" / "contract"


def test_a_users_suite_agent_and_copied_target_work_under_plain_pytest(tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "operator", tmp_path / "operator")
    shutil.move(tmp_path / "models.yaml", tmp_path / "operator" / "chart" / "templates")
    options = ("-p", "gpu_conformance.plugin", "--target=target.yaml", "--report-dir=report")
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")}

    done = program("pytest", *options, "signatures.py", cwd=tmp_path, env=env)

    assert done.returncode == 0, done.stdout
    assert "2 passed" in done.stdout
    verdicts = verdicts_in(tmp_path / "report")
    assert (verdicts["OWN-SITE"], verdicts["TMPL-001"]) == ("pass", "pass")
    containers = report_in(tmp_path / "report")["cluster"]["containers"]
    ran_as = {each["name"]: each["ran_as"] for each in containers}
    assert [ran_as[f"model-{n}"] for n in range(12)] == ["model"] * 12
    assert (ran_as["nvidia-dcgm-exporter"], ran_as["gpu-operator"]) == ("coroutine", "process")


@pytest.mark.slow
def test_every_documented_call_of_a_suite_has_its_effect(tmp_path):
    done = harness("run", "-n0", "--report-dir=report", FILES / "calls.py", cwd=tmp_path)

    assert done.returncode == 0, done.stdout
    [result] = (r for r in report_in(tmp_path / "report")["results"] if r["id"] == "SITE-001")
    assert [case["verdict"] for case in result["cases"]] == ["pass"] * 7

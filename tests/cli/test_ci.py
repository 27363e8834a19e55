import os
import subprocess
from pathlib import Path

import pytest
import yaml

from gpu_conformance.tools import program

ROOT = Path(__file__).parents[2]
WORKFLOWS = [*sorted(ROOT.glob(".github/workflows/*.yml")), ROOT / "ci/vendor-workflow.yml"]


def script(name, folder, *arguments):
    """Returns the exit status and the job summary."""
    summary = folder / "job-summary"
    env = os.environ | {"GITHUB_STEP_SUMMARY": str(summary), "REPORT_DIR": "the report"}
    done = subprocess.run([ROOT / "ci" / name, *arguments], cwd=folder, env=env)
    return done.returncode, summary.read_text()


def test_the_workflows_pass_actionlint():
    done = subprocess.run([program("actionlint"), *WORKFLOWS], cwd=ROOT, capture_output=True)

    assert (done.returncode, done.stdout.decode()) == (0, "")


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.stem)
def test_every_job_calls_a_script_and_uploads_its_report_whatever_happens(workflow):
    for job in yaml.safe_load(workflow.read_text())["jobs"].values():
        commands = [step["run"].split()[0] for step in job["steps"] if "run" in step]
        assert os.access(ROOT / commands[-1].removeprefix(".conformance/"), os.X_OK)
        assert job["steps"][-1]["uses"].startswith("actions/upload-artifact@")
        assert job["steps"][-1]["if"] == "always()"


def test_a_run_that_cannot_start_fails_and_shows_no_earlier_summary(tmp_path):
    (tmp_path / "the report").mkdir()
    (tmp_path / "the report/summary.md").write_text("everything passed")

    status, summary = script("embedded", tmp_path, "--defect=none-such")

    assert status == pytest.ExitCode.USAGE_ERROR
    assert summary.startswith("The run ended with status 4 and left no report.")


def test_a_selftest_that_fails_keeps_its_status_and_says_why(tmp_path):
    status, summary = script("selftest", tmp_path, "none-such")

    assert status != 0
    assert "no defect 'none-such'" in summary


@pytest.mark.slow
def test_a_failing_run_keeps_its_status_and_writes_the_job_summary(tmp_path):
    arguments = ("-n0", "--defect=namespace-missing", "--requirement=TMPL-001")

    status, summary = script("embedded", tmp_path, *arguments)

    assert status == 1
    assert summary == (tmp_path / "the report/summary.md").read_text()
    assert "TMPL-001" in summary

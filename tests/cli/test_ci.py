import os
import subprocess
from pathlib import Path

import pytest
import yaml

from gpu_conformance.tools import program

ROOT = Path(__file__).parents[2]
WORKFLOWS = [*sorted(ROOT.glob(".github/workflows/*.yml")), ROOT / "ci/vendor-workflow.yml"]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
KNOWN = "optional-part-lacks-namespace"


def script(name, folder, *arguments, **variables):
    """Returns the exit status and the job summary."""
    summary = folder / "job-summary"
    env = os.environ | variables | {"GITHUB_STEP_SUMMARY": str(summary), "REPORT_DIR": "the report"}
    done = subprocess.run([ROOT / "ci" / name, *arguments], cwd=folder, env=env)
    return done.returncode, summary.read_text()


def test_the_workflows_pass_actionlint():
    done = subprocess.run([program("actionlint"), *WORKFLOWS], cwd=ROOT, capture_output=True)

    assert (done.returncode, done.stdout.decode()) == (0, "")


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.stem)
def test_every_job_calls_a_script_and_uploads_its_report_whatever_happens(workflow):
    for job in yaml.safe_load(workflow.read_text())["jobs"].values():
        *_, work, upload = job["steps"]
        if work.get("run", "").startswith("docker "):
            continue
        if "run" in work:
            assert os.access(ROOT / work["run"].split()[0], os.X_OK)
        else:
            assert work["with"].keys() <= ACTION["inputs"].keys()
        assert upload["uses"].startswith("actions/upload-artifact@")
        assert upload["if"] == "always()"


def test_each_input_of_the_action_reaches_its_script():
    passed = ACTION["runs"]["steps"][-1]["env"]
    scripts = "".join((ROOT / "ci" / name).read_text() for name in ("action", "common.sh"))

    for name in ACTION["inputs"]:
        variable = name.upper().replace("-", "_")
        assert (passed[variable], f"${{{variable}:" in scripts) == (
            f"${{{{ inputs.{name} }}}}",
            True,
        )


@pytest.mark.slow
def test_the_action_is_green_with_its_own_baseline_and_red_on_what_is_new(tmp_path):
    def action(*defects):
        lines = ["-n0", "-k", "rendered_objects", *(f"--defect={each}" for each in defects)]
        inputs = {"KNOWN_FAILURES": "base line.yaml", "ARGUMENTS": "\n".join(lines)}
        return script("action", tmp_path, **inputs)

    status, summary = action(KNOWN)
    assert (status, "There is no base line.yaml yet" in summary) == (1, True)
    (tmp_path / "the report/known-failures.yaml").rename(tmp_path / "base line.yaml")

    assert action(KNOWN)[0] == 0
    assert action(KNOWN, "namespace-missing")[0] == 1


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

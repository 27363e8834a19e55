"""The files in `ci/` that users' workflows call or apply, as the docs of 0.2.0 show them."""

import os
import shutil
import subprocess

import pytest

from support_released import ROOT

# It stands for the harness: it notes its arguments, leaves a summary, and ends with status 7.
RECORDER = """#!/bin/sh
printf '%s\\n' "$@" > arguments
for word; do
    case $word in
        --report-dir=*) mkdir -p "${word#*=}"; echo verdicts > "${word#*=}/summary.md";;
    esac
done
echo verdicts
exit 7
"""
ARGUMENTS = {
    "embedded": ["run", "--backend=embedded", "-m", "quick"],
    "kind": ["run", "--backend=kind", "-m", "quick"],
    "gpu": ["run", "--gpus=real", "--suite=hardware"],
    "selftest": ["selftest"],
    "certify": ["certify", "--output=reports/certification.zip"],
}


@pytest.fixture
def call(tmp_path):
    """Calls a script of a clone from the folder above it. Gives the status and the arguments."""
    clone = tmp_path / "a clone"
    shutil.copytree(ROOT / "ci", clone / "ci")
    (clone / "recorder").write_text(RECORDER)
    (clone / "Makefile").write_text("setup:\n\tinstall -D recorder .venv/bin/gpu-conformance\n")

    def call(script, *arguments, **variables):
        env = {"PATH": os.environ["PATH"], **variables}
        done = subprocess.run([clone / "ci" / script, *arguments], cwd=tmp_path, env=env)
        return done.returncode, (tmp_path / "arguments").read_text().splitlines()

    return call


@pytest.mark.parametrize("script", ARGUMENTS)
def test_a_script_passes_its_arguments_on_and_ends_with_the_harnesss_status(script, call, tmp_path):
    status, (command, *options) = call(script, "-k", "two words", GITHUB_STEP_SUMMARY="job.md")

    assert (status, command) == (7, ARGUMENTS[script][0])
    assert {*ARGUMENTS[script][1:], "-k", "two words", "--report-dir=reports/ci"} <= set(options)
    assert "verdicts" in (tmp_path / "job.md").read_text()


def test_variables_name_the_report_folder_and_the_bundle(call):
    _, arguments = call("certify", REPORT_DIR="the report", BUNDLE="the bundle.zip")

    assert {"--report-dir=the report", "--output=the bundle.zip"} <= set(arguments)


def test_the_callers_marker_expression_comes_last_and_so_wins(call):
    _, arguments = call("embedded", "-m", "")

    assert arguments.index("") > arguments.index("quick")


def test_the_other_documented_files_are_still_there():
    in_cluster = [f"in-cluster/{name}" for name in ("rbac.yaml", "cronjob.yaml", "Dockerfile")]

    assert [n for n in ("vendor-workflow.yml", *in_cluster) if not (ROOT / "ci" / n).exists()] == []
    assert os.access(ROOT / "ci" / "lint-workflows", os.X_OK)

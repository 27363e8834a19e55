"""The package works when it is installed outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from support_runs import command

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_it_runs_from_an_empty_folder(tmp_path, form):
    pip = (sys.executable, "-m", "pip", "--quiet")
    source = f"git+{CHECKOUT.as_uri()}"
    if form == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
        [source] = tmp_path.glob("*.whl")
    environment, empty = tmp_path / "an environment", tmp_path / "empty"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    subprocess.run([*pip, "--python", environment, "install", source], check=True)
    empty.mkdir()

    ran = command(
        *("run", "-k", "reboot_while_pending or kustomize"),
        program=[environment / "bin/gpu-conformance"],
        report_dir="report",
        cwd=empty,
    )

    ran.folder = empty / "report"
    assert ran.status == 0, ran.output
    assert ran.having("pass") >= {"MIG-003", "TMPL-006"}

"""Mistakes that are caught before any cluster is reached, and what `clean` does on this machine."""

import os
import subprocess
import sys
import tempfile

import pytest

from gpu_conformance.cluster import scratch
from support_runs import run

EXISTING = ("--backend=existing", "--context=any")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--backend=existing"], "the current context is never used"),
        ([*EXISTING, "--allow-disruptive"], "needs --node-selector"),
        ([*EXISTING, "--allow-probes", "--watch"], "never writes"),
        pytest.param([*EXISTING, "-n2"], "takes one process", marks=pytest.mark.slow),
        pytest.param(["--context=any"], "is for --backend existing", marks=pytest.mark.slow),
    ],
)
def test_a_mistaken_option_is_named(tmp_path, arguments, cause):
    ran = run(tmp_path, *arguments, env=os.environ | {"KUBECONFIG": str(tmp_path / "none")})
    assert (ran.status, cause in ran.output) == (4, True), ran.output


def test_only_a_dead_runs_folder_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    killed = (
        "import os; from gpu_conformance.cluster.scratch import scratch_folder\n"
        "with scratch_folder() as folder: print(folder, flush=True); os._exit(9)"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    dead = subprocess.run([sys.executable, "-c", killed], env=env, capture_output=True, text=True)
    (tmp_path / "gpu-conformance-notes").mkdir()

    with scratch.scratch_folder() as alive:
        assert list(map(str, scratch.remove_abandoned())) == [dead.stdout.strip()]
        assert set(tmp_path.iterdir()) == {alive, tmp_path / "gpu-conformance-notes"}

"""The operator's own probes are run, and a model's are listed as not run."""

import json
import shutil

import pytest

from gpu_conformance.paths import bundled
from support_runs import run

NEVER = {
    "readinessProbe": {"exec": {"command": ["/bin/false"]}},
    "livenessProbe": {"tcpSocket": {"port": 9}},
}


@pytest.mark.slow
@pytest.mark.parametrize("probe", NEVER)
def test_an_operator_whose_probe_cannot_pass_fails(tmp_path, probe):
    chart = shutil.copytree(bundled("operator", "chart"), tmp_path / "chart")
    [file] = (f for f in chart.glob("templates/*") if "kind: Deployment" in f.read_text())
    first = "        - name: gpu-operator\n"
    file.write_text(
        file.read_text().replace(first, f"{first}          {probe}: {json.dumps(NEVER[probe])}\n")
    )

    ran = run(tmp_path, f"--chart={chart}", "-k", "counts_on_four")

    assert (ran.status, ran.verdicts["CRASH-001"]) == (1, "fail"), ran.output
    assert probe in ran.results["CRASH-001"]["message"]


def test_a_probe_of_a_container_that_does_not_really_run_is_listed(tmp_path):
    ran = run(tmp_path, "-k", "invalid_profile")

    containers = json.loads((ran.folder / "report.json").read_text())["cluster"]["containers"]
    not_run = {each["name"]: each["probes_not_run"] for each in containers}
    assert (not_run["nvidia-device-plugin"], not_run["gpu-operator"]) == (["readinessProbe"], [])
    assert "Probes not run" in (ran.folder / "summary.md").read_text()

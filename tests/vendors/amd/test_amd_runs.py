"""The bundled `amd` target on a real cluster, with a small operator in place of the vendor's."""

import json
from pathlib import Path

import pytest
import yaml

from gpu_conformance.paths import bundled
from gpu_conformance.report.certification.certificate import assess
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.outcome import Outcome
from support_runs import run

SAMPLE = Path(__file__).with_name("sample")
PLAYED = ("STALE-001", "UPG-011", "MIG-008", "BOOT-001", "NODE-009", "SCHED-004", "HW-001")


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder, file = tmp_path_factory.mktemp("amd"), bundled("fixtures", "targets", "amd.yaml")
    target = yaml.safe_load(file.read_text())
    target["operator"]["python"] = "sample_operator:main"
    target["install_first"] = [str(file.parent / each) for each in target["install_first"]]
    target["timing"] = {"reaction_seconds": 1, "deadline_seconds": 8, "startup_seconds": 7}
    target |= {"python_path": [str(SAMPLE)], "chart": str(SAMPLE / "chart")}
    (folder / "target.yaml").write_text(json.dumps(target))
    selection = [f"--requirement={each}" for each in PLAYED]
    return run(folder, "--target=target.yaml", *selection)


# One test, so that only one worker makes the run.
def test_the_models_serve_a_run_and_what_the_api_lacks_is_skipped_by_name(ran):
    verdicts, results = ran.verdicts, ran.results
    report = json.loads((ran.folder / "report.json").read_text())

    assert ran.having("fail") == {"NODE-009"}, ran.output
    assert "patched-1 has no driver" in results["NODE-009"]["message"]
    assert not ran.having("inconclusive"), ran.output
    assert {"STALE-001", "STALE-009", "UPG-011", "MIG-008", "BOOT-001"} <= ran.having("pass")
    assert (results["MIG-008"]["modelled"], results["STALE-001"]["modelled"]) == (True, False)
    for id_, promise in {"UPG-012": "readiness", "SCHED-004": "opt-outs", "HW-001": "nvml"}.items():
        assert verdicts[id_] == "skip"
        assert results[id_]["message"].startswith(f"needs {promise}: ")
    assert ["modules.sample.example"] in report["cluster"]["facts"].values()
    assert any("MI300X" in node["product"] for node in report["cluster"]["nodes"])

    certificate = assess(Outcome.of(ran.folder / "evidence"), Release.named(harness_version()))
    core = certificate.profiles[0].requirements
    assert {"UPG-001", "SCHED-004"} <= set(certificate.not_promised) - set(core)
    assert {"SCHED-001", "BOOT-001"} <= set(core)

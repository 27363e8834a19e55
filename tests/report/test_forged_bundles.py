"""Bundles cut from the one that 0.2.0 wrote, altered, and packed with every hash made anew.

Each release is cut down to the same few scenarios, so that these can certify.
"""

import json
import zipfile
from dataclasses import asdict, replace

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.cli.verify import verify
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification import bundle, release
from gpu_conformance.report.certification.certificate import assess
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.outcome import Outcome
from support_reports import DATA, RENDERING, Stored

COUNTS = "scheduling.test_counts_on_four_gpu_nodes"
# These came with 0.2.0. The first serves core, the second driver-pools.
HOOKS = "chart.test_sweep[hooks]"
DRIVER_OFF = "disabling.test_the_charts_driver_resource_with_the_driver_off"
SCENARIOS = (COUNTS, RENDERING, HOOKS, DRIVER_OFF)
OPERANDS = ["driver", "toolkit", "validator", "device-plugin", "feature-discovery", "mig-manager"]
PRAISE = "Audited and found flawless"


class Cut(Stored):
    def __init__(self, parent):
        self.folder, self.evidence = parent / "cut", parent / "cut/evidence"
        files = [self.path(name) for name in SCENARIOS]
        files += [self.evidence / "run.json", self.evidence / "plan.json"]
        with zipfile.ZipFile(DATA.with_name("golden") / "certified.zip") as archive:
            archive.extractall(self.folder, [f"evidence/{each.name}" for each in files])
        self.edit_plan(lambda scenarios: [s for s in scenarios if s["name"] in SCENARIOS])
        self.set_facts(features=["driver-pools"])

    def edit_plan(self, change):
        self.edit_json("evidence/plan.json", lambda p: p.update(scenarios=change(p["scenarios"])))

    def replan(self, scenario, **fields):
        self.edit_plan(lambda all_: [s | fields if s["name"] == scenario else s for s in all_])

    def unplan(self, *names):
        self.edit_plan(lambda scenarios: [s for s in scenarios if s["name"] not in names])

    def fail(self, sweep):
        self.replace_json(sweep, '"failed":[]', '"failed":["it broke"]')

    def replace_json(self, scenario, old, new):
        text = self.path(scenario).read_text()
        assert old in text
        self.path(scenario).write_text(text.replace(old, new))

    def as_of_0_1_0(self):
        """What that release would have recorded, but for the later scenarios' histories."""

        def drop_invariants(entries):
            for each in entries:
                if each["type"] == "expect" and each["data"]["requirement"] != "SCHED-001":
                    each.update(type="aid", data={"text": "nothing"})

        self.set_facts(harness_version="0.1.0", features=[])
        self.edit_entries(COUNTS, drop_invariants)
        self.unplan(HOOKS, DRIVER_OFF)
        self.path(DRIVER_OFF).unlink()

    def switch_off_metrics(self):
        def change(entries):
            objects = [each["data"]["object"] for each in entries if each["type"] == "object"]
            for obj in objects:
                if obj["kind"] == "ClusterPolicy":
                    obj["spec"]["dcgmExporter"]["enabled"] = False
                elif obj["metadata"].get("labels", {}).get("app") == "nvidia-dcgm-exporter":
                    obj["kind"] = "Unrecorded"

        self.edit_entries(COUNTS, change)

    def pack(self, report=lambda report: None, certificate=lambda certificate: None):
        """With the report and the certificate that its evidence gives, unless they are edited."""
        outcome = Outcome.of(self.evidence)
        issued = assess(outcome, Release.named(outcome.report.run.harness_version))
        (self.folder / "report.json").write_text(outcome.report.model_dump_json(by_alias=True))
        self.edit_json("report.json", report)
        paths = [self.folder / "report.json", *self.evidence.iterdir()]
        files = {path.relative_to(self.folder).as_posix(): path for path in paths}
        manifest = {
            "schema": 1,
            "certificate": issued.model_dump(mode="json"),
            "files": {name: bundle.sha256(path) for name, path in files.items()},
        }
        certificate(manifest["certificate"])
        with zipfile.ZipFile(self.folder / "b.zip", "w") as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
            for name, path in files.items():
                archive.write(path, name)
        return self.folder / "b.zip"


@pytest.fixture
def cut(tmp_path, monkeypatch):
    (tmp_path / "releases").mkdir()
    for path in release.FOLDER.glob("*.json"):
        known = json.loads(path.read_text())
        known["scenarios"] = {n: s for n, s in known["scenarios"].items() if n in SCENARIOS}
        if path.stem == harness_version():
            # The evidence is that of 0.2.0, and some tests pass it off as today's.
            earlier = json.loads(path.with_stem("0.2.0").read_text())
            known["scenarios"] = {name: earlier["scenarios"][name] for name in SCENARIOS}
            known["invariants"] = Release.named("0.2.0").model_dump()["invariants"]
        (tmp_path / "releases" / path.name).write_text(json.dumps(known))
    monkeypatch.setattr(release, "FOLDER", tmp_path / "releases")
    return Cut(tmp_path)


@pytest.fixture
def verified(capsys):
    def verified(path, **options):
        return verify(path, **options), capsys.readouterr().out

    return verified


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", harness_version()])
def test_a_certificate_begins_with_its_release_and_what_that_covers(cut, verified, version):
    cut.set_facts(harness_version=version)
    if version == "0.1.0":
        cut.as_of_0_1_0()
        cut.path(HOOKS).unlink()
    today = sum(each.level == "MUST" for each in catalogue().values())
    covered = {"0.1.0": 49, "0.2.0": 113}.get(version, today)

    status, output = verified(cut.pack())

    assert status == 0, output
    assert output.startswith(f"catalogue: release {version}, which covers {covered} of the {today}")


@pytest.mark.parametrize(
    ("at_least", "status"), [("0.1.0", 0), ("0.2", 0), ("v0.2.0", 0), ("0.2.1", 1), ("0.10.0", 1)]
)
def test_at_least_refuses_a_bundle_of_an_older_release(cut, verified, at_least, status):
    found, output = verified(cut.pack(), at_least=at_least)

    assert found == status
    assert (f"release 0.2.0, which is older than {at_least}" in output) == bool(status)
    assert (": certified" in output) != bool(status)


@pytest.mark.parametrize("at_least", ["latest", ""])
def test_at_least_needs_a_release(at_least):
    with pytest.raises(InputError, match=r"is no release: give one such as 0\.1\.0, 0\.2\.0"):
        verify(DATA / "passing.zip", at_least=at_least)


def relabel(cut):
    cut.set_facts(harness_version="0.1.0", features=[])


def deselect(cut):
    cut.as_of_0_1_0()
    later = {"name": HOOKS, "requirements": ["CHART-006"], "selected": False}
    cut.edit_plan(lambda scenarios: [*scenarios, later])


def rename_the_file(cut):
    cut.as_of_0_1_0()
    cut.path(HOOKS).rename(cut.evidence / "notes.txt")


def pass_off_as_ones_own(cut, requirements=("CHART-006",)):
    cut.as_of_0_1_0()
    cut.replace_json(HOOKS, HOOKS, "mine.test_it")
    mine = PlannedScenario(name="mine.test_it", requirements=requirements)
    cut.path(HOOKS).rename(mine.path(cut.evidence))
    cut.edit_plan(lambda scenarios: [*scenarios, mine.model_dump()])


def lower_the_level(cut):
    pass_off_as_ones_own(cut)
    lowered = asdict(replace(catalogue()["CHART-006"], level="SHOULD"))
    cut.edit_json("evidence/plan.json", lambda plan: plan.update(own_requirements=[lowered]))


@pytest.mark.parametrize(
    "disguise",
    [
        relabel,
        Cut.as_of_0_1_0,
        deselect,
        rename_the_file,
        pass_off_as_ones_own,
        lambda cut: pass_off_as_ones_own(cut, requirements=[]),
        lower_the_level,
    ],
)
def test_a_failed_must_is_refused_whatever_the_release_and_the_plan_say(cut, verified, disguise):
    def grant(certificate):
        for each in (certificate, *certificate["profiles"]):
            each.update(certified=True, reasons=[])

    cut.fail(HOOKS)
    disguise(cut)

    status, output = verified(cut.pack(certificate=grant))

    assert status == 1
    assert "the evidence shows a failed MUST: CHART-006" in output
    assert verified(cut.pack())[0] == 1


def test_a_failure_that_is_given_a_milder_id_is_refused(cut, verified):
    cut.fail(HOOKS)
    cut.replace_json(HOOKS, "CHART-006", "CHART-007")
    cut.replan(HOOKS, requirements=["CHART-007"])
    relabel(cut)

    status, output = verified(cut.pack())

    assert status == 1
    assert f"release 0.1.0 did not yet have {HOOKS}" in output
    assert f"{COUNTS} records CRASH-001, RBAC-001" in output


def test_a_features_failure_is_named_and_cannot_be_dropped_with_the_feature(cut, verified):
    cut.fail(DRIVER_OFF)

    _, output = verified(cut.pack())

    assert "MUST requirements that failed: OFF-005\n" in output
    assert "driver-pools: not certified" in output

    cut.set_facts(features=[])
    status, output = verified(cut.pack())

    assert status == 1
    assert "the evidence shows a failed MUST: OFF-005" in output


@pytest.mark.parametrize("side", ["start", "end"])
def test_a_span_that_was_cut_short_is_found(cut, verified, side):
    def shorten(entries):
        span = next(e["data"] for e in entries if e["data"].get("requirement") == "CRASH-001")
        beats = [each["n"] for each in entries[span["start"] :] if each["type"] == "beat"]
        span[side] = beats[-2]

    cut.edit_entries(COUNTS, shorten)

    status, output = verified(cut.pack())

    assert status == 1
    assert f"{COUNTS} records CRASH-001 over another span" in output


TEXT_EDITS = {
    "general reason": {"certificate": lambda c: c.update(reasons=[PRAISE])},
    "profile's reason": {"certificate": lambda c: c["profiles"][0].update(reasons=[PRAISE])},
    "submitter": {"certificate": lambda c: c.update(submitter=PRAISE)},
    "new field": {"certificate": lambda c: c.update(remark=PRAISE)},
    "asked": {"certificate": lambda c: c.update(asked=[PRAISE])},
    "message": {"report": lambda r: r["results"][0].update(message=PRAISE)},
    "case": {"report": lambda r: r["results"][0]["cases"][0].update(message=PRAISE)},
    "result": {"report": lambda r: r["results"].append({"id": PRAISE})},
}


@pytest.mark.parametrize("edit", TEXT_EDITS)
def test_text_that_the_evidence_does_not_give_is_refused_and_not_shown(cut, verified, edit):
    status, output = verified(cut.pack(**TEXT_EDITS[edit]))

    assert (status, "does not verify" in output, PRAISE in output) == (1, True, False)


@pytest.mark.parametrize(
    ("version", "said"),
    [
        (harness_version(), "does not verify:\n    the certificate: profiles: core: reasons"),
        ("0.2.0", "not checked: text that this release would word otherwise, or that was edited"),
    ],
)
def test_reworded_failures_are_never_vouched_for(cut, verified, tmp_path, version, said):
    def excuse(report):
        next(each for each in report["results"] if each["verdict"] == "fail")["message"] = PRAISE

    cut.set_facts(harness_version=version)
    cut.fail(HOOKS)
    path = cut.pack(excuse, lambda c: c["profiles"][0].update(reasons=[PRAISE]))

    status, output = verified(path, report_dir=tmp_path / "read")

    assert "intact" not in output
    assert (status, said in output) == (1, True), output
    assert "report.json: CHART-006: message" in output
    written = [path.read_text() for path in (tmp_path / "read").glob("*.*")]
    assert len(written) == 4
    assert PRAISE not in "".join([output, *written])


def test_statements_and_stray_files_are_marked_as_not_checked(cut, verified):
    cut.set_facts(submitter="Us")
    (cut.evidence / "report.html").write_text(PRAISE)

    _, output = verified(cut.pack())

    assert "submitter: Us" in output.partition("stated by the submitter, and not checked:")[2]
    assert "not checked: 1 file in evidence/ of no scenario" in output


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ({"values": {"dcgmExporter": {"enabled": False}}}, 1),
        ({}, 1),
        ({"chart_defaults": {"operands": [*OPERANDS, "metrics-exporter"], "features": []}}, 1),
        ({"chart_defaults": {"operands": OPERANDS, "features": []}}, 0),
    ],
)
def test_core_needs_the_operands_that_the_chart_enables(cut, verified, facts, status):
    cut.switch_off_metrics()
    cut.set_facts(**facts)

    found, output = verified(cut.pack())

    assert found == status, output
    assert f"judged: {', '.join(OPERANDS)}\noperands not judged: metrics-exporter\n" in output
    assert ("metrics-exporter: not judged, but core needs" in output) == bool(status)


def test_core_needs_the_features_that_the_chart_enables(cut, verified):
    cut.set_facts(chart_defaults={"operands": OPERANDS, "features": ["driver-pools"]})
    assert verified(cut.pack())[0] == 0

    cut.set_facts(features=[])
    status, output = verified(cut.pack())

    assert status == 1
    assert "driver-pools: on by default in the chart" in output

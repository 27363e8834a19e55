import json
import random
import shutil
import zipfile

import pytest
import yaml

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.rules import RULES
from gpu_conformance.cli.certify import certify
from gpu_conformance.cli.verify import verify
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.promises import PROMISES
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.notes import PHASE, gpu_inventory
from gpu_conformance.paths import bundled
from gpu_conformance.report.certification import bundle, release, verification
from gpu_conformance.report.certification.certificate import assess
from gpu_conformance.report.certification.release import CORE, KnownInvariant, Release
from gpu_conformance.report.certification.verification import verify_bundle
from gpu_conformance.report.facts import ChartDefaults, harness_version
from gpu_conformance.target.prepared import Target, TargetOptions
from support_reports import DATA, INVALID_PROFILE, RENDERING, UPGRADE, Stored
from support_runs import command

PRESENT = Release.named(harness_version())
EARLIER = Release.model_validate_json((DATA / "releases/0.0.1.json").read_bytes())


@pytest.fixture
def passing(tmp_path, monkeypatch):
    monkeypatch.setattr(release, "FOLDER", DATA / "releases")
    return Stored("passing", tmp_path)


def reasons(stored, *asked):
    certificate = assess(stored.write(), EARLIER, asked)
    assert not certificate.certified
    return "\n".join(certificate.lines())


def forge(stored):
    """Packs the altered folder under the original certificate, with every hash made anew."""
    manifest = bundle.Manifest.model_validate_json(stored.text("manifest.json"))
    bundle.write(stored.folder, manifest.certificate, stored.folder / "forged.zip")
    return stored.folder / "forged.zip"


def problems(path, tmp_path):
    scratch = tmp_path / "deep" / "scratch"
    scratch.mkdir(parents=True)
    return "\n".join(verify_bundle(path, scratch).problems)


def leave_out(stored, scenario):
    def change(plan):
        plan["scenarios"] = [each for each in plan["scenarios"] if each["name"] != scenario]

    stored.edit_json("evidence/plan.json", change)
    stored.path(scenario).unlink()


@pytest.mark.parametrize("grade", ["simulated", "kind", "real"])
def test_each_grade_has_a_core_that_no_model_can_spoil(grade):
    core = PRESENT.demands(CORE, grade, offers=[])

    assert core
    assert grade == "real" or not any(catalogue()[id_].judges for id_ in core)


def test_real_gpus_are_probed_but_never_disrupted():
    core = PRESENT.demands(CORE, "real", offers=["mig", "driver-pools", *PROMISES])

    assert {"SCHED-001", "LIVE-001", "HW-001", "HW-004"} <= core.keys()
    suites = {name.partition(".")[0] for scenarios in core.values() for name in scenarios}
    assert suites == {"at_rest", "live", "hardware"}


def test_each_probed_node_needs_its_expectation():
    def history(*judged):
        notes = [("note", {"name": gpu_inventory(node)}) for node in "ab"]
        claim = {"requirement": "HW-001", "mode": "eventually", "checker": "labels_name_the_gpus"}
        span = {"start": 0, "end": 0, "hold": 1, "deadline": 1}
        expected = [("expect", claim | span | {"arguments": {"node": node}}) for node in judged]
        return History(None, [Entry(0, 0, 0, *each) for each in notes + expected])

    known = PRESENT.scenarios["hardware.test_nodes_against_their_gpus"]

    assert "HW-001 eventually labels_name_the_gpus" in known.missing_from(history("a"))
    assert "HW-001 eventually labels_name_the_gpus" not in known.missing_from(history("a", "b"))


def test_every_must_belongs_to_some_grade_but_three_that_judge_agents_on_simulated_nodes():
    undemanded = [id_ for id_, each in PRESENT.requirements.items() if not each.grades]

    assert undemanded == ["NODE-010", "AGENT-004", "RULE-010"]


def test_bundles_of_an_earlier_release_still_verify(passing, tmp_path, capsys):
    assert verify(DATA / "passing.zip", report_dir=tmp_path / "read") == 0
    assert "core: certified (8 requirements)\nmig: certified" in capsys.readouterr().out
    assert (tmp_path / "read/report.html").exists()

    assert verify(DATA / "failing.zip") == 1
    assert capsys.readouterr().out.endswith("\nnot certified\n")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda s: s.set_facts(defects=["slow"]), "a defect was planted: slow"),
        (lambda s: s.set_facts(operator_mounts=["a:/b"]), "laid over the image"),
        (lambda s: leave_out(s, RENDERING), "TMPL-001, TMPL-002, TMPL-003: not selected"),
        (lambda s: s.end_with(RENDERING, skipped="needs x"), "TMPL-003: skipped: needs x"),
        (lambda s: s.end_with(RENDERING, trouble="no etcd"), "TMPL-003: inconclusive"),
        (lambda s: s.path(INVALID_PROFILE).unlink(), "the run is partial"),
    ],
)
def test_what_falls_short_of_a_pass_is_not_certified(passing, spoil, reason):
    spoil(passing)

    assert reason in reasons(passing)


def test_a_known_failure_is_not_certified(passing):
    passing.edit_entries(
        RENDERING,
        lambda entries: [
            each["data"]["value"]["objects"][-1].update(namespace="", namespaced=True)
            for each in entries
            if each["data"].get("name") == "rendering with default values"
        ],
    )
    passing.set_facts(known_failures={"TMPL-001": "later"})

    assert "TMPL-001: known failure" in reasons(passing)


def test_a_modelled_feature_stands_against_core_only_when_it_is_asked_for(passing):
    passing.replace(INVALID_PROFILE, "coroutine://", "model://")

    certificate = assess(passing.write(), EARLIER)

    assert certificate.certified
    assert [(p.name, p.certified) for p in certificate.profiles] == [("core", True), ("mig", False)]
    assert "MIG-002: modelled" in reasons(passing, "mig")
    assert "does not declare" in reasons(passing, "driver-pools")


def test_no_changed_byte_goes_unnoticed(passing, tmp_path):
    original = (DATA / "passing.zip").read_bytes()
    # Both ends are bookkeeping that belongs to no file.
    places = [
        *range(0, 44, 3),
        *range(-100, 0, 3),
        *random.Random(1).sample(range(len(original)), 10),
    ]
    for place in places:
        changed, scratch = bytearray(original), tmp_path / str(place)
        changed[place] ^= 1
        (tmp_path / "changed.zip").write_bytes(changed)
        scratch.mkdir()
        try:
            manifest = bundle.unpack(tmp_path / "changed.zip", scratch)
        except bundle.Damaged:
            continue
        assert list(bundle.hash_problems(tmp_path / "changed.zip", manifest, scratch)), place


def test_packed_again_it_verifies_until_a_file_differs(passing, tmp_path):
    def pack(name):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for path in passing.folder.rglob("*"):
                archive.write(path, path.relative_to(passing.folder))
        return tmp_path / name

    assert verify(pack("same.zip")) == 0
    passing.path(UPGRADE, ".log").write_text("nothing to see")
    assert ".log does not match its hash" in problems(pack("other.zip"), tmp_path)


def test_an_edited_verdict_is_found(passing, tmp_path):
    failing = Stored("failing", tmp_path)
    failing.edit_json("report.json", lambda r: [e.update(verdict="pass") for e in r["results"]])
    failing.edit_json("manifest.json", lambda m: m["certificate"].update(certified=True))

    found = problems(forge(failing), tmp_path)

    assert 'UPG-002: verdict is "pass", but the evidence gives "fail"' in found
    assert "the certificate: certified is true, but the evidence gives false" in found


def test_a_result_dropped_from_the_report_is_found(passing, tmp_path):
    passing.edit_json("report.json", lambda report: report["results"].pop())

    assert "report.json leaves out TMPL-003" in problems(forge(passing), tmp_path)


@pytest.mark.parametrize("checker", ["says_not_ready", "ready_again_only_once"])
@pytest.mark.parametrize("with_a_twin", [False, True])
def test_one_dropped_expectation_is_found(passing, tmp_path, checker, with_a_twin):
    def drop(entries):
        dropped, *others = (each for each in entries if each["data"].get("checker") == checker)
        twin = others[0] if others and with_a_twin else {"type": "mark", "data": {}}
        dropped.update(type=twin["type"], data=twin["data"])

    passing.edit_entries(UPGRADE, drop)

    assert passing.write().exit_status() == 0
    found = problems(forge(passing), tmp_path)
    assert f"{UPGRADE} lacks an expectation" in found
    assert checker in found


def test_each_release_keeps_its_own_invariants():
    six = ["CRASH-001", "RBAC-001", "RBAC-002", "OWN-001", "LOAD-001", "DISR-001"]

    assert list(Release.named("0.1.0").invariants) == []
    assert list(Release.named("0.2.0").invariants) == six
    assert list(PRESENT.invariants) == list(RULES)


@pytest.mark.parametrize(
    ("pinned", "lacking"),
    [
        ({"RBAC-002": []}, None),
        ({"RBAC-002": [], "RBAC-001": ["kind"]}, None),
        ({"RBAC-002": [], "RBAC-001": ["embedded"]}, "RBAC-001"),
    ],
)
def test_only_the_invariants_of_the_bundles_release_are_demanded(passing, pinned, lacking):
    def record_one(entries):
        last = next(each for each in reversed(entries) if each["type"] == "expect")
        one = {"requirement": "RBAC-002", "checker": "no_event_is_denied", "arguments": {}}
        span = {"start": len(entries), "end": len(entries) + 1, "mode": "throughout", "hold": 0}
        for type_, data in (
            ("note", {"name": PHASE, "value": "present"}),
            ("beat", entries[last["data"]["end"]]["data"]),
            ("expect", last["data"] | one | span),
        ):
            entries.append(entries[-1] | {"n": len(entries), "type": type_, "data": data})

    passing.edit_entries(UPGRADE, record_one)
    leave_out(passing, INVALID_PROFILE)
    invariants = {
        id_: KnownInvariant(checker=RULES[id_].claim.checker, backends=backends)
        for id_, backends in pinned.items()
    }

    certificate = assess(passing.write(), EARLIER.model_copy(update={"invariants": invariants}))

    assert certificate.reasons == [f"{UPGRADE} lacks the invariants {lacking}"] * bool(lacking)


def test_a_scenario_dropped_from_evidence_plan_and_report_is_found(passing, tmp_path):
    leave_out(passing, UPGRADE)

    assert passing.write().exit_status() == 0
    assert "core: certified is true, but" in problems(forge(passing), tmp_path)


def test_a_requirement_dropped_from_the_plan_is_found(passing, tmp_path):
    passing.edit_json("evidence/plan.json", lambda p: p["scenarios"][0]["requirements"].pop())
    passing.write()

    assert "the plan leaves" in problems(forge(passing), tmp_path)


def test_a_higher_grade_than_the_evidence_has_is_found(passing, tmp_path):
    passing.edit_json("manifest.json", lambda m: m["certificate"].update(grade="real"))

    assert 'grade is "real", but the evidence gives "simulated"' in problems(
        forge(passing), tmp_path
    )


def test_fake_gpus_passed_off_as_real_are_found(passing, tmp_path, monkeypatch):
    monkeypatch.setattr(verification, "harness_version", lambda: "0.0.1")
    passing.write()
    passing.edit_json("report.json", lambda r: r["cluster"]["nodes"][-1].update(gpus="real"))

    assert 't4-3: gpus is "real", but' in problems(forge(passing), tmp_path)


def test_a_later_releases_bundle_asks_for_a_newer_harness(passing, tmp_path):
    passing.set_facts(harness_version="../99.0")

    assert "upgrade gpu-operator-conformance" in problems(forge(passing), tmp_path)


@pytest.mark.parametrize("name", ["../out", "evidence/../../out", "evidence/a/b", "conftest.py"])
def test_a_bundle_with_a_stray_file_is_refused_before_anything_is_unpacked(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "stray.zip", "w") as archive:
        for each in ("manifest.json", "report.json", name):
            archive.writestr(each, "{}")

    assert "which no bundle does" in problems(tmp_path / "stray.zip", tmp_path)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["stray.zip"]


def test_certify_overwrites_no_other_file(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")

    with pytest.raises(InputError, match="exists and is no bundle"):
        certify(f"--output={tmp_path / 'notes.txt'}")


def test_certify_with_a_selection_says_what_was_left_out(tmp_path):
    output = tmp_path / "new" / "b.zip"
    options = ("-n0", "-k", "rendered_objects", "--submitter=Us", "--output", output)

    ran = command("certify", *options, report_dir=tmp_path / "report", cwd=tmp_path)

    assert (ran.status, ran.having("pass")) == (1, {"TMPL-001", "TMPL-002", "TMPL-003"})
    assert "SCHED-001, SCHED-002" in ran.output
    assert ran.output.endswith("not certified\n")
    assert problems(output, tmp_path) == ""
    assert json.loads(bundle.read_file(output, "manifest.json"))["certificate"]["submitter"] == "Us"


def test_the_charts_defaults_are_read_without_the_users_values(tmp_path):
    chart = shutil.copytree(bundled("operator", "chart"), tmp_path / "chart")
    defaults = yaml.safe_load((chart / "values.yaml").read_text())
    defaults["gfd"]["enabled"], defaults["sandboxWorkloads"]["enabled"] = False, True
    (chart / "values.yaml").write_text(json.dumps(defaults))
    settings = ["gfd.enabled=true", "toolkit.enabled=false", "sandboxWorkloads.enabled=false"]
    (tmp_path / "scratch").mkdir()
    target = Target(TargetOptions(chart=str(chart), settings=settings), tmp_path / "scratch")

    found = ChartDefaults.of(target)

    assert set(target.vendor.operands) - set(found.operands) == {"feature-discovery"}
    assert found.features == ["vm-workloads"]


@pytest.mark.slow
def test_values_that_switch_an_operand_off_stand_against_core(tmp_path):
    options = ("-n0", "-k", "four_gpu_nodes", "--set=dcgmExporter.enabled=false", "--output=b.zip")

    ran = command("certify", *options, report_dir=tmp_path / "report", cwd=tmp_path)

    assert "SCHED-001" in ran.having("pass")
    assert "operands not judged: metrics-exporter\n" in ran.output
    assert "core needs every operand that the chart enables by default" in ran.output
    assert problems(tmp_path / "b.zip", tmp_path) == ""


@pytest.mark.slow
def test_the_reference_operator_certifies_and_verifies(tmp_path, capsys):
    ran = command("certify", "--output=b.zip", report_dir=tmp_path / "report", cwd=tmp_path)

    assert ran.status == 0, ran.output
    assert verify(tmp_path / "b.zip") == 0
    assert "not certified" not in capsys.readouterr().out

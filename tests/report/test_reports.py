import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.cli.judge import judge
from gpu_conformance.errors import InputError
from gpu_conformance.paths import bundled
from gpu_conformance.report import failures, terminal
from gpu_conformance.report.known_failures import check_ids
from support_reports import FLAP, INVALID_PROFILE, REBOOT, RENDERING, UPGRADE, Stored

FAILED = {"UPG-002", "UPG-004", "MIG-003", "MIG-004"}
HOSTILE = "<img src=x onerror=f()>]]> ``` [a](http://b) *c* | @d \x1b[2J\x00\u202e\ud800"
SHOWN = HOSTILE[: HOSTILE.index("\x1b")] + r"\x1b[2J\x00\u202e\ud800"


@pytest.fixture
def failing(tmp_path):
    return Stored("failing", tmp_path)


@pytest.fixture
def passing(tmp_path):
    return Stored("passing", tmp_path)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    stored = Stored("failing", tmp_path_factory.mktemp("written"))
    return stored, stored.write()


def summary(outcome):
    return "\n".join(terminal.summary(outcome, outcome.evidence.parent))


def junit(stored):
    cases = ElementTree.fromstring(stored.text("junit.xml")).iter("testcase")
    return {case.get("name").partition(":")[0]: [each.tag for each in case] for case in cases}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_report_json_follows_the_published_schema_and_says_what_was_tested(written):
    report = json.loads(written[0].text("report.json"))

    jsonschema.validate(report, json.loads(bundled("docs", "report.schema.json").read_text()))
    assert (report["schema"], report["verdict"], report["grade"]) == (1, "fail", "simulated")
    assert {r["id"] for r in report["results"] if r["verdict"] == "fail"} == FAILED
    assert report["run"]["chart"]["digest"].startswith("sha256:")
    assert report["cluster"]["facts"] == {"backend": ["embedded"], "kubernetes": ["v1.34.3"]}
    nodes = {node["name"]: node["gpus"] for node in report["cluster"]["nodes"]}
    assert (nodes["t4-1"], nodes["system"]) == ("fake", "none")
    ran_as = {c["name"]: (c["ran_as"], c["is_operator"]) for c in report["cluster"]["containers"]}
    assert ran_as["gpu-operator"] == ("process", True)
    assert ran_as["gpu-feature-discovery"] == ("coroutine", False)
    assert ran_as["workload"] == ("idle", False)


def test_every_form_names_the_same_failures(written):
    stored, outcome = written

    assert {id_ for id_, tags in junit(stored).items() if tags == ["failure"]} == FAILED
    assert {id_ for id_, test in stored.allure().items() if test["status"] == "failed"} == FAILED
    assert set(re.findall(r"### (\S+) fail", stored.text("summary.md"))) == FAILED
    assert set(re.findall(r'id="fail-(\S+)"', stored.text("report.html"))) == FAILED
    assert set(re.findall(r"(?m)^(\S+) fail \(", summary(outcome))) == FAILED


def test_a_failure_reads_like_a_bug_report(written):
    text = summary(written[1])

    assert "ground: Report R3" in text
    assert re.search(r"\d+\.\d\d s  ClusterPolicy cluster-policy says ready", text)
    assert "--defect=product-label-lost --requirement UPG-002" in text


def test_the_timeline_shows_the_flap_and_the_lost_label(written):
    shown = failures.gather(written[1])
    flap, reboot = shown["UPG-002", FLAP], shown["MIG-003", REBOOT]

    [status] = flap.timeline.statuses
    course = [stretch.text for stretch in status.tracks["ClusterPolicy"]]
    assert course[-9:] == ["ready", "not ready"] * 4 + ["ready"]
    assert [lane.name for lane in flap.timeline.nodes] == ["t4-1", "t4-2", "t4-3"]
    assert "cluster-policy is ready" in flap.log
    [node] = reboot.timeline.nodes
    [lost] = [each for each in node.tracks["product"] if each.text == "no product label"]
    assert lost.start == reboot.offending[0].t


def test_the_page_loads_nothing_and_its_links_lead_somewhere(written):
    page = Page(written[0].text("report.html"))
    links = {value for name, value in page.attributes if name in ("href", "src")}

    assert not page.tags & {"script", "link", "img", "iframe"}
    assert "url(" not in page.text
    assert links - {each.source for each in catalogue().values()} <= {
        f"#{value}" for name, value in page.attributes if name == "id"
    }


def test_allure_has_steps_and_attachments_and_ids_that_outlast_a_run(written, passing):
    passing.set_facts(began="2030-01-01T00:00:00Z")
    passing.write()
    test, folder = written[0].allure()["UPG-002"], written[0].folder / "allure-results"

    assert {"name": "severity", "value": "critical"} in test["labels"]
    assert {"name": "suite", "value": "upgrade_readiness"} in test["labels"]
    [step] = test["steps"]
    assert "cluster-policy is" in (folder / step["attachments"][0]["source"]).read_text()
    assert "Kubernetes=v1.34.3" in (folder / "environment.properties").read_text()
    earlier, later = written[0].allure()["UPG-007"], passing.allure()["UPG-007"]
    assert earlier["historyId"] == later["historyId"] != test["historyId"]
    assert earlier["uuid"] != later["uuid"]


def test_judge_writes_the_same_reports_elsewhere_and_in_place(written, tmp_path):
    stored, copy = written[0], tmp_path / "copy"

    assert judge(stored.folder, report_dir=copy) == judge(copy, report_dir=copy) == 1

    for name in ("report.json", "report.html", "junit.xml", "summary.md"):
        assert (copy / name).read_text() == stored.text(name)
    results = [json.loads(path.read_text()) for path in copy.glob("allure-results/*-result.json")]
    assert sorted(results, key=str) == sorted(stored.allure().values(), key=str)


def test_hostile_text_stays_text_in_every_form(failing):
    failing.set_facts(
        target=HOSTILE, submitter=f"a\n# {HOSTILE}", known_failures={"MIG-003": HOSTILE}
    )
    failing.replace(REBOOT, "NVIDIA-H100-80GB-HBM3", HOSTILE)
    failing.end_with(RENDERING, trouble=f"\n```\n{HOSTILE}")
    log = failing.path(FLAP, ".log")
    log.write_text(log.read_text().replace("is ready", HOSTILE[:-1]))

    text = summary(failing.write())

    forms = [failing.text(name) for name in ("report.html", "junit.xml", "summary.md")]
    forms += [path.read_text() for path in failing.folder.glob("allure-results/*")]
    assert not any(re.search("[\x00\x1b\u202e]", form) for form in [text, *forms])
    assert SHOWN in text
    page = Page(failing.text("report.html"))
    assert "img" not in page.tags
    assert f"cluster-policy {SHOWN[:-6]}" in page.text
    assert SHOWN in "".join(ElementTree.fromstring(failing.text("junit.xml")).itertext())
    rendered = Page(MarkdownIt("commonmark").enable("table").render(failing.text("summary.md")))
    assert not rendered.tags & {"img", "a", "em", "h1"}
    assert f"a\\n# {SHOWN}" in rendered.text


def test_one_breakdown_is_told_once(passing):
    for scenario in (UPGRADE, INVALID_PROFILE, RENDERING):
        passing.end_with(scenario, trouble="etcd ended with status 2")

    outcome = passing.write()

    assert outcome.exit_status() == 7
    assert (
        summary(outcome).count("etcd ended") == passing.text("summary.md").count("etcd ended") == 1
    )
    assert all(tags == ["error"] for tags in junit(passing).values())
    assert {test["status"] for test in passing.allure().values()} == {"broken"}


def test_known_failures_stay_failures_and_one_that_passes_is_pointed_out(failing):
    failing.set_facts(known_failures=dict.fromkeys([*FAILED, "TMPL-001"], "ticket 7"))

    outcome = failing.write()

    assert outcome.exit_status() == 0
    assert {result.id for result in outcome.results if result.verdict == "fail"} == FAILED
    assert junit(failing)["UPG-002"] == ["skipped"]
    for text in (summary(outcome), failing.text("summary.md"), failing.text("report.html")):
        assert "TMPL-001 now passes" in text


def test_an_unknown_id_among_the_known_failures_gets_its_line_and_a_suggestion(tmp_path):
    listed = tmp_path / "known.yaml"
    listed.write_text("failures:\n  UPG-002: flaps\n  # old\n  upg-04: flaps too\n")

    with pytest.raises(InputError, match=r"known.yaml:4: .* 'upg-04'. Did you mean 'UPG-004'\?"):
        check_ids(listed, {"UPG-002", "UPG-004"})


def test_a_scenario_that_was_never_played_makes_the_report_partial(passing):
    passing.path(UPGRADE).unlink()

    outcome = passing.write()

    assert (outcome.report.partial, outcome.exit_status()) == (True, 7)
    for text in (summary(outcome), passing.text("summary.md"), passing.text("report.html")):
        assert "partial: the run ended after 2 of 3 scenarios" in text


def test_models_and_aids_are_owned_up_to(passing):
    passing.set_facts(wake_up="node-churn", timeout_scale=2.5)
    passing.replace(INVALID_PROFILE, "coroutine://", "model://")
    passing.replace(UPGRADE, "idle://", "unmapped://")

    outcome = passing.write()

    text = passing.text("summary.md")
    assert "| Wake-up aid | node-churn, used 0 times |" in text
    assert "| Timeout scale | 2.5 |" in text
    assert "| Containers run as model | gpu-feature-discovery," in text
    assert "left idle: workload" in summary(outcome)
    assert junit(passing)["MIG-002"] == ["skipped"]


@pytest.mark.parametrize(
    ("backend", "has_machines", "grade"),
    [("kind", True, "kind"), ("existing", True, "simulated"), ("existing", False, "real")],
)
def test_the_grade_follows_from_the_recorded_backend_and_nodes(
    passing, backend, has_machines, grade
):
    for scenario in (UPGRADE, INVALID_PROFILE, RENDERING):
        text = passing.path(scenario).read_text().replace('"embedded"', f'"{backend}"')
        text = re.sub("(process|coroutine|idle)://", "containerd://", text)
        passing.path(scenario).write_text(text if has_machines else text.replace("machine-", "x-"))

    report = passing.write().report

    assert report.grade == grade
    gpus = {node.name: node.gpus for node in report.cluster.nodes}
    assert gpus["t4-1"] == ("fake" if has_machines else "real")

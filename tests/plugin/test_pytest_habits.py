"""What pytest's and Allure's users expect of a run, and the shards of a nightly one."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from gpu_conformance import cli
from gpu_conformance.paths import bundled
from support_runs import COMMAND, command, run

SUITE = """
import allure
from gpu_conformance.suite import Requirement, claims, requirements

GOOD = Requirement("ACME-1", "acme", "MUST", "There is one node.", "Ours.")
BAD = Requirement("ACME-2", "acme", "MUST", "There are nine nodes.", "Ours.")

@allure.epic("Racks")
@allure.link("https://acme.example/7")
@requirements(GOOD)
def test_good(expect):
    with allure.step("count them"), allure.step("one by one"):
        allure.attach("all is well", name="notes")
        expect.now("ACME-1", claims.object_count("Node", "*", 1))

@requirements(BAD)
def test_bad(objects, expect):
    wanted = 9
    expect.now("ACME-2", claims.object_count("Node", "*", wanted))
    objects.get("Node", "system")

def test_ordinary():
    assert True is not False
"""


def harness(folder, *arguments):
    return subprocess.run([*COMMAND, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("project")).joinpath("test_acme.py").write_text(SUITE)
    options = ("run", "-n0", "test_acme.py", "--alluredir=allure")
    return folder, command(*options, report_dir=folder / "reports/first", cwd=folder)


def test_allure_gets_one_result_for_each_requirement_with_the_suites_own_steps(project):
    folder, ran = project
    results = [json.loads(each.read_text()) for each in folder.glob("allure/*-result.json")]
    by_name = {each["name"].partition(":")[0]: each for each in results}

    assert (len(results), set(by_name)) == (3, {"ACME-1", "ACME-2", "test_ordinary"}), ran.output
    good = by_name["ACME-1"]
    [outer] = good["steps"][0]["steps"]
    assert (outer["name"], outer["steps"][0]["name"]) == ("count them", "one by one")
    assert {"name": "epic", "value": "Racks"} in good["labels"]
    assert [each["url"] for each in good["links"]] == ["https://acme.example/7"]
    source = good["steps"][0]["attachments"][0]["source"]
    assert (folder / "allure" / source).read_text() == "all is well"


def test_a_dashboard_gets_times_that_add_up_a_digest_of_the_code_and_the_schema(project):
    folder, ran = project
    report = json.loads((ran.folder / "report.json").read_text())
    junit = ElementTree.parse(ran.folder / "junit.xml").getroot()

    played = sum(each["seconds"] for each in report["scenarios"])
    assert sum(float(c.get("time")) for c in junit.iter("testcase")) == pytest.approx(played, 0.01)
    assert report["run"]["local_program_digest"].startswith("sha256:")
    assert json.loads(harness(folder, "schema").stdout)["properties"].keys() == report.keys()
    assert "configfile" not in ran.output


@pytest.mark.parametrize("paths", [(), ("test_acme.py",)])
def test_explain_knows_a_users_own_id_and_its_command_has_the_suite(project, paths):
    folder, ran = project

    done = harness(folder, "explain", "acme-2", *paths)

    assert ("There are nine nodes." in done.stdout, "acme.test_bad" in done.stdout) == (True, True)
    assert "test_acme.py" in ran.results["ACME-2"]["repeat"]


def test_own_and_bundled_suites_share_a_run_and_the_count_is_right(project):
    options = ("test_acme.py", "--with-bundled", "--requirement=ACME-1", "--requirement=TMPL-001")

    done = harness(project[0], "run", "--collect-only", *options)

    assert " / 2 selected" in done.stdout
    assert ("test_good" in done.stdout, "test_rendered_objects" in done.stdout) == (True, True)


def test_last_failed_plays_only_that_and_the_debugger_stops_in_it_with_the_cluster_up(project):
    folder, _ = project
    typed = "p wanted, len(objects._context.world.nodes())\ncontinue\n"

    ran = run(folder, "test_acme.py", "--lf", "--pdb", input=typed)

    assert (ran.status, ran.verdicts) == (1, {"ACME-2": "fail"}), ran.output
    assert ("(9, 1)" in ran.output, ran.output.count("(Pdb)")) == (True, 2), ran.output


def test_shards_merge_into_the_verdicts_of_one_run_and_a_missing_one_is_no_pass(project):
    folder, whole = project
    for number in (1, 2):
        options = ("run", "-n0", "test_acme.py", f"--shard={number}/2")
        command(*options, report_dir=folder / f"shard-{number}", cwd=folder)

    def merge(*shards):
        return command("merge", *shards, report_dir=folder / "merged", cwd=folder)

    merged = merge("shard-1", "shard-2")
    assert (merged.status, merged.results) == (
        whole.status,
        whole.results
        | {
            id_: result | {"cases": merged.results[id_]["cases"]}
            for id_, result in whole.results.items()
        },
    )
    assert merge("shard-2").status == 7
    assert "are both shard 2" in merge("shard-2", "shard-2").output
    assert "without --shard" in merge("shard-1", "reports/first").output


@pytest.mark.parametrize("name", cli._COMMANDS)
def test_each_help_has_an_example_and_is_short(name, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["gpu-conformance", name, "--help"])

    with pytest.raises(SystemExit, match="0"):
        cli.main()

    shown = capsys.readouterr().out
    assert (f"Example: gpu-conformance {name}" in shown, shown.count("\n") <= 100) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("selection", ["installation_route", "the_operator_is_upgraded"])
def test_helm_4_installs_and_upgrades(tmp_path, selection):
    ran = run(tmp_path, "--helm-version=4", "-k", selection, bundled("suites"))

    assert ran.status == 0, ran.output
    assert json.loads((ran.folder / "report.json").read_text())["run"]["helm_version"] == 4

"""The user's own values, namespace, objects and nodes are the installation under test."""

import json
import shlex

import pytest
import yaml

from support_runs import run

TOLERATION = {"key": "dedicated", "operator": "Exists"}
SLICING = "version: v1\nsharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}"
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "slicing"}}
NAMES_IT = {"devicePlugin": {"config": {"name": "slicing", "default": "any"}}}
RACK = {
    "gpus": {"x9": {"name": "NVIDIA X9", "memory_mib": 4096}},
    "nodes": [{"name": "rack", "count": 2, "gpu": "x9", "taints": [{"key": "dedicated"}]}],
}


def given(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
    return [f"--{name}={name}.yaml" for name in files]


def report_of(ran):
    return json.loads((ran.folder / "report.json").read_text())


def last_seen(ran, kind, scenario=""):
    files = sorted((ran.folder / "evidence").glob("*.jsonl"))
    files = [each for each in files if scenario in each.name]
    entries = (json.loads(line) for each in files for line in each.read_text().splitlines()[1:])
    objects = (entry["data"]["object"] for entry in entries if entry["type"] == "object")
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def test_values_as_on_a_cloud_raise_no_alarm_and_the_command_repeats_the_run(tmp_path):
    values = NAMES_IT | {
        "driver": {"enabled": False},
        "toolkit": {"enabled": False},
        "operator": {"nodeSelector": {"pool": "system"}},
        "daemonsets": {"tolerations": [TOLERATION], "priorityClassName": "gpu-infra"},
    }
    options = given(tmp_path, values=values, apply=CONFIG_MAP | {"data": {"any": SLICING}})
    options += ["--namespace=gpu", "--requirement=SCHED-006"]

    ran = run(tmp_path, *options)

    report, results = report_of(ran), ran.results
    assert (ran.status, ran.verdicts["SCHED-006"]) == (0, "pass"), ran.output
    assert results["SCHED-008"]["message"] == "needs driver, which the values turn off"
    assert last_seen(ran, "Deployment")["gpu-operator"]["metadata"]["namespace"] == "gpu"
    assert last_seen(ran, "Node")["a100-1"]["status"]["allocatable"]["nvidia.com/gpu"] == "4"
    replaced = {path for each in report["scenarios"] for path in each["replaced_values"]}
    assert replaced == {"daemonsets.tolerations"}
    assert set(shlex.split(report["run"]["command"])) >= set(options)
    assert results["SCHED-008"]["repeat"].count("--requirement") == 1


def test_the_users_driver_settings_hold_on_the_users_own_nodes(tmp_path):
    driver = {"version": "570.1.2", "upgradePolicy": {"maxParallelUpgrades": 3}}
    values = {"driver": driver, "daemonsets": {"tolerations": [TOLERATION]}}
    chosen = ("-k", "counts_on_four or narrowed_selector_and")

    ran = run(tmp_path, *given(tmp_path, values=values, topology=RACK), *chosen)

    assert (ran.verdicts["SCHED-001"], ran.verdicts["STALE-001"]) == ("pass", "skip"), ran.output
    assert "on ubuntu22.04 and ubuntu24.04" in ran.results["STALE-001"]["message"]
    in_force = last_seen(ran, "ClusterPolicy")["cluster-policy"]["spec"]["driver"]
    assert (in_force["version"], in_force["upgradePolicy"]["maxParallelUpgrades"]) == ("570.1.2", 3)
    nodes = {each["name"]: each["product"] for each in report_of(ran)["cluster"]["nodes"]}
    assert nodes == {"rack-1": "1 x NVIDIA X9", "rack-2": "1 x NVIDIA X9", "system": ""}


@pytest.mark.slow
def test_driver_resources_of_the_users_stay_unless_a_scenario_is_about_the_policys(tmp_path):
    chosen = ("-k", "counts_on_four or each_limit_holds_by_itself[parallel]")

    ran = run(tmp_path, "--set=driver.nvidiaDriverCRD.enabled=true", *chosen)

    assert ran.status == 0, ran.output
    assert list(last_seen(ran, "NVIDIADriver", "counts_on_four")) == ["default"]
    replaced = {each["name"]: each["replaced_values"] for each in report_of(ran)["scenarios"]}
    assert sorted(replaced.values()) == [[], ["driver.nvidiaDriverCRD.enabled"]]


@pytest.mark.slow
def test_a_scenario_that_divides_gpus_sets_the_users_time_slicing_aside(tmp_path):
    config = NAMES_IT["devicePlugin"]["config"] | {"create": True, "data": {"any": SLICING}}
    chosen = [f"--requirement={each}" for each in ("MIG-007", "HEALTH-004", "SHARE-003")]

    ran = run(tmp_path, *given(tmp_path, values={"devicePlugin": {"config": config}}), *chosen)

    assert ran.status == 0, ran.output
    played = [each for each in report_of(ran)["scenarios"] if each["seconds"]]
    assert {"devicePlugin.config.name" in each["replaced_values"] for each in played} == {True}


@pytest.mark.slow
def test_a_config_map_that_nobody_makes_is_named_and_is_no_fail(tmp_path):
    ran = run(tmp_path, *given(tmp_path, values=NAMES_IT), "--requirement=SCHED-001")

    assert (ran.status, ran.having("fail")) == (7, set()), ran.output
    assert "the ConfigMap slicing: give it with --apply" in ran.results["SCHED-001"]["message"]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--namespace=Not_One", "lower-case letters"),
        ("--namespace=gpu-conformance", "do not begin with"),
        ("--apply=absent.yaml", "absent.yaml: no such file"),
        ("--topology=absent", "no topology 'absent'"),
        ("--shard=3/2", "such as 1/3"),
    ],
)
def test_a_bad_option_is_refused_before_anything_starts(tmp_path, option, said):
    ran = run(tmp_path, option, "--requirement=TMPL-001")

    assert (ran.status, said in ran.output, ran.folder.exists()) == (4, True, False), ran.output

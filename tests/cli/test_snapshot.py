"""`snapshot`, and what `inspect` and `rehearse` make of it."""

import copy
import json
import subprocess
from dataclasses import replace

import pytest

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.dumps.snapshots import read_snapshot
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import BUDGET, DEPLOYMENT, NAMESPACE, POD
from gpu_conformance.kube.objects import dig, is_ready
from gpu_conformance.scenario.twin.sampling import sample
from support_runs import COMMAND, command
from support_site import ADMIN, CONTEXT, READER, machines, reference, site

PASSWORD = "correct-horse-battery"
NAMES = ("zebra", "okapi", "quagga", "tapir", "registry.acme", "narwhal")
APP = {"app": "quagga"}
VALUES = {
    "dcgmExporter": {"env": [{"name": "UPSTREAM", "value": PASSWORD}]},
    "toolkit": {"repository": "registry.acme.example/gpu", "image": "toolkit", "version": "1"},
    "daemonsets": {"tolerations": [{"key": "acme.example/narwhal", "operator": "Exists"}]},
    "driver": {"version": "580.82.07"},
}


@pytest.fixture(scope="module")
def prod(tmp_path_factory):
    """Three GPU nodes. One runs a workload whose budget allows no eviction."""
    taint = {"key": "acme.example/narwhal", "value": "", "effect": "NoSchedule"}
    usual = machines("three-gpus", labels={"owner": "tapir"}, taints=[taint])
    nodes = [replace(each, name=f"zebra-{n}") for n, each in enumerate(usual)]
    with site(tmp_path_factory.mktemp("prod"), nodes, **VALUES) as started:
        main = {"name": "main", "image": "any", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
        main["env"] = [{"name": "TOKEN", "value": PASSWORD}]
        pod = {"nodeName": "zebra-1", "containers": [main]}
        template = {"metadata": {"labels": APP}, "spec": pod}
        selector = {"selector": {"matchLabels": APP}}
        started.do(started.api.create(NAMESPACE, reference("okapi")))
        for kind, spec in ((DEPLOYMENT, {"template": template}), (BUDGET, {"minAvailable": 1})):
            made = reference("quagga", "okapi") | {"spec": selector | spec}
            started.do(started.api.create(kind, made))
        started.until(lambda: any(map(is_ready, started.all(POD, "okapi"))))
        started.until(lambda: dig(started.all(BUDGET)[0], "status", "currentHealthy"))
        yield started


def snapshot(cluster, path, *options, account=ADMIN):
    argv = [*COMMAND, "snapshot", CONTEXT, f"--output={path}", *options]
    return subprocess.run(argv, env=cluster.env(account), capture_output=True, text=True)


@pytest.fixture(scope="module")
def saved(prod):
    done = snapshot(prod, path := prod.folder / "prod.snapshot")
    assert done.returncode == 0, done.stderr
    return path


def rehearse(folder, path, *options):
    ran = command("rehearse", path, *options, report_dir=folder / "report", cwd=folder)
    assert (ran.folder / "report.json").exists(), ran.output
    return ran, json.loads((ran.folder / "report.json").read_text())["rehearsals"]


def with_open_budget(saved, folder):
    (path := folder / "open").write_text(
        saved.read_text().replace('"disruptions_allowed": 0', '"disruptions_allowed": 1')
    )
    return path


def test_it_only_reads_and_saves_the_release_and_the_workloads_but_no_secret(prod, saved):
    contents = read_snapshot(saved).contents

    assert (prod.writes(ADMIN), PASSWORD in saved.read_text()) == ([], False)
    assert contents.release.values["driver"] == VALUES["driver"]
    assert [(each.node, each.budgets) for each in contents.workloads] == [("zebra-1", ["quagga"])]
    assert [each.disruptions_allowed for each in contents.budgets] == [0]


def test_without_names_it_gives_the_same_verdicts(prod, saved, tmp_path):
    snapshot(prod, path := tmp_path / "public", "--anonymize")

    named, nameless = (
        command("inspect", p, report_dir=tmp_path / f"of-{p.name}") for p in (saved, path)
    )

    assert [name for name in NAMES if name in saved.read_text()] == [*NAMES]
    assert [name for name in NAMES if name in path.read_text()] == []
    assert (nameless.verdicts, nameless.verdicts["SCHED-001"]) == (named.verdicts, "pass")


def test_what_an_account_may_not_read_is_named_and_left_out(prod, tmp_path):
    done = snapshot(prod, path := tmp_path / "little", account=READER)

    assert (done.returncode, "may not read secrets" in done.stderr) == (0, True), done.stderr
    assert read_snapshot(path).contents.release.values is None


def test_no_other_file_is_replaced(prod, tmp_path):
    (path := tmp_path / "values.yaml").write_text("mine")

    assert (snapshot(prod, path).returncode, path.read_text()) == (4, "mine")


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-99], lambda text: text.replace('"schema": 1', '"schema": 2')]
)
@pytest.mark.parametrize("verb", ["inspect", "rehearse"])
def test_a_cut_or_newer_snapshot_is_refused(saved, tmp_path, verb, damage):
    (path := tmp_path / "bad").write_text(damage(saved.read_text()))

    ran = command(verb, path, report_dir=tmp_path / "report")

    assert (ran.status, ran.output.startswith("error: ")) == (4, True), ran.output


def test_a_twin_has_a_few_of_each_kind_and_the_node_that_would_block(saved):
    read = read_snapshot(saved)
    others = [each for each in read.objects if each["kind"] != "Node"]
    [node] = [each for each in read.objects if each["metadata"]["name"] == "zebra-1"]
    nodes = [copy.deepcopy(node) for _ in range(500)]
    for number, each in enumerate(nodes):
        each["metadata"] |= {"name": f"n-{number}", "uid": str(number)}
        each["status"]["nodeInfo"]["kernelVersion"] = f"6.{number % 2}"
    moved = [each.model_copy(update={"node": "n-444"}) for each in read.contents.workloads]
    fleet = Fleet(World.of([*others, *nodes]), vendor_named("nvidia"))

    chosen = sample(fleet, read.contents.model_copy(update={"workloads": moved}))

    assert (len(chosen), "n-444" in [each.name for each in chosen]) == (6, True)


def test_an_upgrade_of_the_operator_alone_says_what_restarts(saved, tmp_path):
    ran, [played] = rehearse(
        tmp_path, saved, "--set=operator.version=new", "-k", "as-it-comes", "-n0"
    )

    assert ran.status == 0, ran.output
    assert (played["lose_driver"], played["evicted"], played["blocks"]) == ([], [], [])
    restarted = {each.partition(" ")[0] for each in played["restarts"]}
    assert "gpu-operator" in restarted
    assert not restarted & {"nvidia-driver-daemonset", "nvidia-container-toolkit-daemonset"}
    assert "dcgmExporter.env.value" in "".join(played["not_reproduced"])


@pytest.mark.slow
def test_a_new_driver_goes_node_by_node_and_evicts_the_workload(saved, tmp_path):
    path = with_open_budget(saved, tmp_path)

    ran, plays = rehearse(tmp_path, path, "--set=driver.version=580.95.05")

    assert (ran.status, len(plays)) == (0, 2), ran.output
    for played in plays:
        assert (sorted(played["lose_driver"]), played["most_at_once"]) == (
            [["zebra-0"], ["zebra-1"], ["zebra-2"]],
            1,
        )
        assert [each.rpartition(" ")[2] for each in played["evicted"]] == ["zebra-1"]


@pytest.mark.slow
def test_a_budget_that_allows_no_eviction_blocks_and_no_name_is_needed(prod, tmp_path):
    snapshot(prod, path := tmp_path / "public", "--anonymize")

    ran, [played, _] = rehearse(tmp_path, path, "--set=driver.version=580.95.05")

    assert (ran.status, ran.having("fail")) == (1, {"REHEARSE-001"}), ran.output
    assert "allows no eviction" in played["blocks"][0]


@pytest.mark.slow
def test_a_release_that_takes_all_drivers_at_once_fails(saved, tmp_path):
    options = ("--set=operator.version=new", "--defect=new-release-deletes-drivers")

    ran, [played, _] = rehearse(tmp_path, saved, *options)

    assert (ran.verdicts["REHEARSE-002"], played["most_at_once"]) == ("fail", 3), ran.output

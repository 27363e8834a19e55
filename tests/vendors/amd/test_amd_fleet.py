"""What AMD's objects mean, on literal histories."""

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.cluster.topology import Topology, load_topology
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import merged
from gpu_conformance.suite import claims, provisional
from gpu_conformance.vendors.amd import keys, partitions
from support_histories import Story, obj

AMD = vendor_named("amd")
UPGRADING = {"key": keys.UPGRADE_TAINT, "value": "true", "effect": "NoSchedule"}
GPUS = {keys.HAS_GPU: "true"}


def config(name="gpus", selector=GPUS, version="1.0", ready=True, steps=None, **spec):
    driver = {"version": version, "upgradePolicy": {}}
    plugin = {"enableDevicePlugin": False, "enableNodeLabeller": False}
    conditions = [
        {"type": "Ready", "status": str(ready)},
        {"type": "Error", "status": str(not ready)},
    ]
    status = {"conditions": conditions}
    status["nodeModuleStatus"] = {node: {"status": step} for node, step in (steps or {}).items()}
    spec = {"selector": selector, "driver": driver, "devicePlugin": plugin} | spec
    return obj("DeviceConfig", name, namespace="amd", spec=spec, status=status)


def node(name, labels=None, **spec):
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return obj("Node", name, GPUS | (labels or {}), spec=spec, status=status)


def record(name, asked="1.0", loaded="1.0", module="amdgpu"):
    def part(version):
        image = {"containerImage": f"driver:ubuntu-24.04-6.8.0-60-{version}"}
        entry = {"name": "gpus", "config": image | {"modprobe": {"moduleName": module}}}
        return {"modules": [entry] * bool(version)}

    return obj("NodeModulesConfig", name, spec=part(asked), status=part(loaded))


def plugin_set(selector=GPUS):
    spec = {"nodeSelector": selector, "containers": [{"name": "device-plugin"}]}
    template = {"metadata": {"labels": {keys.OPERAND_LABEL: "gpus"}}, "spec": spec}
    counts = {"observedGeneration": 1, "desiredNumberScheduled": 1, "numberReady": 1}
    made = obj(
        "DaemonSet", "plugin", None, "amd", "gpus", spec={"template": template}, status=counts
    )
    made["metadata"]["ownerReferences"][0]["kind"] = "DeviceConfig"
    return made


def plugin_pod(on):
    spec = {"nodeName": on, "containers": [{"name": "device-plugin"}]}
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    return obj("Pod", on, {keys.OPERAND_LABEL: "gpus"}, "amd", "plugin", spec=spec, status=status)


def story(*objects):
    return Story(*objects, vendor="amd")


def fleet(*objects):
    return Fleet(World.of(objects), AMD)


@pytest.mark.parametrize(
    ("asked", "loaded", "stage"),
    [
        ("1.0", "1.0", "ready"),
        ("2.0", "1.0", "ending"),
        ("", "1.0", "ending"),
        ("2.0", "", "loading"),
    ],
)
def test_a_drivers_stage_is_read_off_its_nodes_record(asked, loaded, stage):
    [driver] = fleet(node("a"), record("a", asked, loaded)).nodes["a"].drivers

    assert (driver.stage, driver.has_version(loaded or asked)) == (stage, True)
    assert not driver.has_version("6.8.0")


def test_another_module_of_kmm_is_no_gpu_driver():
    assert not fleet(node("a"), record("a", module="ionic")).nodes["a"].drivers


def test_a_change_of_the_record_alone_is_noticed():
    history = story(config(), node("a"), record("a")).see(record("a", "", "")).wait(2)

    assert history.judge("throughout", claims.within_limit(0)).verdict == "fail"


def test_operands_that_stay_under_a_selector_that_matches_nothing_fail():
    running = (node("a"), record("a"), plugin_set(), plugin_pod("a"))
    plugin = {"devicePlugin": {"enableNodeLabeller": False}}
    claim = claims.pools_match_selector("gpus")

    assert story(config(**plugin), *running).problems(claim) == []
    driver, pods = story(config(selector={"zone": "none"}, **plugin), *running).problems(claim)
    assert driver == "a has the driver, although gpus does not select it"
    assert "a has a pod, although gpus does not select it" in pods


def test_a_taint_unloads_no_driver():
    tainted = node("a", taints=[{"key": "team", "effect": "NoExecute"}])

    assert story(config(), tainted, record("a")).problems(claims.pools_match_selector("gpus")) == []


def test_a_driver_that_outlives_its_config_fails():
    history = story(config(), node("a"), record("a")).see(config(), gone=True)

    assert history.problems(claims.pools_match_selector("gpus")) == [
        "a keeps the driver of gpus, which is gone"
    ]


def test_the_operators_own_taint_excuses_nothing_and_a_users_does():
    users = {"key": "team", "effect": "NoSchedule"}
    found = fleet(config(), node("a", taints=[UPGRADING]), node("b", taints=[users]))

    assert [each.nodes for each in found.wanted] == [{"a"}]
    assert found.nodes["a"].fenced_by == f"tainted with {keys.UPGRADE_TAINT}"


@pytest.mark.parametrize(("refused", "in_force"), [("new", "old"), ("old", "new"), (None, "old")])
def test_of_two_configs_for_one_node_only_one_is_in_force(refused, in_force):
    configs = [
        merged(config(name, ready=name != refused), {"metadata": {"creationTimestamp": made}})
        for name, made in (("old", "2025"), ("new", "2026"))
    ]

    assert [str(c) for c in fleet(*configs, node("a")).in_force()] == [f"DeviceConfig {in_force}"]


@pytest.mark.parametrize(("is_cordoned", "verdict"), [(True, "pass"), (False, "fail")])
def test_only_a_cordoned_node_may_keep_its_old_driver(is_cordoned, verdict):
    waiting = config(version="2.0", steps={"a": "Upgrade-Not-Started"})
    history = story(waiting, node("a", unschedulable=is_cordoned), record("a")).wait(1)

    claim = claims.all_nodes_upgraded("2.0", cordoned=["a"])
    assert history.judge("once", claim, hold=0).verdict == verdict


def test_a_status_that_promises_no_readiness_is_neither_failed_nor_passed_for_it():
    history = story(config(), node("a"), record("a")).wait(2)
    history.expect("eventually", claims.says_not_ready()).wait(1)
    history.expect("eventually", claims.operands_are_running()).add("end", trouble=None)
    planned = PlannedScenario(name="suite.story", requirements=["SCHED-001"])

    [case] = judge_scenario(planned, history.history, catalogue())

    assert (case.verdict, "needs a status that tells readiness" in case.message) == ("skip", True)


def test_a_refusal_still_counts_against_says_ready():
    refused = story(config(ready=False), node("a"))

    assert refused.problems(claims.says_ready()) == ["DeviceConfig gpus does not say ready"]
    assert refused.problems(claims.admits_trouble()) == []


def test_at_rest_a_config_that_selects_nothing_may_run_nothing():
    stale = story(config(selector={"zone": "none"}), node("a"), plugin_set(), plugin_pod("a"))

    [problem] = stale.problems(provisional.no_daemon_set_is_left("deselected"))
    assert problem.startswith("DaemonSet plugin is still there")


@pytest.mark.parametrize(
    ("layouts", "strategy", "offered"),
    [
        ([None, None], "single", {"gpu": 2}),
        ([None], "mixed", {"spx_nps1": 1}),
        ([["cpx_nps4"] * 8] * 2, "single", {"gpu": 16}),
        ([["dpx_nps2"] * 2, None], "mixed", {"dpx_nps2": 2, "spx_nps1": 1}),
        ([["dpx_nps2"] * 2, None], "single", {}),
    ],
)
def test_partitions_are_advertised_by_the_naming_strategy(layouts, strategy, offered):
    found = partitions.resources(layouts, True, strategy)

    assert found == {f"amd.com/{name}": count for name, count in offered.items()}


def test_a_setting_that_the_api_lacks_skips_the_scenario():
    with pytest.raises(Unavailable, match="needs the setting repositories"):
        AMD.values(Settings(repositories="mirrors"))


def test_the_vendor_picks_a_sort_of_gpu_and_a_named_model_stays():
    named = Topology.model_validate({"nodes": [{"name": "rack", "gpu": "h100"}]})

    def models(topology, vendor):
        return [(each.name, each.gpu.name) for each in topology.machines(vendor_named(vendor))]

    assert models(load_topology("one-h100"), "amd") == [("mi300x-1", "AMD Instinct MI300X OAM")]
    assert models(load_topology("one-h100"), "nvidia") == [("h100-1", "NVIDIA H100 80GB HBM3")]
    assert models(named, "amd") == [("rack-1", "NVIDIA H100 80GB HBM3")]


def test_for_a_chart_without_a_device_config_one_is_made_of_the_blocks_that_it_knows():
    schema = {"properties": {"selector": {}, "driver": {}}}
    values = AMD.values(Settings(driver_version="2.0", enabled=["driver", "mig-manager"]))

    made = AMD.users_config(values, schema)

    assert set(made["spec"]) == {"selector", "driver"}
    assert (AMD.config_of(made).version, "driver" in AMD.config_of(made).operands) == ("2.0", True)
    assert AMD.users_config(AMD.values(Settings(driver_pools=True)), schema) is None


@pytest.mark.parametrize(("reached", "problems"), [("team", 0), ("another", 1)])
def test_a_configured_toleration_must_reach_a_driver_that_is_loaded_already(reached, problems):
    tolerant = config(driver={"tolerations": [{"key": "team", "operator": "Exists"}]})
    loaded = record("a")
    loaded["spec"]["modules"][0]["tolerations"] = [{"key": reached, "operator": "Exists"}]
    history = story(tolerant, node("a", taints=[{"key": "team", "effect": "NoSchedule"}]), loaded)

    assert len(history.problems(claims.counts_are_right())) == problems

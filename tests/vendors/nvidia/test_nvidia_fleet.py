"""Where NVIDIA's operator puts its operands on clusters that no bundled topology is like."""

import pytest

from gpu_conformance.checks.rules.disturbances import Disturbances
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import UpgradePolicy
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import merged, seconds_of
from gpu_conformance.suite import claims, provisional
from gpu_conformance.vendors.nvidia import keys, mig
from support_histories import Story, driver_pod, driver_set, machine, obj, policy, up

NOW = seconds_of("2030-01-01T12:00:00Z")
POOLS = policy(driver={"useNvidiaDriverCRD": True})
UBUNTU = {keys.OS_ID: "ubuntu", keys.OS_VERSION: "24.04"}
AT_REST = (claims.counts_are_right(NOW), provisional.ready_is_true(NOW))


def resource(**spec):
    return obj("NVIDIADriver", "pools", spec=spec, status={"state": "ready"})


def labelled(name, labels):
    return merged(up(name), {"metadata": {"labels": labels}})


def rocky(name, version):
    return labelled(name, {keys.OS_ID: "rocky", keys.OS_VERSION: version, keys.OS_MAJOR: "9"})


def pool(selector, *nodes, name="driver"):
    made = driver_set(name, (len(nodes), len(nodes), 0), "pools", nodeSelector=selector)
    return [made, *(driver_pod(each, owner=name) for each in nodes)]


def verdicts(claims, *world):
    return [Story(*world).wait(0.5).judge("once", each, hold=0).verdict for each in claims]


def fleet(*world):
    return Fleet(World.of(world), vendor_named("nvidia"))


def by_minor(version):
    return {keys.OS_ID: "rocky", keys.OS_VERSION: version}


@pytest.mark.parametrize(
    ("daemon_sets", "verdict"),
    [
        (pool({keys.OS_ID: "rocky", keys.OS_MAJOR: "9"}, "a", "b"), "pass"),
        (pool(by_minor("9.5"), "a") + pool(by_minor("9.6"), "b", name="second"), "pass"),
        (pool(by_minor("9.5"), "a"), "fail"),
    ],
    ids=["by major", "by minor", "one minor is left out"],
)
def test_minor_releases_may_share_a_pool_or_not(daemon_sets, verdict):
    world = (POOLS, resource(), rocky("a", "9.5"), rocky("b", "9.6"), *daemon_sets)

    assert verdicts([claims.pools_match_selector("pools"), *AT_REST], *world) == [verdict] * 3


@pytest.mark.parametrize("key", keys.SYSTEM_LABELS[-2:])
def test_a_daemon_set_for_a_kernel_or_build_that_no_node_has_is_stale(key):
    world = [POOLS, resource(), labelled("a", {key: "new"}), *pool(UBUNTU | {key: "new"}, "a")]
    stale = pool(UBUNTU | {key: "old"}, name="stale")
    both = (claims.pools_match_selector("pools"), provisional.no_daemon_set_is_left("deselected"))

    assert verdicts(both, *world) == ["pass"] * 2
    assert verdicts(both, *world, *stale) == ["fail"] * 2


def test_driver_resources_are_served_although_the_policys_driver_is_off():
    off = policy(driver={"useNvidiaDriverCRD": True, "enabled": False})
    world = (off, resource(), up("a"), *pool(UBUNTU, "a"))

    assert verdicts([claims.pools_match_selector("pools")], *world) == ["pass"]


def test_a_vgpu_guest_gets_no_mig_manager():
    capable = {"mig.capable": "true"}
    nodes = up("host", capable), up("guest", capable | {"vgpu.host-driver-version": "580"})

    assert fleet(policy(migManager={}), *nodes).wanted[-1].nodes == {"host"}


@pytest.mark.parametrize(
    ("discovery", "labels", "is_due"),
    [
        (True, {}, True),
        (False, {}, False),
        (False, {"mig.capable": "true"}, True),
        (False, {"gpu.deploy.mig-manager": "true"}, True),
    ],
)
def test_the_mig_manager_is_due_only_where_something_shows_mig(discovery, labels, is_due):
    asked = policy(migManager={}, gfd={"enabled": discovery})

    assert bool(fleet(asked, machine("a"), up("a", labels)).wanted[-1].nodes) == is_due


@pytest.mark.parametrize("label", [{}, {"gpu.workload.config": "no such workload"}])
def test_a_node_without_a_valid_workload_runs_the_default_one(label):
    vms = policy(sandboxWorkloads={"enabled": True, "defaultWorkload": "vm-passthrough"})
    nodes = up("a", {"gpu.workload.config": "container"}), up("b", label)

    assert [each.nodes for each in fleet(vms, *nodes).wanted] == [{"a"}]


@pytest.mark.parametrize(("is_ready", "verdict"), [(True, "pass"), (False, "fail")])
def test_an_operand_that_the_plug_in_does_not_name_is_judged_too(is_ready, verdict):
    extra, pod = driver_set("dcgm", (1, int(is_ready), 0)), driver_pod("a", "1", is_ready, "dcgm")
    extra["metadata"]["labels"] = pod["metadata"]["labels"] = {"app": "nvidia-dcgm"}
    world = (policy(), up("a"), driver_set(counts=(1, 1, 0)), driver_pod("a"), extra, pod)

    assert verdicts(AT_REST, *world) == [verdict] * 2


@pytest.mark.parametrize(
    ("selector", "limits", "is_shared"),
    [({}, UpgradePolicy(4, "100%"), True), ({keys.DRIVER_OWNER: "pools"}, UpgradePolicy(), False)],
)
def test_a_driver_resource_has_limits_of_its_own_where_its_release_gives_it_some(
    selector, limits, is_shared
):
    given = {"autoUpgrade": True, "maxParallelUpgrades": 4, "maxUnavailable": "100%"}
    generous = policy(driver={"useNvidiaDriverCRD": True, "upgradePolicy": given})

    [config] = fleet(generous, resource(), *pool(UBUNTU | selector)).in_force("pools")

    assert (config.limits, config.shares_limits) == (limits, is_shared)


@pytest.mark.parametrize(("serves_vms", "limits"), [(False, UpgradePolicy()), (True, None)])
def test_a_policy_that_serves_virtual_machines_upgrades_no_driver(serves_vms, limits):
    driver = {"upgradePolicy": {"autoUpgrade": True}}

    [config] = fleet(policy(driver=driver, sandboxWorkloads={"enabled": serves_vms})).in_force()

    assert config.limits == limits


@pytest.mark.parametrize(
    ("labels", "has_driver", "verdict"),
    [
        ({"gpu-driver-upgrade-state": "upgrade-required"}, True, "inconclusive"),
        (
            {"gpu-driver-upgrade-state": "upgrade-required", "gpu-driver-upgrade.skip": "true"},
            True,
            "pass",
        ),
        ({"gpu-driver-upgrade-state": "upgrade-failed"}, False, "fail"),
    ],
)
def test_an_upgrade_step_that_lasts_is_no_rollout(labels, has_driver, verdict):
    pods = driver_pod("a"), driver_pod("b", ready=has_driver)
    world = (policy(), up("a"), up("b", labels), driver_set(counts=(2, 1 + has_driver, 0)), *pods)

    assert verdicts(AT_REST, *world) == [verdict] * 2


def test_a_product_label_has_only_what_a_label_can_hold():
    assert mig.product("NVIDIA  TITAN X (Pascal)") == "NVIDIA-TITAN-X-Pascal"


def test_driver_resources_also_overlap_on_a_node_that_is_to_have_no_driver():
    opted_out = labelled("gpu-1", UBUNTU | {keys.PREFIX + "gpu.deploy.driver": "false"})
    state = fleet(POOLS, resource(), obj("NVIDIADriver", "rival", spec={}), opted_out)

    assert not state.wanted_on("gpu-1")
    assert Disturbances().obstacle(state) == "two driver resources select one node"

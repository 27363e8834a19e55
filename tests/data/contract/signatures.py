"""Every call of docs/suites.md in 0.2.0 still takes its arguments, on the fixtures' own objects."""

from gpu_conformance.suite import Requirement, UpgradePolicy, claims, needs, requirements, topology
from support_released import assert_takes

CALLS = {
    "operator": {
        **dict.fromkeys(("install", "await_ready", "configure", "stop", "start", "kill"), ""),
        **{"create_driver": "selector", "daemon_sets": "but"},
    },
    "cluster": {
        **{"gpu_nodes": "os=", "add_node": "like", "hold_new_drivers": "crash="},
        **{"hold_rollout": "", "add_strangers_daemon_set": ""},
    },
    "node": {
        **dict.fromkeys(("cordon", "opt_out", "opt_in", "leave", "reboot", "run_workload"), ""),
        **{"label": "labels", "taint": "key, value, effect", "change_os": "version"},
        **{"partition": "partitioning", "set_devices": "devices", "hold": "step"},
    },
    "driver": {
        **{"await_ready": "", "select": "selector", "upgrade_to": "version"},
        **{"daemon_sets": "os=", "delete": ""},
    },
    "hold": {"await_reached": "", "release": ""},
    "chart": {"render": "optional_parts=", "install_by": "route", "inspect_default_namespace": ""},
}
OWN = Requirement(id="OWN-SITE", suite="site", level="MUST", claim="All runs.", ground="The docs.")


def test_an_ordinary_test_beside_a_scenario():
    assert OWN.suite == "site"


@requirements(OWN, "TMPL-001")
@needs("install-operator", "fake-gpus", "hold-points", "node-lifecycle", "reboot")
@needs("simulated-nodes", "driver-pools", "mig")
@needs("device-plugin", "feature-discovery", "metrics-exporter", "mig-manager")
@topology("nodes.yaml")
def test_fixtures(chart, cluster, operator, expect):
    operator.install(
        driver_version=operator.old_version,
        driver_pools=True,
        disabled=["mig-manager"],
        tolerations=[{"key": "team", "operator": "Exists"}],
        pod_labels={"team": "research"},
        upgrades=UpgradePolicy(max_parallel=2, max_unavailable="50%"),
        mig_strategy="mixed",
    )
    expect.given(claims.gpu_nodes_are_noticed())
    driver = operator.create_driver({})
    driver.await_ready()
    operator.await_ready()

    node, _ = cluster.gpu_nodes()
    objects = {"operator": operator, "cluster": cluster, "chart": chart}
    objects |= {"node": node, "driver": driver, "hold": node.hold("boot")}
    for name, calls in CALLS.items():
        for call, parameters in calls.items():
            assert_takes(getattr(objects[name], call), parameters)
    assert (operator.old_version, operator.new_version) == ("580.82.07", "580.95.05")
    assert (node.name, chart.deployment) == ("agents-1", "gpu-operator")
    assert cluster.gpu_taint.keys() == {"key", "value", "effect"}
    assert isinstance(chart.namespace, str)

    expect.from_now_on("OWN-SITE", claims.daemon_sets_kept(driver.daemon_sets(os="ubuntu24.04")))
    expect.now("TMPL-001", claims.objects_name_their_namespace(chart.render()))
    expect.throughout("OWN-SITE", claims.operands_are_running(), claims.no_upgrade_under_way())
    for within in ("status", "step", "startup"):
        expect.eventually("OWN-SITE", claims.says_ready(), claims.counts_are_right(), within=within)

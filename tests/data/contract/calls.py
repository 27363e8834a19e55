"""Every call of docs/suites.md in 0.2.0 still has its effect, on the reference operator."""

import pytest

from gpu_conformance.suite import Requirement, UpgradePolicy, claims, requirements, topology

ID = "SITE-001"
pytestmark = requirements(
    Requirement(id=ID, suite="site", level="MUST", claim="Each call works.", ground="The docs.")
)


@topology("pair")
def test_nodes(cluster, operator, expect):
    operator.install()
    operator.await_ready()
    first, second = cluster.gpu_nodes()

    first.taint(**cluster.gpu_taint)
    second.opt_out()
    expect.eventually(ID, claims.counts_are_right())
    second.opt_in()
    second.taint("team", "research", "NoSchedule")
    cluster.add_node(like=first).taint("team", "web", "PreferNoSchedule")
    second.leave()
    expect.eventually(ID, claims.counts_are_right(), claims.says_ready())

    others = operator.daemon_sets(but="metrics-exporter")
    operator.stop()
    operator.start()
    operator.kill()
    operator.configure(disabled=["metrics-exporter"])
    expect.eventually(ID, claims.operand_is_gone("metrics-exporter"), within="startup")
    expect.throughout(ID, claims.daemon_sets_kept(others))


@topology("small-pools")
def test_driver_resources(cluster, operator, expect):
    expect.from_now_on(ID, claims.daemon_sets_untouched([cluster.add_strangers_daemon_set()]))
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed())
    driver = operator.create_driver({"region": "east"})
    driver.await_ready()
    assert len(driver.daemon_sets()) == 2

    driver.upgrade_to(operator.new_version)
    expect.eventually(ID, claims.all_nodes_upgraded(operator.new_version), within="startup")
    [jammy] = cluster.gpu_nodes(os="ubuntu22.04")
    jammy.label({"zone": "a"})
    driver.select({"zone": "a"})
    jammy.change_os("24.04")
    expect.eventually(ID, claims.pools_match_selector(driver.name))
    assert driver.daemon_sets(os="ubuntu22.04") == []
    driver.delete()
    expect.eventually(ID, claims.pools_match_selector(driver.name))


@topology("pair")
def test_upgrades(cluster, operator, expect):
    operator.install(upgrades=UpgradePolicy(1, 2))
    operator.await_ready()
    first, second = cluster.gpu_nodes()
    first.run_workload()
    second.cordon()
    rollout = cluster.hold_rollout()
    expect.from_now_on(ID, claims.within_limit(1), claims.stays_cordoned(second.name))

    operator.configure(driver_version=operator.new_version)
    holds = 0
    for _ in rollout:
        holds += 1
        expect.eventually(ID, claims.says_not_ready(), within="status")
    assert holds == 4
    expect.given(claims.all_nodes_upgraded(operator.new_version, [second.name]))

    cluster.hold_new_drivers(crash=True)
    operator.configure(driver_version=operator.old_version)
    expect.eventually(ID, claims.driver_keeps_crashing())


@topology("one-h100")
def test_partitions(cluster, operator, expect):
    operator.install(mig_strategy="mixed")
    operator.await_ready()
    [node] = cluster.gpu_nodes()
    done = claims.partitioning_is(node.name, "done")
    expect.given(done)
    for step in ("start", "ready", "stop", "boot"):
        node.hold(step).release()

    hold = node.hold("repartition")
    node.partition("smallest")
    hold.await_reached()
    expect.eventually(ID, claims.partitioning_is(node.name, "pending"))
    hold.release()
    expect.given(done)
    for name in ("balanced", "largest", "whole"):
        node.partition(name)
        expect.eventually(ID, done, claims.advertises_its_partitioning(node.name))

    node.set_devices("hidden")
    node.reboot()
    expect.eventually(ID, claims.product_marks_trouble(node.name))
    node.set_devices("visible")
    node.reboot()
    expect.eventually(ID, done, claims.product_is_healthy(node.name))
    node.partition("unknown")
    expect.eventually(ID, claims.partitioning_is(node.name, "failed"))
    node.set_devices("off-bus")
    expect.eventually(ID, claims.product_is_absent(node.name))


@pytest.mark.parametrize("route", ["helm install", "helm template", "kustomize"])
@topology("one-h100")
def test_chart(chart, expect, route):
    expect.now(ID, claims.bindings_find_their_accounts(chart.render(optional_parts=True)))

    chart.install_by(route)
    expect.eventually(ID, claims.installed_in(chart.namespace, chart.deployment), within="startup")
    chart.inspect_default_namespace()
    expect.now(ID, claims.nothing_in_default())

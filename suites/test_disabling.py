"""A feature that is off leaves no object, no mark on a node, and no status that waits for it."""

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("preinstalled")]

OPTIONAL = (
    *("driver", "toolkit", "device-plugin"),
    *("feature-discovery", "metrics-exporter", "mig-manager"),
)


@requirements("OFF-001")
def test_everything_is_turned_on_and_off_again(helm_release, operator, expect):
    operator.install(disabled=OPTIONAL, service_monitor=False)
    expect.given(claims.operands_are_running(if_any=True), claims.says_ready(), within="startup")
    helm_release.inventory.take()
    monitor = operator.promises("optional-monitoring")
    operator.configure(enabled=OPTIONAL, extras=True, service_monitor=monitor)
    expect.given(claims.operands_are_running())

    operator.configure(disabled=OPTIONAL, extras=False)

    expect.now("OFF-001", helm_release.inventory.leftovers())


@requirements("OFF-002")
def test_upgrades_are_turned_off(operator, expect):
    operator.install(auto_upgrade=True)
    operator.await_ready()

    operator.configure(auto_upgrade=False)

    expect.eventually("OFF-002", provisional.no_node_claims_what_is_off())


@requirements("OFF-003")
def test_the_chart_is_upgraded_with_the_driver_off(helm_release, operator, expect):
    operator.install(disabled=["driver"])
    expect.eventually(
        "OFF-003", claims.operands_are_running(), claims.says_ready(), within="startup"
    )

    upgrade = helm_release.upgrade(pod_labels={"release": "new"})

    expect.eventually("OFF-003", upgrade, claims.says_ready())


@requirements("OFF-004")
def test_a_driver_resource_while_the_policy_owns_the_driver(operator, expect):
    operator.install()
    operator.await_ready()

    driver = operator.create_driver({})

    expect.eventually("OFF-004", provisional.has_no_effect(driver.name), within="status")


@requirements("OFF-005")
def test_the_charts_driver_resource_with_the_driver_off(sweep, expect):
    expect.now("OFF-005", sweep.chart.without_driver())

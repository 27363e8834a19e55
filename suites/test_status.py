"""A resource says ready only while all that it asks for runs, and never against its conditions."""

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("one-h100")]


@requirements("STAT-001")
def test_each_operand_goes_down(operator, sweep, expect):
    operator.install()
    operator.await_ready()
    expect.from_now_on("STAT-001", provisional.admits_each_outage())

    sweep.outages()


@requirements("STAT-002", "STAT-003")
def test_a_pools_driver_goes_down_and_then_has_a_rival(operator, sweep, expect):
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver({})
    driver.await_ready()
    operator.await_ready()
    expect.from_now_on("STAT-002", provisional.admits_each_outage(driver.name))
    if operator.promises("readiness"):
        sweep.outages(driver.name)

    rival = operator.create_driver({}, name="rival")

    expect.eventually("STAT-003", claims.admits_trouble(rival.name), within="status")


@requirements("STAT-004")
def test_kubernetes_refuses_what_the_spec_asks_for(operator, expect):
    operator.install()
    operator.await_ready()

    operator.configure(pod_labels={"team": "not a label!"})

    expect.eventually("STAT-004", claims.admits_trouble(), within="status")


@requirements("STAT-004")
@needs("precompiled")
@topology("one-kernel")
def test_precompiled_for_two_systems_on_one_kernel(operator, expect):
    operator.install(auto_upgrade=False)
    operator.await_ready()

    operator.configure(precompiled=True)

    honest = provisional.ready_only_with_precompiled_drivers()
    expect.eventually("STAT-004", honest, within="status")


@requirements("STAT-005", "STAT-006")
@needs("feature-discovery")
def test_a_second_policy_and_a_change_that_is_not_rolled_out(faults, operator, expect):
    operator.install(manual_rollout=True)
    operator.await_ready()

    operator.configure(changed=["feature-discovery"])
    expect.eventually("STAT-005", claims.admits_trouble(), within="status")

    faults.copy_policy("second-policy")
    expect.eventually("STAT-006", provisional.is_not_in_force("second-policy"), within="status")

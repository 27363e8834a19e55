"""Each GPU node gets operands that suit it, whatever it and its neighbours are."""

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = needs("simulated-nodes")


def case(requirement, on, *rest):
    marks = [requirements(requirement), topology(on)]
    return pytest.param(requirement, *rest, marks=marks, id=on)


@pytest.mark.parametrize(
    ("requirement", "precompiled"),
    [
        case("NODE-001", "many-systems", False),
        case("NODE-001", "two-minors", False),
        case("NODE-001", "two-rocky-minors", False),
        case("NODE-002", "long-kernels", True),
    ],
)
@needs("driver-pools")
def test_a_driver_resource(operator, expect, requirement, precompiled):
    operator.install(driver_pools=True, precompiled=precompiled or None)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    operator.create_driver({})

    expect.eventually(requirement, claims.drivers_suit_their_nodes(precompiled))


@pytest.mark.parametrize(
    "requirement", [case("NODE-002", "long-kernels"), case("NODE-003", "small-pools")]
)
def test_the_policys_precompiled_drivers(operator, expect, requirement):
    operator.install(precompiled=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    expect.eventually(requirement, claims.drivers_suit_their_nodes(precompiled=True))


@pytest.mark.parametrize(
    "requirement", [case("NODE-004", "many-systems"), case("NODE-005", "nameless")]
)
def test_nodes_that_bring_their_driver(operator, expect, requirement):
    operator.install(disabled=["driver"])

    expect.eventually(requirement, claims.counts_are_right(), claims.says_ready(), within="startup")


@requirements("NODE-006")
@topology("one-rhel")
def test_repositories_on_a_system_unlike_the_operators(helm_release, expect):
    helm_release.supply(["repositories"])
    helm_release.install(repositories="repositories")
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    in_place = provisional.repositories_suit_their_nodes("repositories")
    expect.eventually("NODE-006", in_place, claims.drivers_suit_their_nodes())


@requirements("NODE-007")
@topology("vm-hosts")
def test_the_gpu_taint_on_every_kind_of_node(operator, expect):
    operator.install(vm_workloads=True, no_tolerations=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    expect.eventually("NODE-007", provisional.taints_keep_no_operand_away(), claims.says_ready())


@requirements("NODE-008")
@topology("pair")
def test_a_neighbour_is_not_ready(cluster, operator, expect):
    node = cluster.gpu_nodes()[0]
    node.power("off")

    operator.install()
    expect.eventually("NODE-008", claims.operands_are_running(), within="startup")

    node.power("on")
    expect.eventually("NODE-008", claims.counts_are_right(), claims.says_ready())


@requirements("NODE-009")
@topology("odd-kernel")
def test_a_kernel_whose_name_ends_in_a_plus(operator, expect):
    operator.install()

    expect.eventually("NODE-009", claims.counts_are_right(), within="startup")


ABOVE_THE_DRIVER = ("device-plugin", "feature-discovery", "metrics-exporter")


@pytest.mark.parametrize(
    "operands",
    [
        pytest.param(("driver", "toolkit"), marks=topology("two-preinstalled"), id="own-driver"),
        pytest.param(ABOVE_THE_DRIVER, marks=topology("three-gpus"), id="operators-driver"),
    ],
)
@requirements("NODE-010")
def test_each_node_opts_out_of_another_operand(cluster, operator, expect, operands):
    for node, operand in zip(cluster.gpu_nodes(), operands, strict=True):
        node.opt_out(operand)

    operator.install()

    expect.eventually("NODE-010", claims.counts_are_right(), within="startup")


@requirements("NODE-011")
@topology("preinstalled")
def test_a_host_whose_etc_is_read_only(operator, expect):
    operator.install(read_only_hosts=True, disabled=["driver"])
    expect.given(claims.operands_are_running(), within="startup")

    expect.now("NODE-011", provisional.etc_is_not_written())

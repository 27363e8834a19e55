"""How NVIDIA's own programs name and hand out GPUs."""

import pytest

from gpu_conformance.checks.claims import hardware
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.world import World
from gpu_conformance.suite import provisional
from gpu_conformance.vendors.nvidia import keys
from support_histories import Story, driver_set, policy, up

NVIDIA = vendor_named("nvidia")
H100 = "NVIDIA-H100-80GB-HBM3"
GPU = {"name": "NVIDIA H100 80GB HBM3", "memory_mib": 81559, "compute": [9, 0], "profiles": {}}
GPU |= {"mig_capable": True, "mig": True}


def probed(spec, labels, resources, **read):
    story = Story(policy(**spec), up("a", labels, resources=resources))
    story.note(notes.gpu_inventory("a"), {"gpus": [GPU | read]})
    claims = (hardware.labels_name_the_gpus("a"), hardware.resources_are_the_gpus("a"))
    return [problem for claim in claims for problem in story.problems(claim)]


def test_an_instance_with_media_engines_is_labelled_with_a_dot():
    labels = {"gpu.product": H100, "gpu.count": "1", "mig-1g.10gb.me.count": "1"}
    labels["mig-1g.10gb.me.product"] = f"{H100}-MIG-1g.10gb.me"
    mixed, instances = {"mig": {"strategy": "mixed"}}, [["1g.10gb+me", 9984]]

    assert probed(mixed, labels, {"mig-1g.10gb.me": 1}, instances=instances) == []


def test_a_stock_configuration_with_a_suffix_is_not_taken_for_the_users_own():
    labels = {"mig.config": "all-1g.10gb.me", "gpu.product": H100, "gpu.count": "1"}

    found = NVIDIA.labels.contradictions("mixed", up("a", labels, resources={"gpu": 1}))

    assert list(found) == ["it offers no MIG resource under all-1g.10gb.me"]


def test_where_the_policy_has_no_strategy_the_nodes_own_counts():
    labels = {"gpu.product": f"{H100}-MIG-1g.10gb", "gpu.count": "7", "mig.strategy": "single"}

    assert probed({}, labels, {"gpu": 7}, instances=[["1g.10gb", 9984]] * 7) == []


@pytest.mark.parametrize(("profile", "is_right"), [("1g.10gb", True), ("2g.20gb", False)])
def test_where_memory_is_hidden_only_the_slices_are_compared(profile, is_right):
    labels = {"gpu.product": f"{H100}-MIG-{profile}", "gpu.count": "7"}
    read = {"memory_mib": 0, "instances": [["1g", 9984]] * 7}

    assert (probed({"mig": {"strategy": "single"}}, labels, {"gpu": 7}, **read) == []) == is_right
    assert NVIDIA.probing.probe_env(sees_all=True)["NVIDIA_MIG_MONITOR_DEVICES"] == "all"


@pytest.mark.parametrize(("has_toolkit", "workloads"), [(True, None), (False, "gpu")])
def test_a_workload_needs_no_runtime_class_where_the_operator_runs_the_toolkit(
    has_toolkit, workloads
):
    config = policy(operator={"runtimeClass": "gpu"}, toolkit={"enabled": has_toolkit})

    classes = [NVIDIA.probing.runtime_class(config, sees_all) for sees_all in (True, False)]

    assert classes == ["gpu", workloads]


def test_under_nri_only_what_a_workload_sees_is_judged():
    config = policy(cdi={"nriPluginEnabled": True})
    story = Story(config, up("a"))
    story.note(notes.gpu_inventory("a"), {"skipped": NVIDIA.probing.why_unreadable(config)})
    seen = {"asked for": keys.GPU, "reading": {"gpus": [GPU | {"mig": False}]}}
    story.note(notes.gpu_allocation("a"), seen).wait(0.5)

    assert story.problems(provisional.pod_sees_what_it_asked_for("a")) == []
    assert "NRI" in story.judge("once", provisional.labels_name_the_gpus("a"), hold=0).no_subject


def test_a_policy_that_names_no_version_has_that_of_its_daemon_set():
    def version(image):
        drivers = driver_set(containers=[{"name": "driver", "image": image}])
        return NVIDIA.configs(World.of([policy(), drivers]))[0].version

    assert version("driver:580.1-rhcos4.18") == "580.1"
    assert version("driver@sha256:aa") != version("driver@sha256:bb")

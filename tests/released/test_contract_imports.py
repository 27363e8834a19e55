"""What the docs of 0.2.0 let a suite or a node agent import. A later release may add to it."""

import asyncio
import inspect
import typing

import pytest

from gpu_conformance.checks import claims
from gpu_conformance.kube import api, kinds
from gpu_conformance.node import changes, gpus
from gpu_conformance.node.container import Container
from gpu_conformance.suite import Requirement, UpgradePolicy
from gpu_conformance.suite import claims as in_suite
from support_released import assert_takes

# A claim's parameters in their order, each with an argument. An optional one ends in "=".
CLAIMS = {
    "advertises_its_partitioning": {"node": "a"},
    "all_nodes_upgraded": {"version": "580.1", "cordoned=": ["a"]},
    "bindings_find_their_accounts": {"rendering": "default"},
    "counts_are_right": {},
    "daemon_sets_kept": {"names": ["a"]},
    "daemon_sets_untouched": {"names": ["a"]},
    "driver_is_misscheduled": {},
    "driver_keeps_crashing": {},
    "gpu_nodes_are_noticed": {},
    "gpus_untouched": {"nodes": ["a"]},
    "installed_in": {"namespace": "a", "deployment": "b"},
    "no_upgrade_under_way": {},
    "nothing_in_default": {},
    "objects_name_their_namespace": {"rendering": "default"},
    "old_driver_kept": {"on_all_but": 1},
    "operand_is_gone": {"component": "metrics-exporter"},
    "operands_are_running": {},
    "partitioning_is": {"node": "a", "stage": "done"},
    "pools_match_selector": {"driver": "pools"},
    "product_is_absent": {"node": "a"},
    "product_is_healthy": {"node": "a"},
    "product_marks_trouble": {"node": "a"},
    "product_names_model": {"node": "a"},
    "ready_again_only_once": {"version": "580.1", "driver=": "pools"},
    "says_not_ready": {"driver=": "pools"},
    "says_ready": {"driver=": "pools"},
    "shows_trouble": {},
    "stays_cordoned": {"node": "a"},
    "was_held_with_mixed_drivers": {"version": "580.1"},
    "within_limit": {"limit": "25%"},
}
REQUESTS = {
    "find": "kind, name, namespace=",
    "get": "path",
    "list": "kind, namespace=",
    "create": "kind, obj",
    "replace": "kind, obj",
    "patch": "kind, obj, patch, part=, style=",
    "delete": "kind, obj",
    "request": "method, path, body=",
}
PATHS = {
    "NODE": "/api/v1/nodes/b",
    "NAMESPACE": "/api/v1/namespaces/b",
    "POD": "/api/v1/namespaces/a/pods/b",
    "CONFIG_MAP": "/api/v1/namespaces/a/configmaps/b",
    "SECRET": "/api/v1/namespaces/a/secrets/b",
    "SERVICE_ACCOUNT": "/api/v1/namespaces/a/serviceaccounts/b",
    "DAEMON_SET": "/apis/apps/v1/namespaces/a/daemonsets/b",
    "DEPLOYMENT": "/apis/apps/v1/namespaces/a/deployments/b",
    "LEASE": "/apis/coordination.k8s.io/v1/namespaces/a/leases/b",
    "CRD": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/b",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_claim_takes_its_arguments_by_position_and_by_name(name):
    make, given = getattr(claims, name), CLAIMS[name]
    by_name = {key.removesuffix("="): value for key, value in given.items()}
    required = {key: value for key, value in given.items() if not key.endswith("=")}

    assert getattr(in_suite, name) is make
    assert make(*given.values()) == make(**by_name)
    assert (make(**required) == make(**by_name)) == (required == given)


def test_the_suite_module_keeps_the_fields_of_a_requirement_and_of_an_upgrade_policy():
    fields = {"id": "SITE-001", "suite": "site", "level": "SHOULD", "claim": "A.", "ground": "B."}
    fields |= {"feature": "mig", "judges": ("mig-manager",)}
    own = Requirement(**fields)

    assert {name: getattr(own, name) for name in fields} == fields
    assert UpgradePolicy() == UpgradePolicy(1, "25%")
    assert UpgradePolicy(2, 3) == UpgradePolicy(max_parallel=2, max_unavailable=3)


def test_a_container_hands_out_the_same_things_from_the_same_modules():
    handed = typing.get_type_hints(Container)

    assert {"env", "host_files", "node", "pods", "ready"} <= handed.keys()
    assert handed["api"] is api.Api
    assert handed["gpus"] is gpus.Gpus
    assert handed["changes"] is changes.Changes


@pytest.mark.parametrize("name", REQUESTS)
def test_the_api_client_keeps_its_requests(name):
    method = getattr(api.Api, name)

    assert inspect.iscoroutinefunction(method)
    assert_takes(method, f"self, {REQUESTS[name]}")


def test_the_api_client_keeps_its_error_and_its_styles_of_patch():
    assert api.ApiError(404, "not found").status == 404
    assert api.MERGE == "application/merge-patch+json"
    assert api.STRATEGIC == "application/strategic-merge-patch+json"


def test_kinds_keep_their_paths_and_an_agent_can_name_its_own():
    own = kinds.Kind("acme.example/v1", "Rack", "racks", True)

    assert {name: getattr(kinds, name).path("a", "b") for name in PATHS} == PATHS
    assert own.path(namespace="a", name="b") == "/apis/acme.example/v1/namespaces/a/racks/b"
    assert (own.api_version, own.group, own.name) == ("acme.example/v1", "acme.example", "Rack")
    assert (own.plural, own.namespaced) == ("racks", True)


def test_gpus_keep_their_fields_and_calls():
    assert_takes(gpus.Gpu, "name, memory_mib, compute, profiles, instances=")
    assert_takes(gpus.MigInstance, "profile, memory_mib")
    assert_takes(gpus.Gpus.read, "self")
    assert_takes(gpus.Gpus.partition, "self, layouts")
    assert issubclass(gpus.GpuError, Exception)
    assert isinstance(None, typing.get_args(gpus.Layout)[-1])


def test_an_announced_change_wakes_those_who_iterate_and_those_who_wait():
    async def wait_for_a_change():
        node, seen = changes.Changes(), []
        iterating = aiter(node)
        await anext(iterating)
        waiting = asyncio.gather(anext(iterating), node.until(lambda: seen))
        await asyncio.sleep(0)
        assert not waiting.done()
        seen.append("a change")
        node.announce()
        await asyncio.wait_for(waiting, 60)

    asyncio.run(wait_for_a_change())

"""Moving others' pods off a node, within their budgets, before it is rebooted or repartitioned."""

import asyncio
import time

from gpu_conformance.cluster.existing import waiting
from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.kube import objects
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import Obj, dig, name_of, namespace_of, uid_of
from gpu_conformance.node.probe import RUN_NAMESPACE

# A budget opens again once an evicted pod's successor is ready.
_BUDGET_SECONDS, _PAUSE_SECONDS = 120, 2
_REFUSED_BY_BUDGET = (429, 500)


async def workloads_on(api: Api, node: str, vendor: Vendor, only_with_gpus: bool) -> list[Obj]:
    """Those that a drain would evict."""
    return [
        pod
        for pod in await api.list(POD, fieldSelector=f"spec.nodeName={node}")
        if objects.controller_of(pod).get("kind") not in (DAEMON_SET.name, NODE.name)
        if not objects.is_finished(pod) and not vendor.operand(pod)
        if namespace_of(pod) != RUN_NAMESPACE and MADE_BY_SCENARIO not in objects.labels_of(pod)
        if has_gpus(pod, vendor) or not only_with_gpus
    ]


def has_gpus(pod: Obj, vendor: Vendor) -> bool:
    limits = (dig(each, "resources", "limits", default={}) for each in objects.containers_of(pod))
    return any(vendor.labels.is_gpu_resource(name) for each in limits for name in each)


async def check_evictable(api: Api, pods: list[Obj]) -> None:
    """So that no pod goes for the sake of a scenario that cannot be played."""
    for pod in pods:
        if why := await _refusal(api, pod, dry_run=True):
            raise _lack(pod, why)


async def evict(api: Api, pods: list[Obj]) -> None:
    for pod in pods:
        give_up = time.monotonic() + _BUDGET_SECONDS
        while why := await _refusal(api, pod, dry_run=False):
            if time.monotonic() > give_up:
                raise _lack(pod, why)
            await asyncio.sleep(_PAUSE_SECONDS)

    async def are_gone() -> bool:
        paths = ((POD.path(*objects.key_of(pod)), uid_of(pod)) for pod in pods)
        return not any([await waiting.find(api, *each) for each in paths])

    await waiting.until(are_gone, "the evicted pods to end")


async def _refusal(api: Api, pod: Obj, dry_run: bool) -> str | None:
    options = {"preconditions": {"uid": uid_of(pod)}, "dryRun": ["All"] * dry_run}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": options}
    eviction["metadata"] = {"name": name_of(pod), "namespace": namespace_of(pod)}
    try:
        await api.request("POST", POD.path(*objects.key_of(pod)) + "/eviction", eviction)
    except ApiError as error:
        if error.status in _REFUSED_BY_BUDGET:
            return str(error).partition(f": {error.status} ")[2]
        if error.status not in (404, 409):
            raise
    return None


def _lack(pod: Obj, why: str) -> Unavailable:
    return Unavailable(
        f"needs {namespace_of(pod)}/{name_of(pod)} off {objects.node_of(pod)}: {why}"
    )

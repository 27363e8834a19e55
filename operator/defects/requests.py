"""Defects in how the operator treats the API server, and what is not its own."""

import asyncio
from contextlib import suppress
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, SECRET, Kind
from gpu_conformance.kube.objects import Obj, is_cordoned, labels_of, name_of
from reference_operator import (
    clean_up,
    daemon_sets,
    manifests,
    names,
    node_labels,
    operands,
    reconcile,
    upgrade,
)
from reference_operator.plan import Plan
from reference_operator.view import View

_EVENT = Kind("v1", "Event", "events", True)
_RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)
_RESYNC_SECONDS = 0.3


def asks_for_secrets() -> None:
    @around(upgrade, "finish")
    async def _(original: Any, view: View, node: Obj) -> None:
        with suppress(ApiError):
            await view.api.list(SECRET, view.namespace)
        await original(view, node)


def crashes_after_upgrades() -> None:
    @around(upgrade, "finish")
    async def _(original: Any, view: View, node: Obj) -> None:
        await original(view, node)
        raise RuntimeError(f"{name_of(node)} is done")


def events_forbidden() -> None:
    @around(upgrade, "finish")
    async def _(original: Any, view: View, node: Obj) -> None:
        with suppress(ApiError):
            await view.api.create(_EVENT, {"metadata": {"name": "done", "namespace": "default"}})
        await original(view, node)


def rewrites_on_a_timer() -> None:
    timers: list[asyncio.Task[None]] = []

    async def resync(view: View) -> None:
        while True:
            await asyncio.sleep(_RESYNC_SECONDS)
            for policy in view.policies:
                await view.patch(view.policies, policy, {}, "status")

    @around(reconcile, "reconcile")
    def _(original: Any, view: View) -> Any:
        timers.extend(() if timers else [asyncio.create_task(resync(view))])
        return original(view)


def any_label_rewrites() -> None:
    seen: set[str] = set()

    @around(daemon_sets, "apply")
    async def _(original: Any, view: View, plan: Plan) -> None:
        keys = {key for node in view.nodes for key in labels_of(node)}
        if keys - seen:
            view.generations.clear()
        seen.update(keys)
        await original(view, plan)


def joining_node_rewrites_all() -> None:
    seen: set[str] = set()

    @around(node_labels, "label_nodes")
    async def _(original: Any, view: View, policy: Obj) -> None:
        for node in view.nodes if set(map(name_of, view.nodes)) - seen else ():
            seen.add(name_of(node))
            await view.api.patch(NODE, node, {})
        await original(view, policy)


def prunes_by_label() -> None:
    @around(daemon_sets, "prune")
    async def _(original: Any, view: View, plan: Plan) -> None:
        off = [
            each.daemon_set for each in operands.ALL if not operands.is_enabled(each, plan.policy)
        ]
        for each in view.daemon_sets:
            if labels_of(each).get("app") in off:
                await view.api.delete(DAEMON_SET, each)
        await original(view, plan)


def adopts_runtime_class() -> None:
    @around(daemon_sets, "create")
    async def _(original: Any, view: View, wanted: Obj) -> None:
        owners = [manifests.owner_reference(policy) for policy in view.policies]
        with suppress(ApiError):
            reference = {"metadata": {"name": "nvidia"}}
            await view.api.patch(
                _RUNTIME_CLASS, reference, {"metadata": {"ownerReferences": owners}}
            )
        await original(view, wanted)


def cordons_noted_only_at_first() -> None:
    by_generation: dict[int, set[str]] = {}

    @around(node_labels, "label_nodes")
    def _(original: Any, view: View, policy: Obj) -> Any:
        cordoned = set(map(name_of, filter(is_cordoned, view.nodes)))
        by_generation.setdefault(policy["metadata"]["generation"], cordoned)
        return original(view, policy)

    @around(upgrade, "stays_cordoned")
    def _(original: Any, node: Obj) -> bool:
        return any(name_of(node) in cordoned for cordoned in by_generation.values())


def clean_up_takes_the_prefix() -> None:
    @around(clean_up, "unmarked")
    def _(original: Any, node: Obj) -> Any:
        patch = original(node)
        patch["metadata"]["labels"] = {
            k: None for k in labels_of(node) if k.startswith(names.PREFIX)
        }
        return patch


def removes_shared_crd() -> None:
    @around(clean_up, "crds_to_remove")
    def _(original: Any, with_crds: bool) -> list[str]:
        return [*original(with_crds), "nodefeaturerules.nfd.k8s-sigs.io"]

"""Defects by which the operator never comes to the declared state, or never rests there."""

from collections.abc import Iterator
from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.objects import Obj, controller_of, dig, name_of, uid_of
from gpu_conformance.kube.placement import exclusion
from reference_operator import (
    daemon_sets,
    monitoring,
    names,
    operands,
    plan,
    pools,
    reconcile,
    status,
)
from reference_operator.plan import Plan
from reference_operator.pools import Pool
from reference_operator.view import View


def conflict_sticks() -> None:
    ever: dict[str, str] = {}

    @around(pools, "conflicts")
    def _(original: Any, *arguments: Any) -> dict[str, str]:
        ever.update(original(*arguments))
        return ever


def pools_follow_only_the_spec() -> None:
    known: dict[tuple[str, int], list[Pool]] = {}

    @around(pools, "pools_of")
    def _(original: Any, driver: Obj, nodes: list[Obj]) -> list[Pool]:
        version = (uid_of(driver), driver["metadata"]["generation"])
        return known.setdefault(version, original(driver, nodes))


def resource_known_by_name() -> None:
    first: dict[str, str] = {}

    @around(pools, "pools_of")
    def _(original: Any, driver: Obj, nodes: list[Obj]) -> Any:
        is_first = first.setdefault(name_of(driver), uid_of(driver)) == uid_of(driver)
        return original(driver, nodes) if is_first else []


def podless_kernel_pruned() -> None:
    def is_podless(view: View, daemon_set: Obj) -> bool:
        pod = daemon_set["spec"]["template"]["spec"]
        return names.KERNEL in pod["nodeSelector"] and all(exclusion(pod, n) for n in view.nodes)

    @around(daemon_sets, "is_stale")
    def _(original: Any, view: View, made: Plan, present: Obj) -> bool:
        return bool(original(view, made, present)) or is_podless(view, present)

    @around(status, "troubles")
    def _(original: Any, view: View, wanted: list[Obj], nodes: list[Obj]) -> Iterator[str]:
        yield from (f"{name_of(each)} has no pod" for each in wanted if is_podless(view, each))
        yield from original(view, wanted, nodes)


def waits_for_monitoring_crd() -> None:
    lacks: list[str] = []
    around(monitoring, "on_missing_crd")(lambda original: lacks.append("no ServiceMonitor CRD"))
    around(status, "troubles")(lambda original, *rest: iter([*lacks, *original(*rest)]))


def first_policy_for_ever() -> None:
    seen: dict[str, str] = {}

    @around(reconcile, "active_policy")
    def _(original: Any, view: View) -> Any:
        policy = original(view)
        return (
            policy
            if policy and seen.setdefault("first", uid_of(policy)) == uid_of(policy)
            else None
        )


def deleted_exporter_stays_gone() -> None:
    owners: set[str] = set()

    @around(daemon_sets, "create")
    async def _(original: Any, view: View, wanted: Obj) -> None:
        if name_of(wanted) != operands.EXPORTER.daemon_set:
            await original(view, wanted)
        elif controller_of(wanted)["uid"] not in owners:
            await original(view, wanted)
            owners.add(controller_of(wanted)["uid"])


def edits_stay() -> None:
    always(daemon_sets, "drifted", False)


def fragile_blocks() -> None:
    @around(plan, "make_plan")
    def _(original: Any, view: View, policy: Obj) -> Any:
        if (
            upgrades := dig(policy, "spec", "driver", "upgradePolicy")
        ) and "podDeletion" not in upgrades:
            raise KeyError("podDeletion")
        return original(view, policy)

    @around(reconcile, "reconcile")
    async def _(original: Any, view: View) -> None:
        if all("mig" in policy["spec"] for policy in view.policies):
            await original(view)

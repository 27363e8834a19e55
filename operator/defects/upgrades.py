"""Defects in rolling the driver, and in what the status says meanwhile."""

from collections.abc import Callable, Iterator
from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.objects import Obj, condition, has_labels, name_of, restarts_of
from reference_operator import names, node_labels, rollout, status, upgrade
from reference_operator.plan import Plan
from reference_operator.rollout import Placement
from reference_operator.view import View

_NO_LIMIT = 1_000_000


def _content_with(is_enough: Callable[[Obj, Obj], bool]) -> None:
    """The status takes such a running driver pod for done, and does not look at the nodes."""

    @around(rollout, "trouble")
    def _(original: Any, placement: Placement) -> Any:
        running = (pod for pod in placement.pods if condition(pod, "Ready") == "True")
        is_content = any(is_enough(pod, placement.wanted) for pod in running)
        is_excused = rollout.is_driver(placement.wanted) and not placement.excluded and is_content
        return None if is_excused else original(placement)

    @around(status, "troubles")
    def _(original: Any, view: View, daemon_sets: list[Obj], nodes: list[Obj]) -> Any:
        return original(view, daemon_sets, [])


def readiness_flap() -> None:
    _content_with(
        lambda pod, wanted: not has_labels(pod, wanted["spec"]["template"]["metadata"]["labels"])
    )


def old_pods_count_as_ready() -> None:
    _content_with(lambda pod, wanted: True)


def ignores_max_parallel() -> None:
    always(upgrade, "most_parallel", _NO_LIMIT)


def ignores_max_unavailable() -> None:
    always(upgrade, "most_unavailable", _NO_LIMIT)


def uncordons_everything() -> None:
    always(upgrade, "stays_cordoned", False)


def last_node_stays_cordoned() -> None:
    @around(upgrade, "finish")
    def _(original: Any, view: View, node: Obj) -> Any:
        if name_of(node) == max(map(name_of, filter(node_labels.has_gpu, view.nodes))):
            annotations = {"annotations": {names.WAS_CORDONED: "true"}}
            node = node | {"metadata": node["metadata"] | annotations}
        return original(view, node)


def _has_crashed(driver: Placement) -> bool:
    return any(restarts_of(p) and rollout.is_current(p, driver.wanted) for p in driver.pods)


def skips_stuck_driver() -> None:
    around(upgrade, "is_done")(lambda original, driver: original(driver) or _has_crashed(driver))
    around(upgrade, "is_down")(
        lambda original, driver: original(driver) and not _has_crashed(driver)
    )


def ready_despite_stuck_driver() -> None:
    @around(status, "troubles")
    def _(original: Any, view: View, *rest: Any) -> Iterator[str]:
        has_crashed = any(rollout.is_driver(pod) and restarts_of(pod) for pod in view.pods)
        if not (has_crashed and any(map(upgrade.is_busy, view.nodes))):
            yield from original(view, *rest)


def ready_on_restart() -> None:
    first = iter([status.Status("ready", "Reconciled")])

    @around(status, "of_policy")
    def _(original: Any, view: View, plan: Plan) -> Any:
        has_status = "status" in plan.policy
        hasty = next(first, None)
        return hasty if hasty and has_status else original(view, plan)

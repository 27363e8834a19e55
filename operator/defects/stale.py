"""Defects in clearing DaemonSets away."""

from collections.abc import Callable
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import Obj, controller_of, has_labels, name_of, uid_of
from reference_operator import daemon_sets, manifests, names, rollout
from reference_operator.plan import Plan
from reference_operator.pools import Pool
from reference_operator.view import View


def _spare(is_spared: Callable[[View, Obj], bool]) -> None:
    @around(daemon_sets, "is_stale")
    def _(original: Any, view: View, plan: Plan, present: Obj) -> bool:
        return original(view, plan, present) and not is_spared(view, present)


def _is_pool(daemon_set: Obj) -> bool:
    return controller_of(daemon_set).get("kind") == names.DRIVER.name


def _selector(daemon_set: Obj) -> Obj:
    return dict(daemon_set["spec"]["template"]["spec"]["nodeSelector"])


def _matches_a_node(view: View, daemon_set: Obj) -> bool:
    return any(has_labels(node, _selector(daemon_set)) for node in view.nodes)


def stale_daemonset() -> None:
    _spare(lambda view, present: _is_pool(present) and _matches_a_node(view, present))


def empty_pool_stays() -> None:
    _spare(lambda view, present: _is_pool(present) and not _matches_a_node(view, present))


def disabled_operand_stays() -> None:
    _spare(lambda view, present: not rollout.is_driver(present))


def forgets_pools_on_restart() -> None:
    made: set[str] = set()
    _spare(lambda view, present: _is_pool(present) and name_of(present) not in made)

    @around(daemon_sets, "create")
    def _(original: Any, view: View, wanted: Obj) -> Any:
        made.add(name_of(wanted))
        return original(view, wanted)


def pools_outlive_their_resource() -> None:
    _spare(
        lambda view, present: (
            _is_pool(present) and controller_of(present)["uid"] not in map(uid_of, view.drivers)
        )
    )

    @around(manifests, "for_pool")
    def _(original: Any, driver: Obj, pool: Pool, policy: Obj, namespace: str) -> Any:
        wanted = original(driver, pool, policy, namespace)
        second = {key: policy[key] for key in ("apiVersion", "kind")}
        second |= {"name": name_of(policy), "uid": uid_of(policy)}
        wanted["metadata"]["ownerReferences"].append(second)
        return wanted


def pool_recreated() -> None:
    @around(manifests, "pool_name")
    def _(original: Any, driver: Obj, pool: Pool) -> str:
        return f"{original(driver, pool)}-{manifests.digest(driver['spec'].get('nodeSelector'))}"


def pool_never_returns() -> None:
    made: set[str] = set()

    @around(daemon_sets, "create")
    async def _(original: Any, view: View, wanted: Obj) -> None:
        if not (_is_pool(wanted) and name_of(wanted) in made):
            await original(view, wanted)
        made.add(name_of(wanted))


def prunes_neighbours() -> None:
    def os_of(daemon_set: Obj) -> object:
        return _selector(daemon_set).get(names.OS_VERSION)

    @around(daemon_sets, "prune")
    async def _(original: Any, view: View, plan: Plan) -> None:
        pools = list(filter(_is_pool, view.daemon_sets))
        going = [os_of(each) for each in pools if daemon_sets.is_stale(view, plan, each)]
        for each in pools:
            if os_of(each) in going:
                await view.api.delete(DAEMON_SET, each)
        await original(view, plan)


def prunes_strangers() -> None:
    @around(daemon_sets, "is_ours")
    def _(original: Any, daemon_set: Obj) -> bool:
        return bool(original(daemon_set)) or rollout.is_driver(daemon_set)

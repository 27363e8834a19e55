"""Claims about DaemonSets that should go, and ones that should stay."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state
from gpu_conformance.checks.claims.placement import placement_problems
from gpu_conformance.checks.describe import daemon_set_counts
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.kinds import DAEMON_SET, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    is_deleting,
    name_of,
    namespace_of,
    node_of,
    uid_of,
)


@about_state
def pools_match_selector(state: State, driver: str) -> Iterator[Problem]:
    """The driver resource has a DaemonSet and pods for each pool it selects, and no others."""
    kind = state.dialect.driver_kind
    resource = state.world.get(kind, driver) or state.before.get(kind, driver)
    if resource is None:
        raise NotArisen(f"there never was a driver resource {driver}")
    pools = [wanted for wanted in state.wanted if wanted.owner == uid_of(resource)]
    needed = {uid_of(each) for wanted in pools for each in operands.serving(state, wanted)}
    # One that has lost its owner reference since is still that resource's.
    owned = {
        uid_of(each)
        for each in (*state.before.all(DAEMON_SET), *state.world.all(DAEMON_SET))
        if controller_of(each).get("uid") == uid_of(resource)
    }
    stale = [d for d in operands.daemon_sets_of(state, DRIVER) if uid_of(d) in owned - needed]
    for daemon_set in stale:
        pool = state.dialect.pool_of(daemon_set)
        yield _left_behind(state, daemon_set, f"{driver} selects no {pool} node")
    yield from _stray_pods(state, owned - needed - set(map(uid_of, stale)))
    for wanted in pools:
        if len(serving := operands.serving(state, wanted)) > 1:
            yield Problem(f"{wanted} has {len(serving)} DaemonSets", serving)
        yield from placement_problems(state, wanted)


@about_state
def operand_is_gone(state: State, component: str) -> Iterator[Problem]:
    """An operand that had a DaemonSet as the span began has none now, and no pod."""
    earlier = operands.daemon_sets_of(state.at_start, component)
    if not earlier:
        raise NotArisen(f"there was no {component} to begin with")
    present = operands.daemon_sets_of(state, component)
    for daemon_set in present:
        yield _left_behind(state, daemon_set, f"{component} is disabled")
    yield from _stray_pods(state, set(map(uid_of, earlier)) - set(map(uid_of, present)))


@about_state
def daemon_sets_kept(state: State, names: list[str]) -> Iterator[Problem]:
    """These DaemonSets are still the same objects as when the span began."""
    for earlier, present in _then_and_now(state, names):
        if present is None or uid_of(present) != uid_of(earlier) or is_deleting(present):
            yield Problem(f"DaemonSet {name_of(earlier)} (UID {uid_of(earlier)}) was deleted")


@about_state
def daemon_sets_untouched(state: State, names: list[str]) -> Iterator[Problem]:
    """These DaemonSets also have the spec, the owner and the pods that they had."""
    for earlier, present in _then_and_now(state, names):
        name = name_of(earlier)
        if present is None or uid_of(present) != uid_of(earlier) or is_deleting(present):
            yield Problem(f"DaemonSet {name} was deleted")
        elif (present["spec"], controller_of(present)) != (earlier["spec"], controller_of(earlier)):
            yield Problem(f"DaemonSet {name} was rewritten", [present])
        else:
            own = (
                p for p in state.before.all(POD) if controller_of(p).get("uid") == uid_of(earlier)
            )
            yield from lost_pods(state, list(own))


def lost_pods(state: State, earlier: list[Obj]) -> Iterator[Problem]:
    for pod in earlier:
        present = state.world.get(POD, name_of(pod), namespace_of(pod))
        if not is_deleting(pod) and (present is None or is_deleting(present)):
            text = f"pod {name_of(pod)} on {node_of(pod)} was deleted"
            yield Problem(text, [present] if present else [])


def _then_and_now(state: State, names: list[str]) -> Iterator[tuple[Obj, Obj | None]]:
    earlier = [each for each in state.before.all(DAEMON_SET) if name_of(each) in names]
    if not earlier or set(map(name_of, earlier)) != set(names):
        raise NotArisen(f"the DaemonSets to keep ({', '.join(names)}) were not there to begin with")
    for each in earlier:
        yield each, state.world.get(DAEMON_SET, name_of(each), namespace_of(each))


def _left_behind(state: State, daemon_set: Obj, although: str) -> Problem:
    nodes = sorted(operands.pods_owned_by(state, [daemon_set]))
    pods = f"pods on {', '.join(nodes)}" if nodes else "no pods"
    return Problem(
        f"DaemonSet {name_of(daemon_set)} is still there "
        f"({daemon_set_counts(daemon_set)}; {pods}), although {although}",
        [daemon_set],
    )


def _stray_pods(state: State, gone_owners: set[str]) -> Iterator[Problem]:
    """Also pods that were orphaned, and so have no owner now."""

    def is_theirs(pod: Obj) -> bool:
        return controller_of(pod).get("uid") in gone_owners

    earlier = state.before.summary(
        "were theirs",
        lambda node: [uid_of(pod) for pod in state.before.pods_on(node) if is_theirs(pod)],
        gone_owners,
        lambda found: {uid for uids in found.values() for uid in uids},
    )

    def stray_on(node: str) -> list[Obj] | None:
        pods = state.world.pods_on(node)
        return [pod for pod in pods if is_theirs(pod) or uid_of(pod) in earlier] or None

    stray = state.world.findings("stray", stray_on, given=(gone_owners, earlier))
    for node, pods in sorted(stray.items()):
        for pod in sorted(pods, key=name_of):
            yield Problem(f"pod {name_of(pod)} on {node} has outlived its DaemonSet", [pod])

"""Claims about every upgrade that a history shows, whoever asked for it and with no hold point.

Each kind's events come in order, but a pod's may overtake a policy's. So a moment of one kind is
set against a moment of another only with TOLERANCE seconds to spare.
"""

from collections.abc import Iterator

from gpu_conformance.checks.claim import Problem, Span, checker
from gpu_conformance.checks.claims.status import is_said_ready
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.checks.describe import status_course
from gpu_conformance.checks.operator_pods import running_since
from gpu_conformance.checks.upgrades import FEWEST_NODES, Upgrade, upgrades_in

TOLERANCE = 2.0
_SORTS = {
    "version": "of the policy's driver version alone",
    "version and labels": "of the policy's driver version and pod labels together",
    "driver resource": "of a driver resource",
}


@checker("watched_ready_only_once")
def upgrades_turn_ready_once(
    span: Span, sort: str, lag: float, deadline: float
) -> Iterator[Problem]:
    """In each upgrade of this sort the status turns not ready, and stays so until the end.

    It may take `deadline` seconds to turn, since nothing shows how busy the operator is. It must
    turn at all in an upgrade that lasts longer than `lag`.
    """
    upgrades = [each for each in upgrades_in(span) if _sort_of(each) == sort]
    for each in upgrades:
        yield from _untruths(span, each, lag, deadline)
    whole = [u for u in _finished(upgrades) if u.earlier.ready and len(u.turns) >= 2]
    what = f"an upgrade {_SORTS[sort]}, from ready to ready, on {FEWEST_NODES}+ nodes"
    span.examine([each for each in whole if len(each.nodes) >= FEWEST_NODES], what)


@checker("watched_within_limit")
def upgrades_keep_their_limit(span: Span, limit: str) -> Iterator[Problem]:
    """`limit` is `parallel` or `unavailable`, and its value is the config's."""
    clock = HealthyClock(span.entries)
    upgrades = [each for each in upgrades_in(span) if each.limits[limit] < len(each.nodes)]
    for each in upgrades:
        yield from _excess(each, limit, clock)
    span.examine(_finished(upgrades), "a whole automatic upgrade of more nodes than the limit")


@checker("watched_nodes_are_released")
def upgrades_release_their_nodes(span: Span) -> Iterator[Problem]:
    ended = [
        u for u in _finished(upgrades_in(span)) if not any(n.upgrade for n in u.nodes.values())
    ]
    for each in span.examine(ended, "an upgrade that was watched to its end"):
        for node in (each.nodes[name] for name in sorted(each.fenced_by_operator)):
            yield Problem(f"{node.name} is still {node.fenced_by} after its upgrade", [node.obj])


@checker("watched_cordons_are_kept")
def upgrades_keep_others_cordons(span: Span) -> Iterator[Problem]:
    upgrades = [each for each in upgrades_in(span) if each.fenced_before]
    for node in (node for each in upgrades for node in each.wrongly_released):
        text = f"{node.name} was cordoned before the upgrade, and has been uncordoned"
        yield Problem(text, [node.obj])
    span.examine(_finished(upgrades), "a whole upgrade of a node that was cordoned beforehand")


def _untruths(span: Span, upgrade: Upgrade, lag: float, deadline: float) -> Iterator[Problem]:
    clock, turns, config = HealthyClock(span.entries), upgrade.turns, upgrade.config
    end = upgrade.last_seen if upgrade.done is None else upgrade.done
    noticed = min(turns[0][0], end) if turns else end
    allowed = lag if upgrade.done is not None and not turns else deadline
    since = max(upgrade.began, running_since(span, noticed))
    if is_said_ready(upgrade.earlier) and clock.between(since, noticed) > allowed + TOLERANCE:
        text = f"{config} stayed ready for {noticed - since:.1f} s"
        yield Problem(f"{text} of the upgrade to {config.version}", [config.obj])
    early = [
        t
        for index, (t, then) in enumerate(turns)
        # A first `ready` just after the change may still be about the spec before it.
        if then.ready and (index or t > upgrade.began + lag)
        if clock.between(t, end) > TOLERANCE
        or any(later <= end + TOLERANCE for later, _ in turns[index + 1 :][:1])
    ]
    if early:
        seen = [then for t, then in turns if t <= end + 2 * TOLERANCE]
        course = status_course([each.ready for each in (upgrade.earlier, *seen)])
        text = f"{config} went {course} in the upgrade to {config.version}"
        yield Problem(
            f"{text}: ready at {early[0]:.2f} s came before its end", [c.obj for c in seen]
        )


def _excess(upgrade: Upgrade, limit: str, clock: HealthyClock) -> Iterator[Problem]:
    most, since = upgrade.limits[limit], None
    ends = [*(sample.t for sample in upgrade.samples[1:]), upgrade.done or upgrade.last_seen]
    for sample, until in zip(upgrade.samples, ends, strict=True):
        if len(sample.down) <= most:
            since = None
            continue
        since = sample.t if since is None else since
        if len(sample.fenced) > most or clock.between(since, until) > TOLERANCE:
            nodes = ", ".join(sorted(sample.down))
            yield Problem(f"at {sample.t:.2f} s: {nodes} are down, but the limit is {most:g}")
            return


def _finished(upgrades: list[Upgrade]) -> list[Upgrade]:
    return [each for each in upgrades if each.done is not None]


def _sort_of(upgrade: Upgrade) -> str:
    if upgrade.config.role == "driver":
        return "driver resource"
    is_alone = upgrade.config.pod_labels == upgrade.earlier.pod_labels
    return "version" if is_alone else "version and labels"

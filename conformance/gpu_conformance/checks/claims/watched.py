"""Claims about upgrades and repartitions that the harness saw, and could not hold still.

Each kind's events come in order, but a pod's may overtake a policy's. So a moment of one kind is
set against a moment of another only with TOLERANCE seconds to spare.
"""

from collections.abc import Iterator

from gpu_conformance.checks.claim import Problem, Span, about_span
from gpu_conformance.checks.claims.status import title
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.checks.operator_pods import OPERATOR_NAME, is_operators
from gpu_conformance.checks.unrest import Inapplicable
from gpu_conformance.checks.upgrades import Upgrade, upgrades_in
from gpu_conformance.dialects.live import live
from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.kube.objects import Obj, is_ready, labels_of, name_of, uid_of

TOLERANCE = 2.0
# With fewer, no node is upgraded between two others.
_FEWEST_NODES = 3
_SORTS = {
    "version": "of the policy's driver version alone",
    "version and labels": "of the policy's driver version and pod labels together",
    "driver resource": "of a driver resource",
}


@about_span
def watched_ready_only_once(
    span: Span, sort: str, lag: float, deadline: float
) -> Iterator[Problem]:
    """In each upgrade of this sort the status turns not ready, and stays so until the end.

    It may take `deadline` seconds to turn, since nothing shows how busy the operator is. It must
    turn at all in an upgrade that lasts longer than `lag`.
    """
    upgrades = [each for each in upgrades_in(span) if _sort_of(span, each) == sort]
    problems = [problem for each in upgrades for problem in _untruths(span, each, lag, deadline)]
    yield from problems
    if not problems and not any(
        each.was_ready and len(each.turns) >= 2 and len(each.nodes) >= _FEWEST_NODES
        for each in _finished(upgrades)
    ):
        raise Inapplicable(
            f"needs an upgrade {_SORTS[sort]}, from ready to ready, on {_FEWEST_NODES}+ nodes"
        )


@about_span
def watched_within_limit(span: Span, limit: str) -> Iterator[Problem]:
    """`limit` is `parallel` or `unavailable`."""
    clock = HealthyClock(span.entries)
    upgrades = [each for each in upgrades_in(span) if each.limits[limit] < len(each.nodes)]
    problems = [problem for each in upgrades for problem in _excess(each, limit, clock)]
    yield from problems
    if not problems and not _finished(upgrades):
        raise Inapplicable("needs a whole automatic upgrade of more nodes than the limit")


@about_span
def watched_nodes_are_released(span: Span) -> Iterator[Problem]:
    upgrades = [
        each
        for each in _finished(upgrades_in(span))
        if not any(map(span.dialect.upgrade_state, each.latest.values()))
    ]
    if not upgrades:
        raise Inapplicable("needs an upgrade that was watched to its end")
    for each in upgrades:
        for name in sorted(each.cordoned_by_operator):
            yield Problem(f"{name} is still cordoned after its upgrade", [each.latest[name]])


@about_span
def watched_cordons_are_kept(span: Span) -> Iterator[Problem]:
    upgrades = [each for each in upgrades_in(span) if each.cordoned_before]
    wronged = [node for each in upgrades for node in each.wrongly_uncordoned]
    for node in wronged:
        text = f"{name_of(node)} was cordoned before the upgrade, and has been uncordoned"
        yield Problem(text, [node])
    if not wronged and not _finished(upgrades):
        raise Inapplicable("needs a whole upgrade of a node that was cordoned beforehand")


@about_span
def watched_product_stays(span: Span) -> Iterator[Problem]:
    """From the request for another partitioning until its outcome, the label names the model."""
    dialect, vendor, nodes = span.dialect, live(span.dialect), span.before.nodes()
    models: dict[str, str] = {}
    problems: dict[str, Problem] = {}
    has_ended = False
    for entry in span.entries:
        if entry.type != "object" or entry.data["object"]["kind"] != NODE.name:
            continue
        node: Obj = entry.data["object"]
        name, labels = name_of(node), labels_of(node)
        earlier, nodes[name] = nodes.get(name, node), node
        old, stage = labels_of(earlier), dialect.partitioning_state(node)
        is_asked = labels.get(dialect.partitioning_label) != old.get(dialect.partitioning_label)
        if (is_asked or stage == "pending") and dialect.product_label in old:
            models.setdefault(name, vendor.model_in(old[dialect.product_label]))
        if name not in models or dialect.upgrade_state(node):
            continue
        product = labels.get(dialect.product_label, "")
        if not f"{product}-".startswith(f"{models[name]}-"):
            change = f"has {product} as" if product else "has lost"
            text = f"at {entry.t:.2f} s: {name} {change} {dialect.product_label}"
            problems.setdefault(name, Problem(f"{text} (partitioning {stage})", [node]))
        if stage != "pending" and stage != dialect.partitioning_state(earlier):
            has_ended |= dialect.partitioning_state(earlier) == "pending"
            del models[name]
    yield from problems.values()
    if not problems and not has_ended:
        raise Inapplicable("needs a repartition that was watched to its end")


def _untruths(span: Span, upgrade: Upgrade, lag: float, deadline: float) -> Iterator[Problem]:
    clock, turns = HealthyClock(span.entries), upgrade.turns
    end = upgrade.last_seen if upgrade.done is None else upgrade.done
    noticed = min(turns[0][0], end) if turns else end
    allowed = lag if upgrade.done is not None and not turns else deadline
    since = max(upgrade.began, _running_since(span, noticed))
    if upgrade.was_ready and clock.between(since, noticed) > allowed + TOLERANCE:
        text = f"{title(upgrade.resource)} stayed ready for {noticed - since:.1f} s"
        yield Problem(f"{text} of the upgrade to {upgrade.version}", [upgrade.resource])
    early = [
        (t, resource)
        for index, (t, resource) in enumerate(turns)
        # A first `ready` just after the change may still be about the spec before it.
        if span.dialect.says_ready(resource) and (index or t > upgrade.began + lag)
        if clock.between(t, end) > TOLERANCE
        or any(later <= end + TOLERANCE for later, _ in turns[index + 1 :][:1])
    ]
    if early:
        seen = [resource for t, resource in turns if t <= end + 2 * TOLERANCE]
        stages = [upgrade.was_ready, *map(span.dialect.says_ready, seen)]
        course = ", ".join("ready" if each else "notReady" for each in stages)
        text = f"{title(upgrade.resource)} went {course} in the upgrade to {upgrade.version}"
        yield Problem(f"{text}: ready at {early[0][0]:.2f} s came before its end", seen)


def _running_since(span: Span, until: float) -> float:
    """Since when the operator has had a pod: with none, it cannot follow a change.

    Only a run that found its operator notes the name, and release 0.2.0 did not.
    """
    name, since = span.before.notes.get(OPERATOR_NAME), 0.0
    if name is None:
        return since
    ready = {uid_of(p) for p in span.before.all(POD) if is_operators(p, name) and is_ready(p)}
    for entry in span.entries:
        pod = entry.data["object"] if entry.type == "object" and entry.t <= until else None
        if pod and pod["kind"] == POD.name and is_operators(pod, name):
            if is_ready(pod) and not entry.data["gone"]:
                since = since if ready else entry.t
                ready.add(uid_of(pod))
            else:
                ready.discard(uid_of(pod))
    return since if ready else until


def _excess(upgrade: Upgrade, limit: str, clock: HealthyClock) -> Iterator[Problem]:
    most, since = upgrade.limits[limit], None
    ends = [*(sample.t for sample in upgrade.samples[1:]), upgrade.done or upgrade.last_seen]
    for sample, until in zip(upgrade.samples, ends, strict=True):
        if len(sample.down) <= most:
            since = None
            continue
        since = sample.t if since is None else since
        if len(sample.cordoned) > most or clock.between(since, until) > TOLERANCE:
            nodes = ", ".join(sorted(sample.down))
            yield Problem(f"at {sample.t:.2f} s: {nodes} are down, but the limit is {most:g}")
            return


def _finished(upgrades: list[Upgrade]) -> list[Upgrade]:
    return [each for each in upgrades if each.done is not None]


def _sort_of(span: Span, upgrade: Upgrade) -> str:
    if upgrade.resource["kind"] == span.dialect.driver_kind.name:
        return "driver resource"
    return "version and labels" if upgrade.with_labels else "version"

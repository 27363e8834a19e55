"""Claims about what a status says. They read the policy's, or that of the resource `driver`."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NoSubject, NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.claims.drivers import unsuitable_drivers
from gpu_conformance.checks.claims.placement import examine_wanted, misplacements, unnamed_outages
from gpu_conformance.checks.describe import counts, daemon_set_counts, driver_summary
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.fleet.model import DRIVER, Config
from gpu_conformance.history import notes
from gpu_conformance.kube import objects
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import dig, name_of
from gpu_conformance.kube.placement import untolerated_taint


@checker("says_ready")
def says_ready(state: State, driver: str | None = None) -> Iterator[Problem]:
    """Where a status promises nothing of the operands, it need only have its Ready condition."""
    yield from _absence(state, driver)
    for config in state.in_force(driver):
        if not says_all_is_well(config):
            yield Problem(f"{config} does not say ready", [config.obj])


@checker("says_not_ready")
def says_not_ready(state: State, driver: str | None = None) -> Iterator[Problem]:
    yield from _absence(state, driver)
    for config in filter(is_said_ready, state.in_force(driver)):
        yield Problem(f"{config} says ready in mid-upgrade ({driver_summary(state)})", [config.obj])


@checker("shows_trouble")
def shows_trouble(state: State) -> Iterator[Problem]:
    """Some part of the policy's status admits that something is wrong."""
    yield from _absence(state, None)
    if (configs := state.in_force()) and not any(each.trouble for each in configs):
        off = [each for each in state.daemon_sets(DRIVER) if counts(each)[2]]
        facts = "".join(f", while {name_of(each)} has {daemon_set_counts(each)}" for each in off)
        yield Problem(f"{configs[0]} shows no trouble{facts}", [configs[0].obj, *off])


@checker("admits_trouble")
def admits_trouble(state: State, driver: str | None = None) -> Iterator[Problem]:
    """Its state and its conditions both say that it is not ready."""
    for config in state.examine(state.in_force(driver), "such a resource"):
        yield from _denials(config)


@checker("is_not_in_force")
def is_not_in_force(state: State, policy: str) -> Iterator[Problem]:
    named = [each for each in state.configs if (each.role, name_of(each.obj)) == ("main", policy)]
    for config in state.examine(named, f"the policy {policy}"):
        if not config.obj.get("status"):
            yield Problem(f"{config} is not in force, and has no status that says so", [config.obj])
        else:
            yield from _denials(config)


@checker("ready_only_with_precompiled_drivers")
def ready_only_with_precompiled_drivers(state: State) -> Iterator[Problem]:
    unmet = list(unsuitable_drivers(state, precompiled=True))
    if unmet and (denials := [each for config in state.in_force() for each in _denials(config)]):
        yield from (*denials, unmet[0])


@checker("admits_each_outage", in_full=True)
def admits_each_outage(span: Span, driver: str | None = None) -> Iterator[Problem]:
    span.examine([e for e in span.entries if e.is_note(notes.OUTAGE)], "an operand that was down")
    for entry, state in span.states():
        if entry.is_note(notes.OUTAGE):
            component, node = entry.data["value"]
            if any(map(objects.is_ready, state.operands_on(node, component))):
                raise NotArisen(f"the {component} on {node} was not down")
            for config in filter(is_said_ready, span.examine(state.in_force(driver), "a status")):
                text = f"{config} says ready while the {component} on {node} is down"
                yield Problem(text, [config.obj])


@checker("admits_misscheduled_driver")
def admits_misscheduled_driver(state: State, now: float) -> Iterator[Problem]:
    """`now` is by the API server's clock, here and below."""
    down = NodeExclusions.of(state, now).down
    found = [
        (each, node, taint)
        for each in state.daemon_sets(DRIVER)
        for name, pods in state.pods_of([each]).items()
        if (node := state.node(name))
        and name not in down
        and not all(map(objects.is_deleting, pods))
        if (
            taint := untolerated_taint(objects.pod_spec_of(each).get("tolerations") or (), node.obj)
        )
    ]
    for each, node, taint in state.examine(found, "a misscheduled driver pod"):
        owners = [c for c in state.configs if c.uid == objects.controller_of(each).get("uid")]
        answering = state.examine([*state.in_force(), *owners], "a policy")
        if answering and not any(config.trouble for config in answering):
            text = f"{answering[0]} shows no trouble, while the driver on {node.name} has {taint}"
            yield Problem(text, [answering[0].obj, each, node.obj])


@checker("ready_is_true")
def ready_is_true(state: State, now: float) -> Iterator[Problem]:
    """A resource that says ready has a ready pod of each operand on each node at rest."""
    excluded = NodeExclusions.of(state, now)
    for config in state.in_force():
        if not is_said_ready(config) and not config.trouble:
            raise NotArisen(f"{config} has no status to hold against the facts")
    for wanted in examine_wanted(state):
        lacking = [name for name in state.lacking(wanted) if name not in excluded.aside]
        if lacking and (config := state.asking_for(wanted)).ready:
            text = f"{config} says ready, but {wanted} has no ready pod on {lacking[0]}"
            yield Problem(text + f" and {len(lacking) - 1} more" * (len(lacking) > 1), [config.obj])
    for each, nodes in unnamed_outages(state, excluded.aside):
        for config in (c for c in state.configs if c.uid == objects.controller_of(each)["uid"]):
            if config.ready:
                text = f"{config} says ready, but {name_of(each)} has no ready pod on {nodes[0]}"
                yield Problem(text, [config.obj, each])
    excluded.check_some_is_up(state)
    if any(each.ready and each.in_force for each in state.configs):
        excluded.check_none_is_busy()


@checker("says_ready_when_all_runs")
def says_ready_when_all_runs(state: State, now: float) -> Iterator[Problem]:
    excluded = NodeExclusions.of(state, now)
    excluded.check_none_is_busy()
    examine_wanted(state)
    if excluded.down or not all_runs(state):
        raise NoSubject("needs every operand to be running and current, and one is not")
    for config in state.in_force():
        if not says_all_is_well(config):
            yield Problem(f"{config} does not say ready, although every operand runs", [config.obj])


def all_runs(state: State) -> bool:
    is_whole = all(
        desired == ready == dig(each, "status", "updatedNumberScheduled", default=0) and not stray
        for each in state.managed
        for desired, ready, stray in [counts(each)]
    )
    return is_whole and not any(any(misplacements(state, each)) for each in state.wanted)


def is_said_ready(config: Config) -> bool:
    if config.ready is None:
        raise Unavailable(f"needs a status that tells readiness, which {config} does not have")
    return config.ready


def says_all_is_well(config: Config) -> bool:
    if config.ready is None and config.conditions_say_ready is not None:
        return config.conditions_say_ready
    return is_said_ready(config)


def _absence(state: State, driver: str | None) -> Iterator[Problem]:
    if not state.examine(state.in_force(driver), "a status"):
        yield Problem(f"there is no driver resource {driver}" if driver else "there is no policy")


def _denials(config: Config) -> Iterator[Problem]:
    if says_all_is_well(config):
        aside = ", against its own conditions" if config.trouble else ""
        yield Problem(f"{config} says ready{aside}", [config.obj])
    elif config.conditions_say_ready:
        yield Problem(f"the conditions of {config} say ready, against its state", [config.obj])
    elif not config.obj.get("status"):
        yield Problem(f"{config} has no status", [config.obj])

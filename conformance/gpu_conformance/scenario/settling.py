"""Waiting until the operator has done all that it will, without knowing what that is."""

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.placement import lagging_counts
from gpu_conformance.checks.rules import AS_FRESH, RULES
from gpu_conformance.checks.rules.disturbances import Disturbances
from gpu_conformance.history import notes
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, POD
from gpu_conformance.kube.objects import is_deleting, is_ready, labels_of, uid_of
from gpu_conformance.node.holds import reached_on
from gpu_conformance.node.machine import role_of
from gpu_conformance.scenario import rules
from gpu_conformance.scenario.context import ScenarioContext

# No verdict rests on this wait, so a part of the reaction time serves where all looks finished.
_BRIEFLY, _SHORTEST_SECONDS = 1 / 3, 0.3
_AT_REST = [r.claim for id_, r in RULES.items() if r.mode == "at rest" and id_ != AS_FRESH]


def await_stillness(context: ScenarioContext) -> bool:
    """Returns whether the rules of rest hold, as far as they have anything to judge."""
    if notes.RULE_INPUTS not in context.world.notes:
        rules.note_inputs(context)
    reaction, now = context.timeouts.reaction, context.recorder.now
    seen, since, is_broken = object(), now(), False

    def obstacle(state: State) -> str | None:
        nonlocal seen, since, is_broken
        if (outline := _outline(state)) != seen:
            seen, since = outline, now()
        is_plain = held_nodes(state) or not Disturbances.of(state).obstacle(state)
        if now() - since < max(_SHORTEST_SECONDS, reaction * (_BRIEFLY if is_plain else 1)):
            return "the cluster keeps changing"
        is_broken = any(claim.obstacle(state, needs_subject=False) for claim in _AT_REST)
        return "a rule of rest does not hold" if is_broken else None

    return not (context.await_operator(obstacle, "startup") and is_broken)


def await_counts(context: ScenarioContext) -> None:
    """A DaemonSet's status lags behind its pods, and the next expectation may judge it at once."""
    context.await_operator(lagging_counts, "step")


def held_nodes(state: State) -> list[str]:
    """Those on which something has run into a hold."""
    holds = (each for each in state.world.all(CONFIG_MAP) if role_of(each) == "hold")
    return sorted({name for each in holds for name in reached_on(each) if name in state.nodes})


def _outline(state: State) -> object:
    """Not the wake-up's throwaway nodes, and not the restarts of a container that keeps failing."""
    world = state.world
    nodes = (node for name, node in world.nodes().items() if world.machine(name))
    return (
        [(labels_of(node), node["spec"], node["status"].get("allocatable")) for node in nodes],
        [(uid_of(pod), is_ready(pod), is_deleting(pod)) for pod in world.all(POD)],
        [(uid_of(each), each["metadata"].get("generation")) for each in world.all(DAEMON_SET)],
        [(each.uid, each.ready, each.trouble) for each in state.configs],
    )

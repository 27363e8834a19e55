"""Upgrading a twin, with no knowledge of what the upgrade will do."""

from gpu_conformance.checks.claim import Claim, State
from gpu_conformance.checks.claims.rehearsal import upgrade_has_ended
from gpu_conformance.history.audit import is_write
from gpu_conformance.kube.kinds import CONFIG_MAP, POD
from gpu_conformance.kube.objects import is_pod_of, uid_of
from gpu_conformance.node.api_faults import has_struck
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import Node
from gpu_conformance.scenario.release import Release

# Later nodes go as the first ones did, and each wait costs the operator's reaction time.
_WAVES_WAITED_OUT = 2


def upgrade(release: Release, delaying: ApiFaults | None) -> Claim:
    """Returns, once it has ended or stands still, the claim that helm succeeded.

    Each old driver is held as it ends, or a quick kubelet would hide how many go at once.
    """
    context = release.context
    nodes = (each for each in context.state().gpu_nodes if each.drivers)
    holds = [Node(context, each.name).hold("stop") for each in nodes]
    if delaying:
        delaying.delay_writes("nodes")
    before, since = _operator_pods(context), context.recorder.length()
    succeeded = release.upgrade()
    is_replaced = before != _operator_pods(context)
    _await_first_move(context, context.recorder.length() if is_replaced else since, is_replaced)
    Faults(context).rest(2 if delaying else 1)
    if delaying:
        delaying.restore()
    _pass(context, holds)
    return succeeded


def _operator_pods(context: ScenarioContext) -> set[str]:
    name = context.target.file.operator.deployment
    return {uid_of(pod) for pod in context.world.all(POD) if is_pod_of(pod, name)}


def _await_first_move(context: ScenarioContext, since: int, is_replaced: bool) -> None:
    """A new operator may have to wait for the old one's lease. It need not write at all."""

    def silence(state: State) -> str | None:
        has_written = any(map(is_write, context.recorder.entries_from(since)))
        return None if has_written or any(map(has_struck, state.world.all(CONFIG_MAP))) else "none"

    context.await_operator(silence, "startup" if is_replaced else "status")


def _pass(context: ScenarioContext, holds: list[Hold]) -> None:
    def reached(state: State) -> list[Hold]:
        return [each for each in holds if each.is_reached(state.world)]

    def obstacle(state: State) -> str | None:
        return None if reached(state) else upgrade_has_ended().obstacle(state)

    waves, has_rested = 0, False
    while not context.await_operator(obstacle, "startup"):
        if not reached(context.state()):
            # Between two nodes, all looks finished for a moment.
            if has_rested:
                break
            context.await_reaction_time()
            has_rested = not obstacle(context.state())
            continue
        if (waves := waves + 1) <= _WAVES_WAITED_OUT:
            context.await_reaction_time()
        for hold in reached(context.state()):
            holds.remove(hold)
            hold.release()
        has_rested = False
    for hold in holds:
        hold.release()

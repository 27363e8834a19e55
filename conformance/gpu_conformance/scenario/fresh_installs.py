"""Finding out what a fresh install of a scenario's last specs on its nodes looks like."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.projection import operands_of, projected_operands
from gpu_conformance.checks.rules.disturbances import Disturbances
from gpu_conformance.cluster.control_plane import SYSTEM_NODE
from gpu_conformance.history import actions, notes
from gpu_conformance.kube.objects import Obj, is_deleting, key_of, taints_of
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.release import Release

SecondCluster = Callable[[], AbstractContextManager[ScenarioContext]]


class FreshInstalls:
    def __init__(self) -> None:
        self._known: dict[str, list[Obj]] = {}

    def note(self, context: ScenarioContext, second_cluster: SecondCluster | None) -> None:
        """Without a second cluster, the scenario's own install serves, if it has the same specs."""
        state, first = context.state(), context.first_ready
        disturbed = Disturbances.of(state)
        if state.world.notes[notes.PHASE] != "present" or disturbed.obstacle(state, False):
            return
        if second_cluster and not disturbed.out_of_order(state):
            if (key := _inputs(state) + repr(context.settings)) not in self._known:
                with second_cluster() as other:
                    self._known[key] = _install(other, like=context)
            fresh = {"operands": self._known[key], "is_at_rest": True}
            context.recorder.note(notes.FRESH_OPERANDS, fresh)
        elif first and _is_comparable(first, state):
            fresh = {"operands": operands_of(first), "is_at_rest": False}
            context.recorder.note(notes.FRESH_OPERANDS, fresh)


def _is_comparable(first: State, last: State) -> bool:
    """Each upgrade of the release may bring another operator."""
    later = last.world.actions[len(first.world.actions) :]
    is_upgraded = any(each["verb"] == actions.Upgrade.verb for each in later)
    return bool(later) and not is_upgraded and _inputs(first) == _inputs(last)


def _install(context: ScenarioContext, like: ScenarioContext) -> list[Obj]:
    """It waits for the two clusters to agree, so that neither is judged while it is behind."""
    state, release = like.state(), Release(context)
    Cluster(context, _machines(state))
    for stored in state.world.actions:
        if isinstance(action := actions.action_in(stored), actions.Supply):
            release.supply(action.names)
    release.install_with(like.settings, _configs(state))
    aside = Disturbances.of(state).tainted

    def difference(fresh: State) -> str | None:
        own, others = (projected_operands(operands_of(s), aside) for s in (fresh, like.state()))
        return None if own == others else "they differ"

    for _ in range(2):
        is_overdue = context.await_operator(difference, "startup")
        context.await_reaction_time()
        if is_overdue or not difference(context.state()):
            break
    return operands_of(context.state())


def _inputs(state: State) -> str:
    machines = [asdict(replace(each, layouts=[])) for each in _machines(state)]
    return json.dumps([machines, _configs(state)], sort_keys=True)


def _configs(state: State) -> list[Obj]:
    found = (each.obj for each in state.configs if each.in_force and not is_deleting(each.obj))
    return [
        {
            "kind": obj["kind"],
            "metadata": dict(zip(("namespace", "name"), key_of(obj), strict=True)),
            "spec": obj["spec"],
        }
        for obj in sorted(found, key=lambda obj: (obj["kind"], key_of(obj)))
    ]


def _machines(state: State) -> list[MachineState]:
    """As they are now, with the labels and taints that the scenario has given them."""
    given = [a for a in map(actions.action_in, state.world.actions) if isinstance(a, actions.Taint)]
    found = []
    for name, node in sorted(state.world.nodes().items()):
        if name != SYSTEM_NODE and (machine := state.world.machine(name)):
            keys = {each["key"] for each in machine.taints}
            keys |= {each.key for each in given if each.node == name}
            taints = [each for each in taints_of(node) if each["key"] in keys]
            labels = dict(state.world.users_labels(node))
            found.append(replace(machine, labels=labels, taints=taints, boot=0))
    return found

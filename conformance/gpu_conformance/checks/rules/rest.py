"""Rules that hold once the cluster has had time to settle.

Each looks only at what the rules before it leave, so that one defect does not fail them all.
"""

from collections.abc import Iterator
from contextlib import suppress

from gpu_conformance.checks import projection
from gpu_conformance.checks.claim import NoSubject, NotArisen, Problem, State, checker
from gpu_conformance.checks.claims import cleanup, placement, pod_specs, status
from gpu_conformance.checks.claims.disruption import lost_marks
from gpu_conformance.checks.claims.drivers import outdated_nodes
from gpu_conformance.checks.claims.fresh_install import departures, remains
from gpu_conformance.checks.rules.disturbances import (
    Disturbances,
    awaits_upgrade,
    check_all_is_on_record,
)
from gpu_conformance.fleet.model import (
    DEVICE_PLUGIN,
    DRIVER,
    FEATURE_DISCOVERY,
    PARTITION_MANAGER,
    Wanted,
)
from gpu_conformance.history import notes
from gpu_conformance.kube import objects
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import dig, is_ready, name_of


@checker("operands_are_in_place")
def operands_are_in_place(state: State) -> Iterator[Problem]:
    disturbed = _at_rest(state)
    aside, waiting = disturbed.out_of_order(state), disturbed.waiting(state)
    if disturbed.may_stall_upgrades(state):
        aside |= {name for name, node in state.nodes.items() if awaits_upgrade(node)}
    state.examine([each for each in state.wanted if each.nodes - aside], "a wanted operand")
    for wanted in state.wanted:
        # A NoSchedule taint leaves running pods where they are.
        left = aside | (disturbed.tainted.keys() - wanted.nodes)
        left |= _left_to_the_user(state, wanted)
        # Feature discovery cannot show there that the GPUs can be partitioned.
        left |= waiting if wanted.component == PARTITION_MANAGER else set()
        if wanted.nodes - left or state.serving(wanted) or not wanted.has_pods:
            yield from placement.misplacements(state, wanted, left, waiting)
    for each, nodes in placement.unnamed_outages(state, aside | waiting):
        yield Problem(f"{name_of(each)} has no ready pod on {', '.join(nodes)}", [each])


@checker("nothing_is_left_over")
def nothing_is_left_over(state: State) -> Iterator[Problem]:
    disturbed = _at_rest(state)
    state.examine(state.nodes, "a node")
    yield from cleanup.unwanted_operands(state, disturbed.tainted)
    with suppress(Unavailable):
        yield from cleanup.stale_upgrade_marks(state)


@checker("drivers_are_as_asked")
def drivers_are_as_asked(state: State) -> Iterator[Problem]:
    """Where upgrades are not automatic, it is up to the user when a driver changes."""
    disturbed = _at_rest(state)
    aside = disturbed.out_of_order(state)
    stalled = disturbed.may_stall_upgrades(state)
    pools = [w for w in state.wanted if w.component == DRIVER and not stalled]
    configs = {state.asking_for(w).uid: state.asking_for(w) for w in pools if w.nodes - aside}
    automatic = [each for each in configs.values() if each.limits]
    for config in state.examine(automatic, "a driver with automatic upgrades"):
        for node in (each for each in outdated_nodes(state, config) if each.name not in aside):
            text = f"{node.name} has the driver {node.drivers[0].tag}, not {config.version}"
            yield Problem(text, [node.drivers[0].evidence])
    systems = {dig(node.obj, "status", "nodeInfo", "osImage") for node in state.gpu_nodes}
    # An API may offer one image for all systems. DISR-003 and NODE-003 are about that.
    for wanted in (w for w in pools if (w.pool or len(systems) == 1)):
        if state.asking_for(wanted).limits:
            yield from _misfits(state, wanted, aside)


@checker("upgrades_have_ended")
def upgrades_have_ended(state: State) -> Iterator[Problem]:
    disturbed = _at_rest(state)
    aside, stalled = disturbed.out_of_order(state), disturbed.may_stall_upgrades(state)
    nodes = [each for each in state.gpu_nodes if each.name not in aside and not stalled]
    for node in state.examine(nodes, "a GPU node that nothing holds up"):
        is_users = node.name in disturbed.cordoned and node.fenced_by == "cordoned"
        if node.fenced_by and not is_users:
            yield Problem(f"{node.name} is still {node.fenced_by}", [node.obj])
        elif node.upgrade and state.wanted_on(node.name):
            yield Problem(f"{node.name} is still in the upgrade step {node.upgrade}", [node.obj])


@checker("gpus_are_advertised")
def gpus_are_advertised(state: State) -> Iterator[Problem]:
    disturbed, labels = _at_rest(state), state.vendor.labels
    aside = disturbed.out_of_order(state) | disturbed.waiting(state)
    running = [
        (node, component)
        for node in state.gpu_nodes
        for component in (DEVICE_PLUGIN, FEATURE_DISCOVERY)
        if node.name not in aside and any(map(is_ready, state.operands_on(node.name, component)))
    ]
    for node, component in state.examine(running, "a running device plugin or feature discovery"):
        offered = dig(node.obj, "status", "allocatable", default={}).items()
        if component == FEATURE_DISCOVERY and not node.product:
            yield Problem(f"{node.name} has no label {labels.product_key}", [node.obj])
        elif component == DEVICE_PLUGIN and not any(
            labels.is_gpu_resource(name) and amount != "0" for name, amount in offered
        ):
            yield Problem(f"{node.name} offers no GPU, although its plugin runs", [node.obj])


@checker("marks_are_kept")
def marks_are_kept(state: State) -> Iterator[Problem]:
    """Also once the operator has been uninstalled."""
    has_left = state.world.notes.get(notes.PHASE) == "leaving"
    check_all_is_on_record(state.note(notes.RULE_INPUTS))
    disturbed, marked = Disturbances.of(state) if has_left else _at_rest(state), []
    for name, node in state.world.nodes().items():
        labels = state.world.notes.get(notes.users_labels(name), {})
        machine, is_cordoned = state.world.machine(name), name in disturbed.cordoned
        first = machine.taints if machine and name not in disturbed.untainted else ()
        taints = {*(each["key"] for each in first), *disturbed.tainted.get(name, ())}
        # An API may forget a node that has no GPU. DISR-004 is about that.
        if (labels or taints or is_cordoned) and name not in disturbed.lapsed:
            marked.append(name)
            yield from lost_marks(node, labels, taints)
            if is_cordoned and not objects.is_cordoned(node):
                yield Problem(f"{name} was cordoned by hand, and has been uncordoned", [node])
    state.examine(marked, "a label, taint or cordon of the scenario's")


@checker("status_has_followed")
def status_has_followed(state: State) -> Iterator[Problem]:
    disturbed = _at_rest(state)
    is_busy = any(node.upgrade or node.is_paused for node in state.nodes.values())
    is_calm = not (is_busy or disturbed.out_of_order(state) or disturbed.waiting(state))
    served = [each for each in state.wanted if each.nodes]
    configs = {state.asking_for(each).uid: state.asking_for(each) for each in served}
    is_built = not any(any(_misfits(state, w, set())) for w in served if w.component == DRIVER)
    is_due = configs and is_calm and is_built and status.all_runs(state)
    due = list(configs.values()) if is_due else []
    for config in state.examine(due, "a resource whose operands all run and are current"):
        if not status.says_all_is_well(config):
            yield Problem(f"{config} does not say ready, although every operand runs", [config.obj])


@checker("pods_can_run")
def pods_can_run(state: State) -> Iterator[Problem]:
    _at_rest(state)
    for each in state.examine(state.managed, "an operand's DaemonSet"):
        yield from pod_specs.malformed(each)


@checker("is_as_a_fresh_install")
def is_as_a_fresh_install(state: State) -> Iterator[Problem]:
    """It needs no knowledge of the specs, so it also holds of those written field by field."""
    disturbed = _at_rest(state, reads_specs=False)
    if (noted := state.world.notes.get(notes.FRESH_OPERANDS)) is None:
        raise NoSubject("needs a fresh install of the scenario's last specs")
    if refusing := [each for each in state.configs if each.in_force and each.refuses]:
        raise NoSubject(f"needs specs that can be carried out, but {refusing[0]} is refused")
    aside = {*disturbed.out_of_order(state), *disturbed.tainted, *disturbed.lapsed}
    # An installation that has only just turned ready may yet add to its operands.
    if not noted["is_at_rest"] or disturbed.may_stall_upgrades(state):
        aside = set(state.nodes)
    fresh = projection.projected_operands(noted["operands"], aside)
    now = projection.projected_operands(projection.operands_of(state), aside)
    state.examine(fresh or now, "an operand's DaemonSet")
    yield from (Problem(f"unlike a fresh install, {text}") for text in departures(fresh, now))
    yield from map(Problem, remains(fresh, now) if noted["is_at_rest"] else ())


def _at_rest(state: State, reads_specs: bool = True) -> Disturbances:
    """Raises unless the operator has had its chance."""
    check_all_is_on_record(inputs := state.note(notes.RULE_INPUTS))
    disturbed = Disturbances.of(state)
    if state.world.notes.get(notes.PHASE) != "present":
        raise NoSubject("needs a scenario that ends with the operator installed")
    if why := disturbed.obstacle(state, reads_specs):
        raise NoSubject(f"needs a cluster that can come to rest, but {why}")
    pods = (pod for pod in state.world.all(POD) if objects.is_pod_of(pod, inputs["deployment"]))
    if not any(map(is_ready, pods)):
        raise NotArisen("the operator has no ready pod")
    return disturbed


def _misfits(state: State, wanted: Wanted, aside: set[str]) -> Iterator[Problem]:
    by_kernel = "precompiled" in state.asking_for(wanted).features
    for node in (state.nodes[name] for name in sorted(wanted.nodes - aside)):
        for driver in (each for each in node.drivers if not node.is_put_off):
            with suppress(Unavailable):
                if why := state.vendor.tables.misfit(driver.image, node.obj, by_kernel, False):
                    text = f"the driver {driver.image} on {node.name} {why}"
                    yield Problem(text, [driver.evidence])


def _left_to_the_user(state: State, wanted: Wanted) -> set[str]:
    """Without automatic upgrades, a new driver DaemonSet may wait for the pods of the last."""
    owners = set(map(objects.uid_of, state.serving(wanted)))
    if wanted.component != DRIVER or not owners or state.asking_for(wanted).limits:
        return set()
    return {
        name
        for name in wanted.nodes
        for driver in state.nodes[name].drivers
        if driver.is_ready and objects.controller_of(driver.evidence).get("uid") not in owners
    }

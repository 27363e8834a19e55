"""Claims about a cluster as it is found. `now` is the time by its API server's clock."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state
from gpu_conformance.checks.claims.placement import _causes, placement_problems
from gpu_conformance.checks.claims.status import title
from gpu_conformance.checks.describe import counts, daemon_set_counts
from gpu_conformance.checks.unrest import Inapplicable, Unrest, is_rolling
from gpu_conformance.dialects.base import DRIVER, FEATURE_DISCOVERY, PARTITION_MANAGER, Wanted
from gpu_conformance.dialects.live import live
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    is_deleting,
    is_ready,
    labels_of,
    name_of,
    uid_of,
)
from gpu_conformance.kube.placement import untolerated_taint


@about_state
def counts_are_right_at_rest(state: State, now: float) -> Iterator[Problem]:
    """As `counts_are_right`, on the nodes that are up and in no rollout."""
    unrest = Unrest.of(state, now)
    resting = State(state.world.without_nodes(unrest.aside), state.before, state.dialect)
    problems: list[Problem] = []
    rolling = []
    for wanted in operands.some_wanted(state):
        daemon_sets = operands.serving(state, wanted)
        if any(map(is_rolling, daemon_sets)):
            rolling.append(str(wanted))
        elif not (unrest.aside and daemon_sets):
            problems += placement_problems(state, wanted)
        else:
            # The counts take in the other nodes too, so only each node's own pods can be judged.
            headline = f"{name_of(daemon_sets[0])} has {daemon_set_counts(*daemon_sets)}"
            problems += [
                Problem(f"{headline}; {cause.text}", cause.objects)
                for cause in _causes(resting, wanted, daemon_sets)
            ]
    yield from problems
    if not problems:
        unrest.check_over()
        if rolling:
            raise NotArisen(f"a rollout is in progress: {', '.join(rolling)}")
        if not any(wanted.nodes - unrest.down.keys() for wanted in state.wanted):
            raise NotArisen("every GPU node is down")


@about_state
def admits_misscheduled_driver(state: State, now: float) -> Iterator[Problem]:
    nodes, down = state.world.nodes(), Unrest.of(state, now).down
    found = [
        (daemon_set, name, taint)
        for daemon_set in operands.daemon_sets_of(state, DRIVER)
        for name, pods in operands.pods_owned_by(state, [daemon_set]).items()
        if name in nodes and name not in down and not all(map(is_deleting, pods))
        for spec in [daemon_set["spec"]["template"]["spec"]]
        if (taint := untolerated_taint(spec.get("tolerations") or (), nodes[name]))
    ]
    if not found:
        raise Inapplicable("needs a misscheduled driver pod, and there is none")
    policy = _policy(state)
    for daemon_set, name, taint in found:
        owners = [r for r in _resources(state) if uid_of(r) == controller_of(daemon_set).get("uid")]
        if not any(map(state.dialect.shows_trouble, [policy, *owners])):
            text = f"{title(policy)} shows no trouble, while the driver on {name} has {taint}"
            yield Problem(text, [policy, daemon_set, nodes[name]])


@about_state
def no_pool_is_stale(state: State) -> Iterator[Problem]:
    """Each DaemonSet of a driver resource is for a pool that the resource selects."""
    owners = {uid_of(each): each for each in _driver_resources(state)}
    if not owners:
        raise Inapplicable("needs a driver resource, and there is none")
    needed = {uid_of(each) for wanted in state.wanted for each in operands.serving(state, wanted)}
    for each in operands.daemon_sets_of(state, DRIVER):
        if uid_of(each) not in needed and (owner := owners.get(controller_of(each).get("uid", ""))):
            pool = state.dialect.pool_of(each)
            yield from _left_behind(state, each, f"{name_of(owner)} selects no {pool} node")


@about_state
def no_pool_is_orphaned(state: State) -> Iterator[Problem]:
    owners = set(map(uid_of, _driver_resources(state)))
    for each in operands.daemon_sets_of(state, DRIVER):
        owner = controller_of(each)
        if owner.get("kind") == state.dialect.driver_kind.name and owner["uid"] not in owners:
            yield from _left_behind(state, each, f"{owner['name']} is gone")


@about_state
def disabled_operands_are_gone(state: State) -> Iterator[Problem]:
    policy, components = _policy(state), state.dialect.enabled_components
    disabled = sorted(set(components([])) - set(components([policy])))
    if not disabled:
        raise Inapplicable("needs a disabled operand, and there is none")
    for component in disabled:
        for each in operands.daemon_sets_of(state, component):
            if controller_of(each).get("uid") == uid_of(policy):
                yield from _left_behind(state, each, f"{component} is disabled")


@about_state
def ready_is_true(state: State, now: float) -> Iterator[Problem]:
    """A resource that says ready has a ready pod of each operand on each node at rest."""
    unrest, problems, policy = Unrest.of(state, now), [], _policy(state)
    if not state.dialect.says_ready(policy) and not state.dialect.shows_trouble(policy):
        raise NotArisen(f"{title(policy)} has no status to hold against the facts")
    for wanted in operands.some_wanted(state):
        owners = (r for r in _resources(state) if uid_of(r) == wanted.owner)
        owner = next(owners, policy)
        lacking = sorted(_lacking(state, wanted) - unrest.aside.keys())
        if lacking and state.dialect.says_ready(owner):
            text = f"{title(owner)} says ready, but {wanted} has no ready pod on {lacking[0]}"
            problems.append(
                Problem(text + f" and {len(lacking) - 1} more" * (len(lacking) > 1), [owner])
            )
    yield from problems
    if not problems and any(map(state.dialect.says_ready, _resources(state))):
        unrest.check_over()


@about_state
def says_ready_when_all_runs(state: State, now: float) -> Iterator[Problem]:
    unrest, resources = Unrest.of(state, now), _resources(state)
    unrest.check_over()
    owners = set(map(uid_of, resources))
    # Also operands that the dialect has no name for.
    theirs = [d for d in state.world.all(DAEMON_SET) if controller_of(d).get("uid") in owners]
    is_whole = all(
        desired == ready
        and not stray
        and each["status"].get("updatedNumberScheduled", 0) == desired
        for each in theirs
        for desired, ready, stray in [counts(each)]
    )
    misplaced = any(any(placement_problems(state, each)) for each in operands.some_wanted(state))
    if unrest.down or misplaced or not is_whole:
        raise Inapplicable("needs every operand to be running and current, and one is not")
    if not state.dialect.says_ready(policy := _policy(state)):
        yield Problem(f"{title(policy)} does not say ready, although every operand runs", [policy])


@about_state
def partitionable_nodes_name_their_gpu(state: State, now: float) -> Iterator[Problem]:
    """R4's node is stuck in mid-repartition, so that is the one rollout that excuses nothing."""
    unrest, problems, excused = Unrest.of(state, now), [], {}
    for name, node in _partitionable(state, unrest).items():
        stage = state.dialect.partitioning_state(node)
        if state.dialect.product_label in labels_of(node):
            continue
        if name in unrest.busy and (stage != "pending" or state.dialect.upgrade_state(node)):
            excused[name] = unrest.busy[name]
        else:
            text = f"{name} has no {state.dialect.product_label}"
            problems.append(Problem(f"{text} (partitioning {stage or 'unreported'})", [node]))
    yield from problems
    if not problems:
        Unrest({}, excused).check_over()


@about_state
def partitions_are_advertised(state: State, now: float, strategy: str) -> Iterator[Problem]:
    """Where partitioning has succeeded, labels and resources agree with what was asked for."""
    unrest, vendor = Unrest.of(state, now), live(state.dialect)
    nodes = _partitionable(state, unrest)
    if vendor.strategy(state.world) != strategy:
        raise Inapplicable(f"needs the strategy {strategy}, not {vendor.strategy(state.world)}")
    done = {
        name: node
        for name, node in nodes.items()
        if name not in unrest.busy and state.dialect.partitioning_state(node) == "done"
    }
    problems = [
        Problem(f"{name}: {text}", [node])
        for name, node in done.items()
        for text in vendor.contradictions(state.world, node)
    ]
    yield from problems
    if not problems:
        Unrest({}, {name: why for name, why in unrest.busy.items() if name in nodes}).check_over()
        if not any(map(vendor.is_partitioned, done.values())):
            raise Inapplicable("needs a partitioned node, and there is none")


def _partitionable(state: State, unrest: Unrest) -> dict[str, Obj]:
    served = {wanted.component: wanted.nodes for wanted in state.wanted}
    nodes = {
        name: node
        for name, node in sorted(state.world.nodes().items())
        if name in served.get(FEATURE_DISCOVERY, ())
        and name not in unrest.down
        and live(state.dialect).can_partition(node)
    }
    if not nodes or PARTITION_MANAGER not in served:
        raise Inapplicable("needs a node with MIG and its manager, and there is none")
    return nodes


def _lacking(state: State, wanted: Wanted) -> set[str]:
    pods = operands.pods_owned_by(state, operands.serving(state, wanted))
    return {node for node in wanted.nodes if not any(map(is_ready, pods[node]))}


def _policy(state: State) -> Obj:
    if (policy := state.dialect.policy(state.world)) is None:
        raise NotArisen("there is no policy")
    return policy


def _resources(state: State) -> list[Obj]:
    return [_policy(state), *state.world.all(state.dialect.driver_kind)]


def _driver_resources(state: State) -> list[Obj]:
    if not live(state.dialect).uses_pools(state.world):
        raise Inapplicable("needs driver-pools, which this policy does not use")
    return state.world.all(state.dialect.driver_kind)


def _left_behind(state: State, daemon_set: Obj, although: str) -> Iterator[Problem]:
    """One that is being deleted is only waiting for its pods."""
    if not is_deleting(daemon_set):
        nodes = ", ".join(sorted(operands.pods_owned_by(state, [daemon_set]))) or "no node"
        text = f"DaemonSet {name_of(daemon_set)} is still there, with pods on {nodes}"
        yield Problem(f"{text}, although {although}", [daemon_set])

"""Claims that what is deselected, turned off or uninstalled leaves nothing behind."""

from collections.abc import Collection, Iterator
from typing import Literal

from gpu_conformance.checks.claim import NoSubject, NotArisen, Problem, State, checker
from gpu_conformance.checks.claims.placement import loaded_for, misplacements
from gpu_conformance.checks.describe import daemon_set_counts
from gpu_conformance.fleet.model import DRIVER, Config, Wanted
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import Obj, controller_of, is_deleting, is_ready, name_of, uid_of

Cause = Literal["deselected", "orphaned", "disabled"]


@checker("pools_match_selector")
def pools_match_selector(state: State, driver: str) -> Iterator[Problem]:
    """The driver resource has a DaemonSet and pods for each pool it selects, and no others."""
    found = state.in_force(driver) or state.at_start.in_force(driver)
    for config in state.examine(found, f"the driver resource {driver}"):
        if state.in_force(driver) and is_deleting(config.obj):
            yield Problem(f"{config} is still being deleted", [config.obj])
        # One that has lost its owner reference since is still that resource's.
        ever = (*state.before.all(DAEMON_SET), *state.world.all(DAEMON_SET))
        owned = {uid_of(each) for each in ever if controller_of(each).get("uid") == config.uid}
        yield from _leftovers(state, owned - _needed(state), driver)
        for node in () if state.in_force(driver) else loaded_for(state, driver):
            yield Problem(f"{node.name} keeps the driver of {driver}, which is gone", [node.obj])
        for wanted in (each for each in state.wanted if each.owner == config.uid):
            if len(twins := _built_for_one_node(state, wanted)) > 1:
                yield Problem(f"{wanted} has {len(twins)} DaemonSets", twins)
            yield from misplacements(state, wanted)


@checker("operand_is_gone")
def operand_is_gone(state: State, component: str) -> Iterator[Problem]:
    """An operand that had a DaemonSet as the span began has none now, and no pod."""
    if earlier := state.examine(state.at_start.daemon_sets(component), f"a {component} at first"):
        yield from _leftovers(state, set(map(uid_of, (*earlier, *state.daemon_sets(component)))))


@checker("no_daemon_set_is_left")
def no_daemon_set_is_left(state: State, cause: Cause) -> Iterator[Problem]:
    """No DaemonSet is left for this cause. With no history, only its owner shows whose it is."""
    policies = state.examine(state.in_force(), "a policy")
    drivers = {each.uid: name_of(each.obj) for each in state.driver_configs}
    if cause == "disabled":
        off = {(c.uid, o) for c in policies for o in state.vendor.operands if o not in c.operands}
        suspects = [
            each
            for uid, operand in sorted(state.examine(off, "a disabled operand"))
            for each in state.daemon_sets(operand)
            if controller_of(each).get("uid") in (uid, None)
        ]
    elif any("driver-pools" in each.features for each in policies):
        state.examine(drivers if cause == "deselected" else policies, "a driver resource")
        suspects = _unneeded(state)
    else:
        raise NoSubject("needs driver-pools, which this policy does not use")
    # One that is being deleted is only waiting for its pods.
    suspects = [each for each in suspects if not is_deleting(each)]
    for each, owner in zip(suspects, map(controller_of, suspects), strict=True):
        if cause == "disabled" and owner.get("uid") in [policy.uid for policy in policies]:
            yield from _leftovers(state, {uid_of(each)})
        elif cause == "deselected" and owner.get("uid") in drivers:
            yield from _leftovers(state, {uid_of(each)}, drivers[owner["uid"]])
        elif cause == "orphaned" and _is_of_a_deleted_driver(state, owner):
            yield from _leftovers(state, {uid_of(each)}, owner["name"])
    if cause != "deselected" and (ownerless := [d for d in suspects if not controller_of(d)]):
        raise NotArisen(f"DaemonSet {name_of(ownerless[0])} has no owner, so it may be another's")


@checker("has_no_effect")
def has_no_effect(state: State, driver: str) -> Iterator[Problem]:
    """The driver resource owns nothing, and does not say ready."""
    for config in state.examine(state.in_force(driver), f"the driver resource {driver}"):
        for each in (d for d in state.managed if controller_of(d)["uid"] == config.uid):
            text = (
                f"{driver} has the DaemonSet {name_of(each)}, although the policy owns the driver"
            )
            yield Problem(text, [each])
        if config.ready:
            yield Problem(f"{driver} says ready", [config.obj])


@checker("no_node_claims_what_is_off")
def no_node_claims_what_is_off(state: State) -> Iterator[Problem]:
    if state.examine(_upgrading_nothing(state), "a policy that upgrades no driver"):
        state.examine(state.nodes, "a node")
    return stale_upgrade_marks(state)


@checker("no_steering_label_is_left", in_full=True)
def no_steering_label_is_left(state: State) -> Iterator[Problem]:
    for name, node in state.examine(state.world.nodes(), "a node").items():
        own = state.world.users_labels(node) if state.world.machine(name) else {}
        if left := [key for key in state.vendor.labels.steering_keys(node) if key not in own]:
            yield Problem(f"{name} still has {', '.join(left)}", [node])


@checker("no_object_is_left", in_full=True)
def no_object_is_left(state: State, listing: str) -> Iterator[Problem]:
    """Of the objects in that note, only those that may stay are there."""
    note = state.note(listing)
    state.examine(note["kinds"], "a kind to list")
    for name in sorted(set(note["present"]) - set(note["may_stay"])):
        yield Problem(f"{name}: it is still there")


def stale_upgrade_marks(state: State) -> Iterator[Problem]:
    is_off = (off := _upgrading_nothing(state)) and len(off) == len(state.configs)
    for name, node in sorted(state.nodes.items()) if is_off else ():
        for mark in state.vendor.labels.upgrade_marks(node.obj):
            yield Problem(f"{name} has {mark}, although no driver is upgraded", [node.obj])


def unwanted_operands(state: State, tainted: Collection[str]) -> Iterator[Problem]:
    """DaemonSets that no spec calls for, and pods and drivers on nodes that are to have none."""
    needed, present = _needed(state), state.world.all(DAEMON_SET)
    for each in (d for d in present if state.operand(d) and uid_of(d) not in needed):
        text = f"DaemonSet {name_of(each)} is there ({daemon_set_counts(each)})"
        yield Problem(f"{text}, although no spec calls for it", [each])
    owners, configs = set(map(uid_of, present)), {name_of(each.obj) for each in state.configs}
    # A pod on a node that is down ends only once its kubelet is back.
    for name, node in sorted(each for each in state.nodes.items() if is_ready(each[1].obj)):
        # A NoSchedule taint leaves running pods where they are.
        for pod in state.operands_on(name) if name not in tainted else ():
            is_owned = controller_of(pod).get("uid") in owners
            if not is_owned and not state.wanted_on(name, state.operand(pod) or ""):
                yield Problem(f"pod {name_of(pod)} on {name} has outlived its DaemonSet", [pod])
        for driver in (d for d in node.drivers if d.config and d.config not in configs):
            text = f"{name} keeps the driver of {driver.config}, which is gone"
            yield Problem(text, [driver.evidence])


def _upgrading_nothing(state: State) -> list[Config]:
    return [each for each in state.in_force() if not (each.limits and DRIVER in each.operands)]


def _is_of_a_deleted_driver(state: State, owner: Obj) -> bool:
    is_drivers = owner.get("kind") == state.vendor.kind("driver").name
    return is_drivers and all(config.uid != owner["uid"] for config in state.configs)


def _built_for_one_node(state: State, wanted: Wanted) -> list[Obj]:
    """The most DaemonSets that are meant for the same node."""
    if len(found := state.serving(wanted)) < 2 or not wanted.members:
        return found
    nodes = (state.nodes[name].obj for name in sorted(wanted.members))
    return max(([d for d in found if state.vendor.is_built_for(d, n)] for n in nodes), key=len)


def _unneeded(state: State) -> list[Obj]:
    """Where a driver resource brings all operands, they are of no use once it selects no node."""
    if state.vendor.kind("driver") != state.vendor.kind():
        return [each for each in state.daemon_sets(DRIVER) if uid_of(each) not in _needed(state)]
    in_use = {wanted.owner for wanted in state.wanted if wanted.nodes}
    running = (each for each in state.managed if state.pods_of([each]))
    return [each for each in running if controller_of(each)["uid"] not in in_use]


def _needed(state: State) -> set[str]:
    return {uid_of(each) for wanted in state.wanted for each in state.needed(wanted)}


def _leftovers(state: State, uids: set[str], driver: str | None = None) -> Iterator[Problem]:
    """These DaemonSets, and the pods of those that have gone. `driver` is their resource."""
    present = [each for each in state.world.all(DAEMON_SET) if uid_of(each) in uids]
    for each in present:
        nodes = ", ".join(sorted(state.pods_of([each])))
        facts = f"{daemon_set_counts(each)}; {f'pods on {nodes}' if nodes else 'no pods'}"
        why = f"{driver} is gone" if driver else f"{state.operand(each)} is disabled"
        if driver and state.in_force(driver):
            pool = state.vendor.pool_of(each)
            is_pool_gone = pool and all(wanted.pool != pool for wanted in state.wanted)
            why = f"{driver} selects no {f'{pool} node' if is_pool_gone else 'node that it is for'}"
        yield Problem(f"DaemonSet {name_of(each)} is still there ({facts}), although {why}", [each])
    if gone := uids - set(map(uid_of, present)):
        yield from _stray_pods(state, gone)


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

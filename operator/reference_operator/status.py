"""The status of policies and driver resources: ready only when all they ask for is running."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from gpu_conformance.kube.objects import Obj, controller_of, dig, name_of, timestamp, uid_of
from gpu_conformance.kube.watch import Mirror
from reference_operator import pools, rollout, upgrade
from reference_operator.plan import Plan, uses_pools
from reference_operator.view import View

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    state: str
    reason: str
    message: str = ""


async def report(view: View, plan: Plan) -> None:
    for driver in view.drivers:
        await write(view, view.drivers, driver, of_driver(view, plan, driver))
    for policy in view.policies:
        if uid_of(policy) == uid_of(plan.policy):
            # The version that the plan was made from, which may not be the newest.
            await write(view, view.policies, plan.policy, of_policy(view, plan))
        else:
            status = Status("ignored", "Ignored", f"{name_of(plan.policy)} is older")
            await write(view, view.policies, policy, status)


def of_policy(view: View, plan: Plan) -> Status:
    return _by_troubles("OperandNotReady", troubles(view, plan.daemon_sets, list(view.nodes)))


def of_driver(view: View, plan: Plan, driver: Obj) -> Status:
    if not uses_pools(plan.policy):
        return Status("disabled", "Disabled", "the policy does not use driver resources")
    if conflict := plan.conflicts.get(uid_of(driver)):
        return Status("notReady", "ConflictingNodeSelector", conflict)
    own = [each for each in plan.daemon_sets if controller_of(each)["uid"] == uid_of(driver)]
    nodes = [node for node in view.nodes if pools.selects(driver, node)]
    return _by_troubles("DriverNotReady", troubles(view, own, nodes))


def troubles(view: View, daemon_sets: list[Obj], nodes: list[Obj]) -> Iterator[str]:
    pods = view.pods_by_node()
    for wanted in daemon_sets:
        yield from rollout.troubles(view, wanted, pods)
    yield from (f"{name_of(node)} is being upgraded" for node in nodes if upgrade.is_busy(node))


def _by_troubles(reason: str, found: Iterator[str]) -> Status:
    first = "".join(islice(found, 1))
    return Status("notReady", reason, first) if first else Status("ready", "Reconciled")


async def write(view: View, mirror: Mirror, resource: Obj, status: Status) -> None:
    """State and conditions go in one write, so that they never disagree."""
    is_well = status.state == "ready"
    earlier = {each["type"]: each for each in dig(resource, "status", "conditions", default=())}
    conditions = []
    for kind, holds in (("Ready", is_well), ("Error", status.state == "notReady")):
        unchanged = dig(earlier, kind, "status") == str(holds)
        conditions.append(
            {
                "type": kind,
                "status": str(holds),
                "reason": status.reason,
                "message": status.message,
                "lastTransitionTime": earlier[kind]["lastTransitionTime"]
                if unchanged
                else timestamp(),
            }
        )
    wanted = {"state": status.state, "namespace": view.namespace, "conditions": conditions}
    if wanted != resource.get("status"):
        log.info("%s is %s %s", name_of(resource), status.state, status.message)
        await view.patch(mirror, resource, {"status": wanted}, "status")

"""Defects that show only with several driver resources."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, name_of, uid_of
from reference_operator import plan, pools, upgrade
from reference_operator.plan import Plan
from reference_operator.rollout import Placement
from reference_operator.view import View


def nodes_stay_assigned() -> None:
    owners: dict[str, str] = {}

    @around(pools, "conflicts")
    def _(original: Any, drivers: list[Obj], nodes: list[Obj]) -> dict[str, str]:
        found, present = dict(original(drivers, nodes)), set(map(uid_of, drivers))
        for driver, node in ((d, n) for d in drivers for n in nodes if pools.selects(d, n)):
            if owners.get(name_of(node)) not in present:
                owners[name_of(node)] = uid_of(driver)
            if owners[name_of(node)] != uid_of(driver):
                found[uid_of(driver)] = f"{name_of(node)} is assigned to another"
        return found


def neighbour_frees_the_slots() -> None:
    @around(upgrade, "next_in_line")
    def _(original: Any, drivers: list[Placement], busy: list[Obj], policy: Obj) -> Any:
        is_alone = len({name_of(each.wanted) for each in drivers}) < 2
        return original(drivers, busy if is_alone else [], policy)


def found_resources_are_refused() -> None:
    at_start: dict[str, list[str]] = {}

    @around(plan, "make_plan")
    def _(original: Any, view: View, policy: Obj) -> Plan:
        made: Plan = original(view, policy)
        found = at_start.setdefault("uids", [uid_of(each) for each in view.drivers])
        made.conflicts |= dict.fromkeys(found, "its nodes were assigned before the restart")
        return made

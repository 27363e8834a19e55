"""What a scenario has done that no operator can be blamed for. No test opts out of a rule."""

import re
from collections import Counter
from dataclasses import dataclass, field

from gpu_conformance.checks.claim import NoSubject
from gpu_conformance.checks.claims.drivers import outdated_nodes
from gpu_conformance.checks.node_exclusions import why_down
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import DRIVER, Driver, GpuNode
from gpu_conformance.history import actions
from gpu_conformance.kube.kinds import BUDGET
from gpu_conformance.kube.objects import Obj, controller_of, dig, node_of
from gpu_conformance.node.machine import NFD

_LABEL_VALUE = re.compile(r"(\w([-\w.]{0,61}\w)?)?", re.ASCII)
_RAW_SPEC = "a spec was written field by field"
_STOPPED = "the operator is stopped"
_BUDGET = "a disruption budget forbids evictions"
_CUT_OFF = "the operator is kept from the API server's news"
_EDITED = "objects were edited by hand"
_BY_HAND = (actions.Apply, actions.Patch, actions.Delete, actions.UseClient)
_HARMLESS = ("ConfigMap", "Secret", "Namespace", "PriorityClass", "Service", "ServiceAccount")


@dataclass
class Disturbances:
    # Why the cluster as a whole cannot come to rest.
    everywhere: set[str] = field(default_factory=set)
    holds: int = 0
    # Nodes that are off, show no devices, have a GPU fault, or have had a step made to fail.
    broken: set[tuple[str, str]] = field(default_factory=set)
    cordoned: set[str] = field(default_factory=set)
    # By node, the keys of the taints that leave running pods where they are.
    tainted: dict[str, set[str]] = field(default_factory=dict)
    untainted: set[str] = field(default_factory=set)
    # They have been without the label that shows their GPU.
    lapsed: set[str] = field(default_factory=set)
    with_workload: set[str] = field(default_factory=set)
    # A DaemonSet's pod asks for their GPU. No drain evicts such a pod.
    with_daemon: set[str] = field(default_factory=set)
    # The scenario has allowed upgrades to evict its workloads, which have no owner.
    may_evict: bool = False
    # The scenario itself may have taken their driver. None stands for all nodes.
    driver_taken: set[str | None] = field(default_factory=set)

    @classmethod
    def of(cls, fleet: Fleet) -> "Disturbances":
        found = cls()
        for stored in fleet.world.actions:
            if isinstance(action := actions.action_in(stored), _BY_HAND):
                found._see_by_hand(action, fleet)
            else:
                found._see(action)
        return found

    @property
    def has_raw_spec(self) -> bool:
        """`Wanted` describes only the specs that the verbs write."""
        return _RAW_SPEC in self.everywhere

    @property
    def is_cut_off(self) -> bool:
        return _CUT_OFF in self.everywhere

    @property
    def is_stopped(self) -> bool:
        return _STOPPED in self.everywhere

    @property
    def has_budget(self) -> bool:
        return _BUDGET in self.everywhere

    @property
    def is_edited(self) -> bool:
        return _EDITED in self.everywhere

    def obstacle(self, fleet: Fleet, reads_specs: bool = True) -> str | None:
        """Why nothing can be expected of the cluster at rest."""
        labels = (value for each in fleet.in_force() for value in each.pod_labels.values())
        if not all(map(_LABEL_VALUE.fullmatch, labels)):
            return "a spec asks for a label that Kubernetes refuses"
        if fleet.driver_configs and not fleet.in_force():
            return "driver resources are left with no policy"
        # Selectors also conflict on a node that a taint or an opt-out keeps the driver from.
        drivers = (each for each in fleet.wanted if each.component == DRIVER)
        served = Counter(name for each in drivers for name in each.nodes | each.members)
        if served and max(served.values()) > 1:
            return "two driver resources select one node"
        reasons = self.everywhere if reads_specs else self.everywhere - {_RAW_SPEC}
        return "a hold is in force" if self.holds else min(reasons, default=None)

    def out_of_order(self, fleet: Fleet) -> set[str]:
        """The nodes of which nothing is expected."""
        nodes = fleet.nodes.items()
        down = {name for name, node in nodes if why_down(node) or node.partitioning == "failed"}
        return down | {name for name, _ in self.broken} | self._kept_from_loading(fleet)

    def waiting(self, fleet: Fleet) -> set[str]:
        """The GPU nodes that lack, by the user's choice, an operand that others wait for."""
        names = {name for name, node in fleet.nodes.items() if node.has_gpu}
        served = (
            {name for wanted in fleet.wanted if wanted.component == each for name in wanted.nodes}
            for each in fleet.vendor.prerequisites
        )
        return names - names.intersection(*served)

    def may_stall_upgrades(self, fleet: Fleet) -> bool:
        """One node can use up the limit, so what holds it up may hold up all."""
        held_up = self.out_of_order(fleet) | self.cordoned | self.tainted.keys()
        held_up |= self.with_daemon
        held_up |= {
            node_of(pod)
            for pod in fleet.workloads
            if not (self.may_evict or controller_of(pod))
            or any("emptyDir" in v for v in pod["spec"].get("volumes", ()))
        }
        waiting, nodes = self.waiting(fleet), fleet.nodes
        is_due = any(map(awaits_upgrade, nodes.values())) or any(
            outdated_nodes(fleet, each) for each in fleet.configs
        )
        return is_due and any(
            name in held_up
            or (node.upgrade and name in waiting and fleet.wanted_on(name))
            or (node.has_failed and name in self.with_workload)
            for name, node in nodes.items()
            if node.has_gpu
        )

    def _kept_from_loading(self, fleet: Fleet) -> set[str]:
        """No driver loads anew under a workload that holds on to the one the scenario took."""
        busy = (fleet.node(node_of(pod)) for pod in fleet.workloads if self.driver_taken)
        return {
            node.name
            for node in busy
            if node
            and self.driver_taken & {None, node.name}
            and any(map(_keeps_failing, node.drivers))
        }

    def _see(self, action: actions.Action) -> None:
        if (settings := getattr(action, "settings", {})).get("upgrades"):
            self.may_evict = not settings.get("spare_ownerless")
        match action:
            case actions.ArmHold(node=node, fail=fail):
                self.holds += 1
                # An operator may rightly give up on a step that has failed.
                if fail and node:
                    self.broken.add((node, "failed"))
                elif fail:
                    self.everywhere.add("a step was made to fail")
            case actions.ReleaseHold():
                self.holds -= 1
            case actions.Stop() | actions.Start():
                self._set(_STOPPED, isinstance(action, actions.Stop))
            case (
                actions.DelayWatches()
                | actions.DelayWrites()
                | actions.TakeApiAway()
                | actions.CutOff()
                | actions.RestoreApi()
            ):
                self._set(_CUT_OFF, not isinstance(action, actions.RestoreApi))
            case actions.SetEvictions(policy):
                self._set(_BUDGET, policy == "forbid")
            case actions.StallScheduler():
                self.everywhere.add("the scheduler binds no driver pod")
            case actions.EditDaemonSets():
                self.everywhere.add(_EDITED)
            case actions.DeleteDaemonSets():
                self.everywhere.discard(_EDITED)
                self.driver_taken.add(None)
            case actions.SelectNodes() | actions.DeleteDriver() | actions.DeletePolicy():
                self.driver_taken.add(None)
            case actions.AddNode(changes=changes) if changes.keys() & {"os_id", "os_version"}:
                # An API may offer one image for all systems. DISR-003 is about that.
                self.driver_taken.add(None)
            case actions.WriteSpec(restores=False) | actions.SetField():
                self.everywhere.add(_RAW_SPEC)
            case actions.Install(values=given) | actions.CreateDriver(fields=given) if given:
                self.everywhere.add(_RAW_SPEC)
            case actions.RunWorkload(node):
                self.with_workload.add(node)
                # It starts only on a node that has its driver again.
                self.driver_taken.discard(node)
            case actions.RunDaemon(node, asks_for_gpu):
                self.with_daemon |= {node} if asks_for_gpu else set()
            case actions.Cordon(node):
                self.cordoned.add(node)
            case actions.Uncordon(node):
                self.cordoned.discard(node)
            case _ if node := getattr(action, "node", None):
                self._see_on(node, action)

    def _see_by_hand(self, action: actions.Action, fleet: Fleet) -> None:
        """Only a few kinds are known to leave the operator's work as it is."""
        obj = getattr(action, "manifest", None) or {"kind": getattr(action, "kind", None)}
        if obj["kind"] == BUDGET.name:
            self._set(_BUDGET, not isinstance(action, actions.Delete))
        elif fleet.vendor.is_config(obj):
            self.everywhere.add(_RAW_SPEC)
            self.driver_taken |= {None} if isinstance(action, actions.Delete) else set()
        elif not (isinstance(action, actions.Apply) and obj["kind"] in _HARMLESS):
            self.everywhere |= {_EDITED, _RAW_SPEC}
            self.driver_taken.add(None)

    def _see_on(self, node: str, action: actions.Action) -> None:
        self.driver_taken.add(node)
        match action:
            case actions.Power(state=state) | actions.SetDevices(devices=state):
                self.broken.discard((node, action.verb))
                self.broken |= set() if state in ("on", "visible") else {(node, action.verb)}
            case actions.FailGpu(fault=fault) if fault != "application-xid":
                self.broken.add((node, action.verb))
            case actions.RepairGpus():
                self.broken.discard((node, actions.FailGpu.verb))
            case actions.Taint(key=key, effect="NoSchedule"):
                self.tainted.setdefault(node, set()).add(key)
            case actions.RemoveTaints():
                self.tainted.pop(node, None)
                self.untainted.add(node)
            case actions.Label(labels=labels):
                if any(key.startswith(NFD) and value is None for key, value in labels.items()):
                    self.lapsed.add(node)

    def _set(self, why: str, is_so: bool) -> None:
        self.everywhere = self.everywhere | {why} if is_so else self.everywhere - {why}


def _keeps_failing(driver: Driver) -> bool:
    inits = dig(driver.evidence, "status", "initContainerStatuses", default=())
    return driver.stage != "ready" and any(each["restartCount"] for each in inits)


def awaits_upgrade(node: GpuNode) -> bool:
    """Its turn may not have come, while a new driver already waits beside the old."""
    return bool(node.upgrade) or len(node.drivers) > 1


def check_all_is_on_record(inputs: Obj) -> None:
    """Where others act too, their disturbances are unknown."""
    if inputs.get("is_shared"):
        raise NoSubject("needs a cluster on which only the scenario acts")

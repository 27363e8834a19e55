"""What may happen next. A move is one step, or one that lies in wait and one that walks into it.

Each method yields the moves of one group that make sense now, as a name and its steps.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import get_args

from gpu_conformance.checks.rules.disturbances import Disturbances
from gpu_conformance.cluster.base import API_FAULTS, HOLD_POINTS
from gpu_conformance.explore.settings import TAINT_KEY, SettingsSource
from gpu_conformance.explore.steps import Step, step
from gpu_conformance.fleet.gpu_labels import Partitioning
from gpu_conformance.fleet.model import DRIVER, PARTITION_MANAGER, GpuNode
from gpu_conformance.history import actions
from gpu_conformance.history.audit import is_write
from gpu_conformance.kube.objects import dig, is_deleting, is_ready, name_of, node_of, taints_of
from gpu_conformance.node.machine import FaultKind
from gpu_conformance.scenario.api_faults import STATUSES
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.settling import held_nodes

Move = tuple[str, list[Step]]

_ZONES = ("east", "west", "north")
_SELECTORS: list[dict[str, str]] = [{}, *({"zone": each} for each in _ZONES)]
_SIZES: list[Partitioning] = ["whole", "smallest", "largest"]
_MOST_NODES, _MOST_DRIVERS = 5, 3
_KERNEL, _SYSTEMS = "6.8.0-71-generic", ("22.04", "24.04")


class Moves:
    """For one moment of a sequence."""

    def __init__(self, context: ScenarioContext, random: Random) -> None:
        self._context, self._random, self._choose = context, random, random.choice
        self._state = state = context.state()
        self._offers = context.target.offers() | context.backend.capabilities
        self._settings = SettingsSource(context.target, random)
        self._disturbed = Disturbances.of(state)
        self._is_stopped = self._disturbed.is_stopped
        self._held = held_nodes(state)
        self._nodes = [n for _, n in sorted(state.nodes.items()) if self._has_gpu(n.name)]
        found = (each.obj for each in state.driver_configs if context.settings.driver_pools)
        self._drivers = sorted(name_of(each) for each in found if not is_deleting(each))

    def of(self, group: str) -> list[Move]:
        return list(GROUPS[group](self))

    def situation(self) -> str:
        """In so few words that it comes again."""
        nodes = self._nodes
        signs = {
            "held": self._held,
            "upgrading": any(node.upgrade for node in nodes),
            "partitioning": any(node.partitioning == "pending" for node in nodes),
            "absent": self._is_stopped or self._disturbed.is_cut_off,
        }
        return " ".join(name for name, is_so in signs.items() if is_so)

    @property
    def is_midway(self) -> bool:
        """Whether an operation stands still, or the operator cannot see what happens."""
        return bool(self._held or self._is_stopped or self._disturbed.is_cut_off)

    @property
    def is_held(self) -> bool:
        return bool(self._held)

    def workload_starts(self) -> list[Step]:
        return [step("node.run_workload", n.name) for n in self._nodes if self._takes_work(n)][:2]

    def going_on(self) -> list[Step]:
        steps = [step("faults.release_holds")] * bool(self._context.holds)
        return steps + [step("operator.start")] * self._is_stopped

    def recovery(self) -> list[Step]:
        """What takes back all that would keep the rules of rest from having their turn."""
        steps = self.going_on()
        steps += [step("faults.set_evictions", policy="allow")] * self._disturbed.has_budget
        steps += [step("faults.delete_daemon_sets")] * self._disturbed.is_edited
        for name, what in sorted(self._disturbed.broken):
            steps += [step("node.power", name, state="on")] * (what == actions.Power.verb)
            steps += [step("node.repair_gpus", name)] * (what == actions.FailGpu.verb)
            is_hidden = what == actions.SetDevices.verb
            steps += [step("node.set_devices", name, devices="visible")] * is_hidden
        return [each for each in steps if not each.on or each.on in self._state.nodes]

    def lifecycle(self) -> Iterator[Move]:
        name = (node := self._node()).name
        if len(self._nodes) < _MOST_NODES:
            unlike = self._choose([{}, {}, {"kernel": _KERNEL}, *self._other_systems(node)])
            yield "join", [step("cluster.add_node", like=name, **unlike)]
        if len(self._nodes) > 1:
            yield "leave", [step("node.leave", name)]
        machine, is_up = self._state.world.machine(name), is_ready(node.obj)
        yield "power", [step("node.power", name, state="off" if is_up else "on")]
        if is_up and machine:
            yield "reboot", [step("node.reboot", name)]
            devices = "hidden" if machine.devices == "visible" else "visible"
            yield "devices", [step("node.set_devices", name, devices=devices)]
            for other in self._other_systems(node):
                yield "new system", [step("node.change_os", name, version=other["os_version"])]

    def gpus(self) -> Iterator[Move]:
        name = (node := self._node()).name
        if is_ready(node.obj) and (machine := self._state.world.machine(name)):
            fault, gpu = (
                self._choose(get_args(FaultKind)),
                self._random.randrange(machine.gpu_count),
            )
            yield "fault", [step("node.fail_gpu", name, fault=fault, gpu=gpu)]
            yield from [("repair", [step("node.repair_gpus", name)])] if machine.faults else ()

    def marks(self) -> Iterator[Move]:
        name, labels = self._node().name, self._context.vendor.labels
        zone = self._choose(_ZONES)
        yield "relabel", [step("node.label", name, labels={"zone": zone})]
        is_cordoned = name in self._disturbed.cordoned
        yield "cordon", [step("node.uncordon" if is_cordoned else "node.cordon", name)]
        if any(each["key"] == TAINT_KEY for each in taints_of(self._state.nodes[name].obj)):
            yield "untaint", [step("node.remove_taints", name)]
        else:
            effect = self._choose(["NoSchedule", "NoExecute"])
            yield "taint", [step("node.taint", name, key=TAINT_KEY, effect=effect)]
        if opted_out := labels.opt_outs(self._state.nodes[name].obj):
            yield "opt in", [step("node.label", name, labels=dict.fromkeys(opted_out))]
        elif "opt-outs" in self._offers:
            operand = self._choose([None, None, *self._settings.operands])
            yield "opt out", [step("node.opt_out", name, operand=operand)]

    def resources(self) -> Iterator[Move]:
        if self._context.settings.driver_pools:
            free = [f"pool-{n}" for n in range(_MOST_DRIVERS) if f"pool-{n}" not in self._drivers]
            selector = self._choose(_SELECTORS)
            for name in free[:1]:
                yield "create", [step("operator.create_driver", selector=selector, name=name)]
        if self._drivers:
            name = self._choose(self._drivers)
            # Each leaves other nodes and systems out, so trying one says little of the next.
            for selector in _SELECTORS:
                yield f"select {selector}", [step("driver.select", name, selector=selector)]
            yield "delete", [step("driver.delete", name)]
        if "one-policy" in self._offers and self._state.in_force() and not self.is_midway:
            yield "new policy", [step("faults.delete_policy"), step("faults.copy_policy")]
        yield "delete by hand", [step("faults.delete_daemon_sets")]
        if not self._disturbed.is_edited and not self._is_stopped:
            yield "edit by hand", [step("faults.edit_daemon_sets", image="edited.example/x:1")]

    def settings(self) -> Iterator[Move]:
        if self._state.in_force():
            yield "configure", [step("operator.configure", **self._settings.some(0.4))]
            yield "limits", [step("operator.configure", **self._settings.limits())]
            if not self.is_midway and not self._context.settings.driver_pools:
                yield "chart", [step("helm_release.upgrade", **self._settings.some(0.3))]

    def fields(self) -> Iterator[Move]:
        has_own_kind = self._drivers and "one-policy" in self._offers
        for role in ("main", "driver")[: 1 + bool(has_own_kind)] if self._state.in_force() else ():
            path, value = self._settings.field("main" if role == "main" else "driver")
            yield f"{role} field", [step("operator.set_field", path=path, value=value, role=role)]

    def upgrades(self) -> Iterator[Move]:
        if not (upgrade := self._upgrade()):
            return
        yield "upgrade", upgrade
        if HOLD_POINTS in self._offers and not self._context.holds:
            name = self._node().name
            yield "held at the stop", [step("cluster.hold_old_drivers"), *upgrade]
            yield "held at a stop", [step("node.hold", name, step="stop"), *upgrade]
            point, fail = self._choose(["start", "ready"]), self._random.random() < 0.2
            yield "held later", [step("node.hold", name, step=point, fail=fail), *upgrade]

    def partitions(self) -> Iterator[Move]:
        able = [
            (node.name, size)
            for node in self._nodes
            if self._state.operands_on(node.name, PARTITION_MANAGER)
            for size in self._other_partitionings(node)
        ]
        if able and "mig" in self._offers:
            name, size = self._choose(able)
            partition = step("node.partition", name, partitioning=size)
            yield "partition", [partition]
            if HOLD_POINTS in self._offers and not self._context.holds:
                fail = self._random.random() < 0.15
                yield "held", [step("node.hold", name, step="repartition", fail=fail), partition]

    def pods(self) -> Iterator[Move]:
        name = self._node().name
        present = {self._state.operand(pod) or "" for pod in self._state.operands_on(name)}
        if present and is_ready(self._state.nodes[name].obj):
            operand = self._choose(sorted(present))
            deletion = step("node.delete_pod", name, operand=operand)
            yield "delete", [deletion]
            if HOLD_POINTS in self._offers and not self._context.holds:
                point = self._choose(["start", "ready", "stop"])
                yield "held", [step("node.hold", name, step=point, component=operand), deletion]

    def workloads(self) -> Iterator[Move]:
        busy = sorted({node_of(pod) for pod in self._state.workloads} & self._state.nodes.keys())
        if free := [n.name for n in self._nodes if n.name not in busy and self._takes_work(n)]:
            sort = self._choose([{}, {}, {"has_local_storage": True}, {"has_sidecar_first": True}])
            yield "start", [step("node.run_workload", self._choose(free), **sort)]
        if busy:
            yield "end", [step("node.end_workloads", self._choose(busy))]
            policy = "allow" if self._disturbed.has_budget else "forbid"
            yield "budget", [step("faults.set_evictions", policy=policy)]

    def process(self) -> Iterator[Move]:
        if self._is_stopped:
            yield "start", [step("operator.start")]
        elif not self._disturbed.is_cut_off:
            yield "kill", [step("operator.kill")]
            yield "stop", [step("operator.stop")]

    def api(self) -> Iterator[Move]:
        if API_FAULTS not in self._offers or self._is_stopped or self._disturbed.is_cut_off:
            return
        yield "cut", [step("api_faults.cut_watches")]
        yield "away", [step("api_faults.take_away")]
        watched = self._choose(["", "nodes", "pods", "daemonsets"])
        yield "delay", [step("api_faults.delay_watches", resource=watched)]
        # Several lie in wait at once, since a cause may bring no write of some kind.
        resources = self._written_resources()
        for name, cause in self._causes_of_writes():
            # Each pair is a move of its own, so the search comes to those that it has not tried.
            for fault in ("refusal", "kill_after_write", "lose_answer"):
                armed = [each for resource in resources for each in self._arm(fault, resource)]
                yield f"{fault} in {name}", [*armed, *cause]

    def _arm(self, fault: str, resource: str) -> list[Step]:
        given = {"nth": self._choose([1, 1, 1, 1, 2, 3]), "resource": resource}
        if fault != "refusal":
            return [step(f"api_faults.{fault}", **given)]
        # A client hides a single 409 or 429 by trying again, and then meets the next.
        statuses = self._random.sample(STATUSES, self._choose([1, 3, 3]))
        return [step("api_faults.fail_write", status=each, **given) for each in statuses]

    def _causes_of_writes(self) -> Iterator[Move]:
        if self._held:
            yield "what was held", [step("faults.release_holds", but_api_faults=True)]
            return
        yield from [("an upgrade", upgrade)] if (upgrade := self._upgrade()) else ()
        changes = [*self.lifecycle(), *self.marks(), *self.settings()]
        yield from (move for move in changes if move[0] in ("join", "opt out", "configure"))
        if selections := [steps for name, steps in self.resources() if name.startswith("select")]:
            yield "select", self._choose(selections)

    def _written_resources(self) -> list[str]:
        """The two that every operator writes, and at times another that this one has."""
        entries = self._context.recorder.entries_from(0)
        written = {each.data["resource"] for each in entries if is_write(each)}
        return sorted({"nodes", "daemonsets", self._choose(["nodes", "pods", *sorted(written)])})

    def _upgrade(self) -> list[Step]:
        """To the version that is not asked for. Other settings may change with it."""
        old, new = self._context.target.file.driver_versions
        others = self._settings.some(0.35)
        others = {k: v for k, v in others.items() if v != [DRIVER] and k != "auto_upgrade"}
        if self._drivers:
            name = self._choose(self._drivers)
            version = old if self._state.in_force(name)[0].version == new else new
            return [step("driver.upgrade_to", name, version=version)]
        if self._context.settings.driver_pools or not self._state.in_force():
            return []
        version = old if self._state.in_force()[0].version == new else new
        return [step("operator.configure", driver_version=version, **others)]

    def _node(self) -> GpuNode:
        """Mostly the one on which an operation stands still."""
        held = [node for node in self._nodes if node.name in self._held]
        return self._choose(held if held and self._random.random() < 0.8 else self._nodes)

    def _other_systems(self, node: GpuNode) -> list[dict[str, str]]:
        """Only where a driver resource makes a pool for each."""
        machine = self._state.world.machine(node.name)
        has_pools = self._context.settings.driver_pools and "any-system" in self._offers
        return [
            {"os_version": v} for v in _SYSTEMS if has_pools and machine and v != machine.os_version
        ]

    def _takes_work(self, node: GpuNode) -> bool:
        offered = dig(node.obj, "status", "allocatable", default={}).items()
        is_gpu = self._context.vendor.labels.is_gpu_resource
        is_open = is_ready(node.obj) and not (node.fenced_by or taints_of(node.obj))
        return is_open and any(is_gpu(name) and amount != "0" for name, amount in offered)

    def _has_gpu(self, name: str) -> bool:
        return bool((machine := self._state.world.machine(name)) and machine.gpu)

    def _other_partitionings(self, node: GpuNode) -> list[Partitioning]:
        machine, name_of_size = (
            self._state.world.machine(node.name),
            self._context.vendor.labels.partitioning_name,
        )
        if not (machine and machine.gpu and machine.gpu.profiles):
            return []
        now = node.asked_partitioning or name_of_size("whole", machine.gpu)
        return [each for each in _SIZES if name_of_size(each, machine.gpu) != now]


GROUPS: dict[str, Callable[[Moves], Iterator[Move]]] = {
    each.__name__: each
    for each in (
        *(Moves.lifecycle, Moves.marks, Moves.resources, Moves.settings, Moves.fields),
        Moves.gpus,
        *(Moves.upgrades, Moves.partitions, Moves.pods, Moves.workloads, Moves.process, Moves.api),
    )
}

"""The default backend: a real control plane on loopback, with simulated nodes."""

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from gpu_conformance.cluster import base, setup
from gpu_conformance.cluster.baseline import Baseline
from gpu_conformance.cluster.canary import Canary
from gpu_conformance.cluster.control_plane import SYSTEM_NODE, ControlPlane
from gpu_conformance.cluster.list_queue import queue_lists
from gpu_conformance.cluster.memory_budget import MemoryBudget
from gpu_conformance.cluster.meter import Meter
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.cluster.workstation import find_workstation
from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import REQUEST_SECONDS, Api
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.kinds import CONFIG_MAP, NAMESPACE
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.machine import (
    HARNESS_NAMESPACE,
    MachineState,
    machine_patch,
    machine_reference,
)
from gpu_conformance.node.probe import PROBE_LABELS, PROBES
from gpu_conformance.sim.config import LEASE_SECONDS, Programs, Rule, SimulatorConfig
from gpu_conformance.sim.logs import log_file
from gpu_conformance.tools.cgroups import memory_limit
from gpu_conformance.tools.children import Child

_SYSTEM = MachineState(SYSTEM_NODE, "ubuntu", "24.04", "6.8.0-60-generic")
_PROBE = Rule(mode="model", pod_labels=PROBE_LABELS, entry="gpu_conformance.sim.probe_model:run")
# Beyond so many nodes, leases are renewed less often, or they would take a core by themselves.
_NODES_AT_USUAL_LEASE = 100
# The canary queues behind the operands' pods, of which a large cluster has thousands.
_NODES_AT_USUAL_PATIENCE = 25
# Up to so many nodes, lists are too small to be worth the CPU time of flow control.
_NODES_WITHOUT_FLOW_CONTROL = 25
_LEAST_FREE_BYTES = 1 << 20


class Embedded(base.Backend):
    name = "embedded"

    def __init__(
        self,
        programs: Programs,
        kubernetes_version: str | None = None,
        gpus: str = "fake",
        nodes: int = 0,
        budget: Callable[[], MemoryBudget] = lambda: MemoryBudget(memory_limit()),
        system_labels: Mapping[str, str] | None = None,
    ) -> None:
        """`budget` is asked at the start, when the scenarios and their topologies are known."""
        self._budget = budget
        self._system = replace(_SYSTEM, labels=dict(system_labels or {}))
        self.nodes = nodes
        self.workstation, self._gpu_trouble = find_workstation(gpus)
        fakes = {base.FAKE_GPUS, base.HOLD_POINTS, base.NODE_LIFECYCLE, base.REBOOT}
        fakes |= {base.SIMULATED_NODES, base.API_FAULTS}
        self.capabilities = frozenset({base.INSTALL, PROBES, *(() if gpus == "real" else fakes)})
        self.children: list[Child] = []
        self._programs = programs
        self._kubernetes_version = kubernetes_version
        self._clean_up = ExitStack()

    def start(self, crds: Sequence[Obj], namespaces: Sequence[str]) -> None:
        self._folder = self._clean_up.enter_context(scratch_folder())
        budget = self._budget()
        is_large = budget.nodes > _NODES_WITHOUT_FLOW_CONTROL
        plane = ControlPlane(self._folder, self._kubernetes_version, budget)
        self._clean_up.callback(plane.stop)
        self.children, self.kubeconfig = plane.children, plane.kubeconfig
        self.audit_log, self.live_log = plane.audit_log, log_file(self._folder)
        plane.start_api(flow_control=is_large)
        self.client = Client(plane.connection)
        self._clean_up.callback(self.client.close)
        run, api = self.client.run, self.client.api

        run(setup.poll("the API server", lambda: _is_set_up(api), self.check_alive))
        if is_large:
            run(queue_lists(api))
        # Before the controllers, whose garbage collector would notice them only 30 s later.
        run(setup.install_crds(api, crds, self.check_alive))
        lease_seconds = round(LEASE_SECONDS * max(1, self.nodes / _NODES_AT_USUAL_LEASE))
        plane.start_controllers(lease_seconds)
        config = SimulatorConfig(
            server=plane.connection.server,
            ca_file=plane.ca_file,
            token=plane.token,
            kubelet_version=run(api.request("GET", "/version"))["gitVersion"],
            folder=self._folder,
            programs=self._programs.model_copy(update={"rules": [_PROBE, *self._programs.rules]}),
            lease_seconds=lease_seconds,
        )
        self.children.append(setup.start_simulator(config))
        run(setup.make_namespaces(api, [HARNESS_NAMESPACE, *namespaces], self.check_alive))
        self.add_node(self._system)
        patience = REQUEST_SECONDS * max(1, self.nodes / _NODES_AT_USUAL_PATIENCE)
        self.canary = Canary(api, self.check_alive, patience)
        run(self.canary.start(SYSTEM_NODE, self.idle_image, setup.START_SECONDS))
        self.baseline = Baseline(api)
        run(self.baseline.take())

    def stop(self) -> None:
        self._clean_up.close()

    def check_alive(self) -> None:
        # The API server would serve on, and leave requests out of its audit log.
        if shutil.disk_usage(self._folder).free < _LEAST_FREE_BYTES:
            raise HarnessError(f"the disk of {self._folder.parent} is full: name another in TMPDIR")
        for child in self.children:
            child.check_alive()

    def another(self) -> "Embedded":
        version, labels = self._kubernetes_version, self._system.labels
        return Embedded(self._programs, version, "fake", self.nodes, self._budget, labels)

    def meter(self) -> Meter:
        return Meter(lambda: self.children)

    def add_node(self, machine: MachineState) -> str:
        self.client.run(self.client.api.create(CONFIG_MAP, machine.to_config_map()))
        return machine.name

    def remove_node(self, name: str) -> None:
        self.client.run(self.client.api.delete(CONFIG_MAP, machine_reference(name)))

    def reboot(self, name: str) -> None:
        patch = machine_patch(boot=time.time_ns())
        self.client.run(self.client.api.patch(CONFIG_MAP, machine_reference(name), patch))

    def facts(self) -> dict[str, str]:
        return {"this machine's GPU": f"not used: {self._gpu_trouble}"} if self._gpu_trouble else {}

    def take_logs(self) -> str:
        return setup.take_simulator_logs(log_file(self._folder))


async def _is_set_up(api: Api) -> bool:
    """The API server answers before it has made the roles and classes that pods rely on."""
    async with api.stream("/readyz", {}):
        return bool(await api.find(NAMESPACE, "default"))

"""One kind cluster. The operator runs on its control plane, and the topology on its workers."""

import base64
import json
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import yaml

from gpu_conformance.cluster import base, setup
from gpu_conformance.cluster.baseline import Baseline
from gpu_conformance.cluster.canary import Canary
from gpu_conformance.cluster.kind import config, logs, node_setup
from gpu_conformance.cluster.kind.prerequisites import is_version
from gpu_conformance.cluster.kind.records import Record
from gpu_conformance.cluster.kind.target_images import TargetImages
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.kube.api import REQUEST_SECONDS
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD
from gpu_conformance.kube.objects import Obj, name_of
from gpu_conformance.node.machine import (
    HARNESS_NAMESPACE,
    MachineState,
    machine_patch,
    machine_reference,
)
from gpu_conformance.sim.config import RealNodes, SimulatorConfig
from gpu_conformance.sim.logs import log_file
from gpu_conformance.sim.real_node import withdraw
from gpu_conformance.tools.children import Child
from gpu_conformance.tools.docker import docker, engine_id, name_on_node

# For the chart's other Deployments, whose images are not on the real nodes.
_SIMULATED_SYSTEM = MachineState(
    "system", "ubuntu", "24.04", "6.8.0-60-generic", labels={config.SYSTEM: "simulated"}
)


@dataclass(frozen=True)
class KindOptions:
    node_image: str
    # Asked when the cluster is made, by which time the scenarios have been chosen.
    workers: Callable[[], int]
    kubernetes_version: str | None = None
    keep: bool = False


class Kind(base.Backend):
    name = "kind"
    capabilities = frozenset(
        {base.INSTALL, base.FAKE_GPUS, base.HOLD_POINTS, base.NODE_LIFECYCLE, base.REBOOT}
    )

    def __init__(self, options: KindOptions, images: TargetImages) -> None:
        # Real operands take seconds to start, and 10 s more to restart a second time.
        self.slowness = 5.0 if images.has_agents else 2.0
        # Set once `--keep-cluster` has kept it.
        self.kept: Record | None = None
        self._options = options
        self._target_images = images
        self._children: list[Child] = []
        self._workers: dict[str, Obj] = {}
        # A name is given once in a scenario, so that it never stands for two machines.
        self._given: list[str] = []
        self._clean_up = ExitStack()

    def start(self, crds: Sequence[Obj], namespaces: Sequence[str]) -> None:
        self._record = record = Record.new(engine_id())
        self._clean_up.callback(self._dispose)
        self._system = f"{record.name}-control-plane"
        self.fetch_log = partial(logs.read_running_node, self._system)
        workers = self._options.workers() if self._target_images.has_agents else 0
        images = self._target_images.build(record)
        token = config.write_config(record.folder, workers)
        record.create_cluster(self._options.node_image)
        self._connect(token)
        run, api, alive = self.client.run, self.client.api, self.check_alive
        version = run(api.request("GET", "/version"))["gitVersion"]
        if (wanted := self._options.kubernetes_version) and not is_version(version, wanted):
            raise InputError(f"--kind-image has Kubernetes {version}, not {wanted}")

        run(setup.install_crds(api, crds, alive))
        run(node_setup.set_system_node_apart(api, self._system, alive))
        self._workers = run(node_setup.withdraw_workers(api, self._system))
        record.load(*images)
        record.untag_images()
        for node in (self._system, *self._workers):
            name_on_node(node, record.image("operator"), [self._target_images.operator_image])
        if self._target_images.has_agents:
            self.idle_image = record.image("idle")
        run(setup.make_namespaces(api, [HARNESS_NAMESPACE, *namespaces], alive))
        run(node_setup.let_pods_obey_holds(api))
        self._start_simulator(token, version)
        if not self._target_images.has_agents:
            self._add_machine(_SIMULATED_SYSTEM)
            run(setup.poll("the system node", lambda: api.find(NODE, "system"), alive))
        run(node_setup.await_deployments(api, alive))
        self.canary = Canary(api, alive, REQUEST_SECONDS * self.slowness)
        # With the host's network it starts much faster.
        pause = self._pause_image()
        run(self.canary.start(self._system, pause, setup.START_SECONDS, hostNetwork=True))
        run(self._await_vacant(list(self._workers)))
        self.baseline = Baseline(api, real_kubelets=True)
        run(self.baseline.take())

    def stop(self) -> None:
        self._clean_up.close()
        # It is started again after a scenario that has changed the CRDs.
        self._children, self._workers, self._given = [], {}, []

    def check_alive(self) -> None:
        for child in self._children:
            child.check_alive()

    def add_node(self, machine: MachineState) -> str:
        if free := [name for name in sorted(self._workers) if name not in self._given]:
            machine = replace(machine, name=free[0])
            self._given.append(machine.name)
        self._add_machine(machine)
        return machine.name

    def remove_node(self, name: str) -> None:
        self.client.run(self.client.api.delete(CONFIG_MAP, machine_reference(name)))

    def reboot(self, name: str) -> None:
        patch = machine_patch(boot=time.time_ns())
        self.client.run(self.client.api.patch(CONFIG_MAP, machine_reference(name), patch))

    def take_logs(self) -> str:
        simulated = setup.take_simulator_logs(log_file(self._record.folder))
        lines = [line for node in (self._system, *self._given) for line in logs.read_node(node)]
        return simulated + "".join(sorted(lines, key=lambda line: line.partition(" ")[0]))

    def facts(self) -> dict[str, str]:
        real = f"the first {len(self._workers)} of a scenario are real workers; others simulated"
        return {
            "kind cluster": self._record.name,
            "node image": self._options.node_image,
            "nodes": real if self._workers else "simulated; the operator's own node is real",
            "chart values patched to pin the operator": json.dumps(self._target_images.pin),
        }

    def reset(self) -> None:
        """A worker is free again only when its kubelet has seen every container end."""
        run, api = self.client.run, self.client.api
        # The holds and the machines.
        for kind, record in run(self.baseline.additions(HARNESS_NAMESPACE, [CONFIG_MAP])):
            run(api.delete(kind, record))
        run(self.baseline.stop_operators())
        run(self._await_vacant(self._given))
        self._given = []
        super().reset()

    def _dispose(self) -> None:
        if self._options.keep and self._record.kubeconfig.exists():
            self._record.keep()
            self.kept = self._record
        else:
            self._record.remove()

    def _connect(self, token: str) -> None:
        folder = self._record.folder
        cluster = yaml.safe_load(self._record.kubeconfig.read_text())["clusters"][0]["cluster"]
        (folder / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
        self._server = cluster["server"]
        connection = Connection(self._server, folder / "ca.crt", lambda: token)
        self.kubeconfig = connection.write_kubeconfig(folder / "kubeconfig")
        self.audit_log = config.audit_log(folder)
        self.client = Client(connection)
        self._clean_up.callback(self.client.close)

    def _start_simulator(self, token: str, version: str) -> None:
        real = RealNodes(
            system=self._system,
            workers=self._workers,
            operator_image=self._target_images.operator_image,
            stand_in_images=self._target_images.stand_in_images,
        )
        settings = SimulatorConfig(
            server=self._server,
            ca_file=self._record.folder / "ca.crt",
            token=token,
            kubelet_version=version,
            folder=self._record.folder,
            programs=self._target_images.programs,
            real=real,
        )
        self._children.append(simulator := setup.start_simulator(settings))
        self._clean_up.callback(simulator.stop)

    def _add_machine(self, machine: MachineState) -> None:
        self.client.run(self.client.api.create(CONFIG_MAP, machine.to_config_map()))

    def _pause_image(self) -> str:
        """The cheapest container that a kubelet can start."""
        names = docker("exec", self._system, "ctr", "--namespace=k8s.io", "images", "ls", "-q")
        if pause := next((name for name in names.split() if "/pause:" in name), None):
            return pause
        raise HarnessError(f"the node image {self._options.node_image} has no pause image")

    async def _await_vacant(self, workers: list[str]) -> None:
        async def are_vacant() -> bool:
            api = self.client.api
            if any(name_of(node) in workers for node in await api.list(NODE)):
                return False
            for name in workers:
                if await api.list(POD, fieldSelector=f"spec.nodeName={name}", limit="1"):
                    # A DaemonSet may have made one more before it saw the node go.
                    await withdraw(api, name)
                    return False
            return True

        await setup.poll("the workers' pods to end", are_vacant, self.check_alive, pause=0.3)

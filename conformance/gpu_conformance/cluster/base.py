"""What a scenario may ask of any cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gpu_conformance.cluster.baseline import Baseline
from gpu_conformance.cluster.canary import Canary
from gpu_conformance.cluster.meter import Meter
from gpu_conformance.cluster.topology import Nodes
from gpu_conformance.history.scope import Scope
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.machine import MachineState

# Capabilities. A scenario that needs one that its backend lacks is skipped by that name.
INSTALL = "install-operator"
FAKE_GPUS = "fake-gpus"
HOLD_POINTS = "hold-points"
NODE_LIFECYCLE = "node-lifecycle"
REBOOT = "reboot"
# Any number of nodes, which take any image without pulling it.
SIMULATED_NODES = "simulated-nodes"
# A proxy can be put between the operator and the API server.
API_FAULTS = "api-faults"


class Backend(ABC):
    """One per worker. It is started once and reset between scenarios."""

    name: str
    capabilities: frozenset[str]
    # How much longer than on the embedded cluster a healthy step may take.
    slowness = 1.0
    # As `--nodes` gives it; 0 for the small clusters of all other scenarios.
    nodes = 0
    # For pods of the harness's own that only have to run.
    idle_image = "gpu-conformance/idle"
    idle_command: Sequence[str] = ()
    # Whether resourceVersions order events across kinds, as they do on a single etcd.
    is_ordered = True
    # The cluster has an operator of its own, which scenarios judge and do not install.
    has_operator = False
    # A scenario has waited in vain for that operator to run.
    operator_is_overdue = False
    # The GPU nodes that it has of its own for scenarios. None if each scenario brings its nodes.
    own_nodes: Sequence[str] | None = None
    # Those of `--topology`, which take the place of each scenario's own.
    given_nodes: Nodes | None = None
    # This machine with its real GPUs, for scenarios that only look.
    workstation: MachineState | None = None
    probe_namespace = "default"
    # By capability, the option that would bring it.
    options: Mapping[str, str] = {}

    # Set by `start`.
    client: Client
    kubeconfig: Path
    canary: Canary
    baseline: Baseline
    # What may be recorded; None for everything.
    scope: Scope | None = None
    audit_log: Path | None = None
    # The containers' output as it is written, in the form of `sim.logs`.
    live_log: Path | None = None
    # Where a real kubelet keeps the operator's output: returns all of it, in the same form.
    fetch_log: Callable[[], list[str]] | None = None

    @abstractmethod
    def start(self, crds: Sequence[Obj], namespaces: Sequence[str]) -> None:
        """The CRDs and namespaces are made now and outlast every reset."""

    @abstractmethod
    def stop(self) -> None:
        """Safe to call after a `start` that failed halfway."""

    @abstractmethod
    def check_alive(self) -> None:
        """Raises HarnessError, with the cause, if a part of the cluster is known to have died."""

    @abstractmethod
    def add_node(self, machine: MachineState) -> str:
        """Starts the node's joining, and returns the name that it will have."""

    @abstractmethod
    def remove_node(self, name: str) -> None: ...

    @abstractmethod
    def reboot(self, name: str) -> None:
        """Starts a reboot, after which the node has a new boot id."""

    def evict(self, node: str, only_with_gpus: bool, first: Callable[[], None]) -> None:
        """Other people's pods, which only an existing cluster has. Before any, `first` runs."""
        return

    @abstractmethod
    def take_logs(self) -> str:
        """The containers' output since the last call, in the form of `sim.logs`."""

    def idle_container(self, name: str) -> Obj:
        command = {"command": list(self.idle_command)} if self.idle_command else {}
        return {"name": name, "image": self.idle_image, **command}

    def facts(self) -> dict[str, str]:
        """What a reader of the report should know of this cluster, such as a patch it applies."""
        return {}

    def another(self) -> "Backend | None":
        """A second cluster of the same sort, not yet started, where that is cheap."""
        return None

    def meter(self) -> Meter | None:
        """A meter that starts now. None unless the cluster runs as processes of ours."""
        return None

    def reset(self) -> None:
        self.client.run(self.baseline.restore())

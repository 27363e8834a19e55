"""What a scenario may ask of any cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from gpu_conformance.cluster.baseline import Baseline
from gpu_conformance.cluster.canary import Canary
from gpu_conformance.cluster.meter import Meter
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

    # Set by `start`.
    client: Client
    kubeconfig: Path
    canary: Canary
    baseline: Baseline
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

    @abstractmethod
    def take_logs(self) -> str:
        """The containers' output since the last call, in the form of `sim.logs`."""

    def facts(self) -> dict[str, str]:
        """What a reader of the report should know of this cluster, such as a patch it applies."""
        return {}

    def meter(self) -> Meter | None:
        """One that starts now, if the cluster's processes are ours to measure."""
        return None

    def reset(self) -> None:
        self.client.run(self.baseline.restore())

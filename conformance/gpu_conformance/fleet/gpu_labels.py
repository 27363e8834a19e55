"""The optional part of a vendor that knows its labels, annotations and resources on nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.gpus import Gpu, Layout
from gpu_conformance.node.machine import GpuModel, MachineState

Partitioning = Literal["whole", "smallest", "largest", "balanced", "unknown"]


@dataclass(frozen=True)
class Sharing:
    """Each GPU is offered several times."""

    replicas: int
    # Or "mps".
    way: str = "time-slicing"
    # The replicas are a resource of another name.
    renamed: bool = False


@dataclass(frozen=True)
class Advertised:
    """What a node should say of its GPUs. A label that is None must be absent."""

    labels: Mapping[str, str | None]
    resources: Mapping[str, int]
    layouts: Sequence[Layout]
    # Labels that need to be right only if they are there.
    details: Mapping[str, str] = field(default_factory=dict)


class GpuLabels(Protocol):
    # Of all keys and resources that the operator writes.
    prefixes: tuple[str, ...]
    product_key: str
    partitioning_key: str
    # The taint that a user must put on a node until the label `partitioned_key` gives an outcome.
    partitioning_taint: Obj | None
    partitioned_key: str
    # Those by which Node Feature Discovery shows that a node has a GPU.
    discovery_keys: Sequence[str]
    # Others' DaemonSets select this label, to be sent off a node while its driver is replaced.
    client_key: str | None

    def opt_out(self, operand: str | None) -> dict[str, str]:
        """The labels by which a user keeps one operand off a node, or all."""

    def opt_outs(self, node: Obj) -> list[str]:
        """The keys of those that it has. Opting out of all operands may erase them."""

    def is_written_by_operator(self, key: str, value: object) -> bool:
        """Whether the operator or an operand gives nodes this label or annotation, not a user."""

    def steering_keys(self, node: Obj) -> list[str]:
        """Those of the operator's labels that would steer the next installation."""

    def upgrade_marks(self, node: Obj) -> Iterator[str]:
        """Labels and annotations by which it says that its driver is upgraded automatically."""

    def upgrade_fence(self, node: Obj) -> tuple[str, str | None] | None:
        """The taint's key or "cordon" by which an upgrade has fenced it, and its step's label."""

    def gpu_facts(self, node: Obj) -> dict[str, str]:
        """The labels and allocatable resources in which a node describes its GPUs."""

    def is_gpu_resource(self, name: str) -> bool: ...

    def products(self, model: GpuModel) -> list[str]:
        """The healthy values of the product label. The first names the whole GPU."""

    def model_in(self, product: str) -> str:
        """A product label without its suffixes."""

    def hardware(self, node: Obj, models: Sequence[GpuModel]) -> tuple[GpuModel, int] | None:
        """Which of the models the node's labels name, and how many of it there are."""

    def partitioning_name(self, partitioning: Partitioning, model: GpuModel) -> str:
        """The value under `partitioning_key` that asks for it."""

    def can_partition(self, node: Obj) -> bool: ...

    def is_partitioned(self, node: Obj) -> bool:
        """Whether the node is asked to have GPUs that are not whole, or says that it has."""

    def as_asked(self, strategy: str, node: Obj, machine: MachineState) -> Advertised:
        """What it should advertise under the partitioning that its label asks for."""

    def contradictions(self, strategy: str, node: Obj) -> Iterator[str]:
        """Where its labels and resources disagree with its partitioning or each other."""


class GpuSharing(Protocol):
    """The optional part of a vendor whose device plugin shares GPUs as a ConfigMap says."""

    # The node label that names one of the ConfigMap's entries.
    sharing_key: str

    def sharing_entry(self, shared: Sharing | None) -> str: ...

    def as_shared(self, alone: Advertised, shared: Sharing | None) -> Advertised: ...


class Probing(Protocol):
    """The optional part of a vendor whose GPUs a probe pod can read."""

    def runtime_class(self, config: Obj, sees_all: bool) -> str | None:
        """That of the pod which reads all GPUs, or of the one which stands for a workload."""

    def why_unreadable(self, config: Obj) -> str | None:
        """Why no pod can be shown all GPUs, if none can."""

    def profile_of(self, resource: str) -> str | None:
        """The one size of partition that a resource stands for, if it does."""

    def as_read(self, strategy: str, node: Obj, gpus: Sequence[Gpu], reading: Obj) -> Advertised:
        """What it should advertise, given what a probe has read there."""

    def probe_env(self, sees_all: bool) -> dict[str, str]:
        """What makes the container runtime give a pod the management library."""

"""What the harness must also know of a vendor's API to judge a cluster that it did not build."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from gpu_conformance.dialects.base import Dialect, UpgradePolicy
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.gpus import Gpu
from gpu_conformance.node.machine import GpuModel


@dataclass(frozen=True)
class Truth:
    """What a node with certain GPUs should say. A label that is None must be absent."""

    # Those that every operator publishes.
    identity: Mapping[str, str | None]
    # Those that need to be right only if they are there.
    details: Mapping[str, str]
    resources: Mapping[str, int]


class LiveDialect(Protocol):
    # Of the node labels, annotations and resources that the operator writes.
    prefix: str
    runtime_class: str
    # The node label that says how far a driver's upgrade is.
    upgrade_label: str

    def has_gpu(self, node: Obj) -> bool: ...

    def is_gpu_resource(self, name: str) -> bool: ...

    def profile_of(self, resource: str) -> str | None:
        """The one size of instance that a resource stands for, if it does."""

    def is_being_upgraded(self, node: Obj) -> bool:
        """Whether the node's turn has come; one that waits for it is not."""

    def is_cordoned_for_upgrade(self, node: Obj) -> bool:
        """Whether the operator would lift the node's cordon when its upgrade ends."""

    def is_written_by_operator(self, key: str, value: object) -> bool:
        """Whether the operator or an operand gives nodes this label or annotation, not a user."""

    def can_partition(self, node: Obj) -> bool: ...

    def is_partitioned(self, node: Obj) -> bool:
        """Whether the node is asked to have GPUs that are not whole, or says that it has."""

    def is_paused(self, node: Obj) -> bool:
        """Whether one operand has sent others off the node for a while."""

    def unjudgeable(self, world: World, node: Obj) -> str | None:
        """Why `Dialect.wanted` does not describe this node."""

    def switches(self, node: Obj) -> list[str]:
        """The labels by which a user turned operands off, which opting out may erase."""

    def strategy(self, world: World) -> str: ...

    def uses_pools(self, world: World) -> bool: ...

    def operand_namespace(self, policy: Obj) -> str | None: ...

    def driver_version(self, resource: Obj) -> str | None:
        """What a policy or driver resource asks for, as `Dialect.runs_driver` takes it."""

    def operand_labels(self, resource: Obj) -> Mapping[str, str]: ...

    def upgrade_limits(self, resource: Obj, policy: Obj) -> UpgradePolicy | None:
        """None if upgrades are not automatic."""

    def model_in(self, product: str) -> str:
        """A product label without its suffixes."""

    def hardware(self, node: Obj, models: Sequence[GpuModel]) -> tuple[GpuModel, int] | None:
        """Which of the models the node's labels name, and how many of it there are."""

    def contradictions(self, world: World, node: Obj) -> Iterator[str]:
        """Where a node's labels and resources disagree with its partitioning or each other."""

    def truth(self, world: World, node: Obj, gpus: Sequence[Gpu], reading: Obj) -> Truth: ...

    def probe_env(self, sees_all: bool) -> dict[str, str]:
        """What makes the container runtime give a pod the management library."""


def live(dialect: Dialect) -> LiveDialect:
    from gpu_conformance.dialects.nvidia import Nvidia
    from gpu_conformance.dialects.nvidia.live import LiveNvidia

    known: dict[type, type[LiveDialect]] = {Nvidia: LiveNvidia}
    return known[type(dialect)]()

"""What the harness needs to know about a vendor's API."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, labels_of, name_of
from gpu_conformance.node.gpus import Layout
from gpu_conformance.node.machine import GpuModel, MachineState

# Components that suites and requirements name. A dialect may know more.
DRIVER = "driver"
DEVICE_PLUGIN = "device-plugin"
FEATURE_DISCOVERY = "feature-discovery"
METRICS_EXPORTER = "metrics-exporter"
PARTITION_MANAGER = "mig-manager"

# Marks what a scenario made itself, which no operator answers for.
MADE_BY_SCENARIO = "gpu-conformance/made-by-scenario"
WORKLOAD_LABELS = {MADE_BY_SCENARIO: "workload"}


def users_labels_note(node: str) -> str:
    """The name of the note that lists the labels which a scenario gave one of its own nodes."""
    return f"labels given to {node}"


def users_labels(world: World, node: Obj) -> Mapping[str, str]:
    """An operator must not be able to excuse itself by labelling a node as opted out.

    On a node that no scenario brought, we cannot tell who wrote a label.
    """
    labels, given = labels_of(node), world.notes.get(users_labels_note(name_of(node)))
    return labels if given is None else {k: v for k, v in labels.items() if given.get(k) == v}


Strategy = Literal["single", "mixed"]
Partitioning = Literal["whole", "smallest", "largest", "balanced", "unknown"]


@dataclass(frozen=True)
class Wanted:
    """One DaemonSet that the user's specs call for, worked out from them and the nodes alone."""

    component: str
    nodes: frozenset[str]
    # Why each other node should have no pod of it.
    excluded: Mapping[str, str]
    # For a pool of a driver resource: that resource's UID, and the operating system.
    owner: str | None = None
    pool: str | None = None

    def __str__(self) -> str:
        return f"{self.component} for {self.pool}" if self.pool else self.component


@dataclass(frozen=True)
class UpgradePolicy:
    max_parallel: int = 1
    max_unavailable: int | str = "25%"


@dataclass(frozen=True)
class Settings:
    """What a scenario asks of an installation; None leaves the chart's default."""

    driver_version: str | None = None
    # Driver resources, not the policy, own the driver.
    driver_pools: bool = False
    disabled: Sequence[str] = ()
    # On top of the toleration of the vendor's GPU taint.
    tolerations: Sequence[Obj] | None = None
    pod_labels: Mapping[str, str] | None = None
    upgrades: UpgradePolicy | None = None
    mig_strategy: Strategy | None = None
    # The rest are for the bundled suites alone.
    enabled: Sequence[str] = ()
    # Every operand and sidecar that is off by default.
    extras: bool | None = None
    auto_upgrade: bool | None = None
    precompiled: bool | None = None
    # With `driver_pools`, the chart makes a driver resource for all nodes.
    default_driver: bool = False
    # The name of a ConfigMap of package repositories.
    repositories: str | None = None
    service_monitor: bool | None = None
    vm_workloads: bool | None = None
    # The list of tolerations is empty, so that the operator's own default applies.
    no_tolerations: bool = False
    # Operands' pods are replaced only when someone deletes them.
    manual_rollout: bool = False
    # By operand, its environment.
    operand_env: Mapping[str, Mapping[str, str]] | None = None
    # Uninstalling takes the CRDs away.
    remove_crds: bool = False


@dataclass(frozen=True)
class Advertised:
    """What a node should say of its GPUs. A label that is None must be absent."""

    labels: Mapping[str, str | None]
    resources: Mapping[str, int]
    layouts: Sequence[Layout]


class Dialect(Hashable, Protocol):
    policy_kind: Kind
    driver_kind: Kind
    gpu_resource: str
    gpu_taint: Obj
    opt_out_labels: Mapping[str, str]
    product_label: str
    partitioning_label: str

    def wanted(self, world: World) -> list[Wanted]:
        """Every DaemonSet that should exist. One with no nodes may be absent."""

    def policy(self, world: World) -> Obj | None:
        """The policy that is in force."""

    def enabled_components(self, manifest: Sequence[Obj]) -> list[str]:
        """The operands that a rendered chart asks for."""

    def enabled_features(self, manifest: Sequence[Obj]) -> list[str]:
        """The optional modes that it switches on, named as a target file's features."""

    def component_of(self, obj: Obj) -> str | None:
        """Which operand a DaemonSet or pod is, if any."""

    def pod_labels(self, component: str) -> dict[str, str]:
        """Labels that pick out an operand's pods."""

    def is_unnoticed(self, node: Obj) -> bool:
        """Whether it has a GPU, and the operator has not yet marked it so."""

    def pool_of(self, daemon_set: Obj) -> str | None:
        """The operating system that a driver DaemonSet serves, as in `Wanted.pool`."""

    def says_ready(self, resource: Obj) -> bool:
        """Whether the status of a policy or driver resource claims that all is well."""

    def shows_trouble(self, resource: Obj) -> bool:
        """Whether any part of that status admits that something is wrong."""

    def runs_driver(self, pod: Obj, version: str) -> bool: ...

    def upgrade_state(self, node: Obj) -> str | None:
        """The step of a driver upgrade that a node is in; None when it is in none."""

    def values(self, settings: Settings) -> Obj:
        """Chart values that ask for the settings."""

    def policy_patch(self, settings: Settings) -> Obj:
        """A merge patch that asks the live policy for the settings."""

    def driver_resource(
        self, name: str, selector: Mapping[str, str], settings: Settings, crd: Obj, policy: Obj
    ) -> Obj:
        """A driver resource with the policy's image, using only fields that this CRD has."""

    def driver_patch(
        self, selector: Mapping[str, str | None] | None = None, version: str | None = None
    ) -> Obj: ...

    def product(self, model: GpuModel) -> str:
        """How the product label names a whole GPU."""

    def is_healthy_product(self, value: str, model: GpuModel) -> bool:
        """Whether a product label names the GPU, whole or partitioned, with no sign of trouble."""

    def partitioning_name(self, partitioning: Partitioning, model: GpuModel) -> str:
        """The value of `partitioning_label` that asks for it."""

    def partitioning_state(self, node: Obj) -> Literal["pending", "done", "failed"] | None: ...

    def advertised(self, world: World, machine: MachineState, node: Obj) -> Advertised:
        """What the node should advertise, given the partitioning that its label asks for."""

    def gpu_facts(self, node: Obj) -> dict[str, str]:
        """The labels and allocatable resources in which a node describes its GPUs."""

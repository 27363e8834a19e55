"""The parts of a fleet. A vendor's code makes them from its own objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from gpu_conformance.kube.objects import Obj, name_of, uid_of

# Operands that suites and requirements name. A vendor may have more.
DRIVER = "driver"
DEVICE_PLUGIN = "device-plugin"
FEATURE_DISCOVERY = "feature-discovery"
PARTITION_MANAGER = "mig-manager"

# Marks what a scenario made itself, which no operator answers for.
MADE_BY_SCENARIO = "gpu-conformance/made-by-scenario"
WORKLOAD_LABELS = {MADE_BY_SCENARIO: "workload"}
DAEMON_LABELS = {MADE_BY_SCENARIO: "daemon"}

# A main config asks for operands. A driver config asks only for a driver on the nodes it selects.
# One kind may play both roles.
Role = Literal["main", "driver"]
# The three that can be partitioned are different models, as far as the vendor has them.
GpuSort = Literal["plain", "partitionable", "partitionable-2", "partitionable-3"]


@dataclass(frozen=True)
class UpgradePolicy:
    max_parallel: int = 1
    max_unavailable: int | str = "25%"


@dataclass(frozen=True)
class Config:
    """A custom resource through which the user configures the operator."""

    obj: Obj
    role: Role = "main"
    # False for one that the operator is meant to ignore, such as a second singleton.
    in_force: bool = True

    # What its status says. `ready` is None where the API promises nothing about readiness.
    ready: bool | None = None
    # None where it has no such condition.
    conditions_say_ready: bool | None = None
    # Whether it is about the present spec. None where it does not tell.
    is_current: bool | None = None
    # Some part of the status admits that something is wrong.
    trouble: bool = False
    # The status says that the spec cannot be carried out.
    refuses: bool = False
    # Where its operands run.
    namespace: str | None = None

    # What its spec asks for. Features are named as in a target file.
    operands: Sequence[str] = ()
    features: Sequence[str] = ()
    version: str | None = None
    # None if upgrades are not automatic.
    limits: UpgradePolicy | None = None
    # They are the policy's, and so a percentage is of all nodes with a driver, not of its own.
    shares_limits: bool = False
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    # Operands' pods are replaced only when someone deletes them.
    manual_rollout: bool = False
    # How partitioned GPUs are advertised. None if that is left to each node.
    strategy: str | None = None

    @property
    def uid(self) -> str:
        return uid_of(self.obj)

    def __str__(self) -> str:
        return f"{self.obj['kind']} {name_of(self.obj)}"


@dataclass(frozen=True)
class Wanted:
    """An operand that the user's specs call for, worked out from them and the nodes alone."""

    component: str
    nodes: frozenset[str]
    # Why each other node should not have it.
    excluded: Mapping[str, str]
    # The uid of the config that asks for it. None where one main config serves all nodes.
    owner: str | None = None
    # The operating system, where a config has a DaemonSet for each.
    pool: str | None = None
    # False for a driver that is loaded with no DaemonSet.
    has_pods: bool = True
    # All nodes of the pool, also those that are excluded.
    members: frozenset[str] = frozenset()

    def __str__(self) -> str:
        return f"{self.component} for {self.pool}" if self.pool else self.component


@dataclass(frozen=True)
class Driver:
    """One loading of a driver on a node."""

    image: str
    # "ready", "ending", or words for how far it has come.
    stage: str
    # It changes whenever the driver is loaded anew.
    instance: str
    # The pod or the record that shows it.
    evidence: Obj
    # How often it has failed to load.
    failures: int = 0
    # It is a pod that the scheduler has not yet bound.
    is_unbound: bool = False
    # The name of the config that it was loaded for, where no DaemonSet shows that.
    config: str | None = None
    # Its record's tolerations, where it has no pod and they are known.
    tolerations: Sequence[Obj] | None = None
    # Its tag names the system and the kernel before the version, and not after it.
    version_is_last: bool = False

    @property
    def tag(self) -> str:
        return self.image.rpartition(":")[2]

    @property
    def is_ready(self) -> bool:
        return self.stage == "ready"

    def has_version(self, version: str) -> bool:
        if self.version_is_last:
            return self.tag.endswith(f"-{version}")
        return f"{self.tag}-".startswith(f"{version}-")


@dataclass(frozen=True, eq=False)
class GpuNode:
    """Any node, with what it shows of GPUs and of the operator's work."""

    obj: Obj
    has_gpu: bool
    # There are two while a new one waits beside the old.
    drivers: Sequence[Driver] = ()
    # It has a GPU, and the operator has not yet marked it so.
    is_unnoticed: bool = False
    # The step of a driver upgrade that it is in, which may be waiting for its turn.
    upgrade: str | None = None
    is_its_turn: bool = False
    # The API leaves it on its old driver, because a user has cordoned or labelled it.
    is_put_off: bool = False
    # Its upgrade has ended in a failure, and stays so until someone mends it.
    has_failed: bool = False
    # How workloads are kept off it, such as "cordoned".
    fenced_by: str | None = None
    # One operand has sent the others off it for a while.
    is_paused: bool = False
    # Why `Wanted` does not describe it.
    unjudgeable: str | None = None
    # Its label for the model of GPU, the partitioning that is asked for, and how far that is.
    product: str | None = None
    asked_partitioning: str | None = None
    partitioning: Literal["pending", "done", "failed"] | None = None

    @property
    def name(self) -> str:
        return name_of(self.obj)

    def runs(self, version: str | None = None) -> bool:
        """Whether a driver is ready, of that version if one is given."""
        return any(d.is_ready and (not version or d.has_version(version)) for d in self.drivers)

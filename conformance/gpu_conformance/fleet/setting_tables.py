"""The optional part of a vendor that sweeps need: tables of all that its API offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from gpu_conformance.fleet.model import Role
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj
from gpu_conformance.kube.schemas import FieldPath

# Whose settings: the policy's for containers, the policy's for VMs, or a driver resource's.
Area = Literal["containers", "vms", "pools"]
Aspect = Literal[
    "image", "every image", "pull policy", "pull secret", "env", "args", "resources",
    "label", "annotation", "toleration", "priority class", "update strategy", "host network",
    "security context", "probe", "mention", "flag", "own resources",
    # These show in the record of a driver that has no pod.
    "driver's image", "driver's args",
]  # fmt: skip


@dataclass(frozen=True)
class TracedSetting:
    """A setting with a value that nothing else has, and where that must show."""

    setting: str
    aspect: Aspect
    value: Any
    # The labels of its DaemonSets; none for all operands.
    pods: Mapping[str, str]
    # Its container; empty for the pod's first.
    container: str = ""
    # The image of its block. A container that runs it belongs to the block, in whatever pod.
    image: str = ""
    # Not every release has that DaemonSet or container.
    optional: bool = False
    # False if the value is also a default, so that it may stay when the setting goes.
    distinct: bool = True
    # How the setting stopped the operator, if it did. It has then been taken out again.
    stops: str = ""


@dataclass
class TracedSettings:
    """All settings at once. `fields` is a patch of the spec."""

    fields: Obj = field(default_factory=dict)
    # The paths of those that may be left out.
    optional: list[str] = field(default_factory=list)
    marks: list[TracedSetting] = field(default_factory=list)
    # Names that must exist as a ConfigMap or a Secret.
    inputs: list[str] = field(default_factory=list)
    # The top-level blocks that have an effect under these fields; none for all.
    blocks: list[str] = field(default_factory=list)


class SettingTables(Protocol):
    # Objects that the operator would make, and that a cluster may have already.
    namesakes: list[tuple[Kind, Obj]]
    # A kind that the operator reads and that others use too.
    shared_kind: Kind

    def traced_settings(self, area: Area, schema: Obj, chart_values: Obj) -> list[TracedSettings]:
        """Two or more for each mode. The very first has only what the chart offers."""

    def as_values(self, fields: Obj) -> Obj:
        """The chart values that give the main config these fields."""

    def acts_unseen(self, field: FieldPath) -> bool:
        """Whether it acts only in an upgrade, or with what an idle, bare cluster lacks."""

    def tracer_path(self, role: Role) -> tuple[str, ...]:
        """A spec's annotations for all its pods. Empty if its status tells which spec it saw."""

    def operator_placement(self, placement: Obj) -> Obj:
        """Chart values that give the operator this `nodeSelector` and these `tolerations`."""

    def in_default_driver(self, fields: Obj) -> Obj:
        """What of these chart values belongs in the spec of the chart's own driver resource."""

    def misfit(self, image: str, node: Obj, precompiled: bool, is_shared: bool) -> str | None:
        """Why a driver image does not suit the node. `is_shared`: another system's pool has it."""

    def repository_folder(self, node: Obj) -> str: ...

"""Topology files: which machines a scenario's cluster has."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gpu_conformance.cluster.control_plane import SYSTEM_NODE
from gpu_conformance.cluster.node_lists import machine_like
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.model import GpuSort
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.dumps import is_kubectl_output, read_dump
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, dig, name_of
from gpu_conformance.node.machine import GpuModel, MachineState
from gpu_conformance.paths import bundled
from gpu_conformance.userfiles import FileModel, load

MOST_NODES = 5000
# Each node of a group gets its own copy of these.
_MOST_OF_A_GROUP = {"labels": 1000, "taints": 100}
_NAME = r"^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$"
_Profile = Annotated[str, Field(pattern=r"^(\d+g\.\d+gb|[a-z]px_nps\d)$")]
# The names under `gpus` in the file that is being read.
_DESCRIBED: ContextVar[Sequence[str]] = ContextVar("described", default=())


class _Gpu(FileModel):
    name: str = Field(pattern=r"^[ -~]{1,48}$")
    vendor_id: str = Field("10de", pattern=r"^[0-9a-f]{4}$")
    memory_mib: int = Field(gt=0)
    compute: list[int] = Field([8, 0], min_length=2, max_length=2)
    profiles: dict[_Profile, Annotated[int, Field(ge=1, le=64)]] = Field(default_factory=dict)
    discovered: list[str] = Field(default_factory=list)
    facts: dict[str, str] = Field(default_factory=dict)


class _GpuCatalogue(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    gpus: dict[str, _Gpu]


@cache
def gpu_models() -> dict[str, GpuModel]:
    catalogue = load(bundled("fixtures", "gpus.yaml"), _GpuCatalogue)
    return {key: GpuModel(**gpu.model_dump()) for key, gpu in catalogue.gpus.items()}


class Taint(FileModel):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"


class NodeGroup(FileModel):
    # Without one, the group is named after its GPU.
    name: str | None = Field(None, pattern=_NAME)
    count: int = Field(1, ge=1, le=MOST_NODES)
    os: str = "ubuntu"
    os_version: str = "24.04"
    kernel: str = "6.8.0-60-generic"
    arch: Literal["amd64", "arm64"] = "amd64"
    gpu: str | None = None
    gpus_per_node: int = Field(1, ge=1, le=64)
    preinstalled: bool = False
    labels: dict[str, str] = Field(default_factory=dict)
    taints: list[Taint] = Field(default_factory=list)

    @field_validator(*_MOST_OF_A_GROUP, mode="before")
    @classmethod
    def _are_few_enough(cls, given: object, info: ValidationInfo) -> object:
        most = _MOST_OF_A_GROUP[str(info.field_name)]
        if isinstance(given, dict | list) and len(given) > most:
            raise ValueError(f"{len(given)} are more than the limit of {most}")
        return given

    @field_validator("gpu")
    @classmethod
    def _is_known(cls, gpu: str | None) -> str | None:
        known = [*_DESCRIBED.get(), *gpu_models(), *get_args(GpuSort)]
        if gpu is not None and gpu not in known:
            advice = f"choose from {', '.join(known)}, or describe it under `gpus`"
            raise ValueError(f"unknown GPU '{gpu}'; {advice}")
        return gpu

    @model_validator(mode="after")
    def _can_be_named(self) -> "NodeGroup":
        if not (self.name or self.gpu):
            raise ValueError("a group with no `gpu` needs a `name`")
        return self

    def machines(self, vendor: Vendor, models: Mapping[str, GpuModel]) -> list[MachineState]:
        model = vendor.gpus.get(cast(GpuSort, self.gpu), self.gpu)
        if model and model not in models:
            raise Unavailable(f"needs a {model} GPU, of which this vendor has no fake")
        return [
            MachineState(
                name=f"{self.name or model}-{number}",
                os_id=self.os,
                os_version=self.os_version,
                kernel=self.kernel,
                arch=self.arch,
                gpu=models[model] if model else None,
                gpu_count=self.gpus_per_node if self.gpu else 0,
                preinstalled=self.preinstalled,
                labels=self.labels,
                taints=[taint.model_dump() for taint in self.taints],
            )
            for number in range(1, self.count + 1)
        ]


class Topology(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    nodes: list[NodeGroup] = Field(min_length=1)
    # GPUs that the catalogue lacks, by the name that groups give as their `gpu`.
    gpus: dict[Annotated[str, Field(pattern=_NAME)], _Gpu] = Field(default_factory=dict)
    # Which nodes of `--topology` may take the place of these.
    replaceable: Literal["alike", "any", "never"] = "alike"

    @property
    def size(self) -> int:
        return sum(group.count for group in self.nodes)

    @field_validator("nodes", mode="before")
    @classmethod
    def _are_few_enough(cls, groups: object) -> object:
        if isinstance(groups, list) and len(groups) > MOST_NODES:
            raise ValueError(f"{len(groups)} groups are more than the limit of {MOST_NODES} nodes")
        return groups

    @model_validator(mode="wrap")
    @classmethod
    def _knows_its_own_gpus(cls, given: Any, build: Callable[[Any], "Topology"]) -> "Topology":
        """So that an unknown GPU is reported at its own line."""
        described = dig(given, "gpus")
        token = _DESCRIBED.set(list(map(str, described)) if isinstance(described, dict) else ())
        try:
            return build(given)
        finally:
            _DESCRIBED.reset(token)

    @model_validator(mode="after")
    def _can_be_built(self) -> "Topology":
        names = Counter(group.name or group.gpu for group in self.nodes)
        if repeated := next((name for name, count in names.items() if count > 1), None):
            raise ValueError(f"two groups of nodes are named '{repeated}'")
        if self.size > MOST_NODES:
            raise ValueError(f"{self.size} nodes are more than the limit of {MOST_NODES}")
        return self

    def machines(self, vendor: Vendor) -> list[MachineState]:
        """The vendor picks the model where a group asks only for a sort of GPU."""
        own = {key: GpuModel(**gpu.model_dump()) for key, gpu in self.gpus.items()}
        machines = [m for group in self.nodes for m in group.machines(vendor, gpu_models() | own)]
        if twice := [name for name, n in Counter(each.name for each in machines).items() if n > 1]:
            raise InputError(f"two nodes would be named {twice[0]}: give each group a `name`")
        return machines

    def grown_to(self, total: int) -> "Topology":
        """Each group keeps its share. The first takes what rounding leaves over."""
        rest = [max(1, group.count * total // self.size) for group in self.nodes[1:]]
        counts = zip(self.nodes, [total - sum(rest), *rest], strict=True)
        groups = [group.model_copy(update={"count": count}) for group, count in counts]
        return self.model_copy(update={"nodes": groups})


@dataclass(frozen=True)
class NodeList:
    """What `kubectl get nodes` printed."""

    nodes: list[Obj]
    replaceable = "alike"

    @property
    def size(self) -> int:
        return len(self.nodes)

    def machines(self, vendor: Vendor) -> list[MachineState]:
        return [machine_like(node, vendor, gpu_models()) for node in self.nodes]


Nodes = Topology | NodeList


def load_topology(name_or_file: str | Path, beside: Path = Path()) -> Nodes:
    """A bundled topology by name, or a file, which may be given relative to `beside`."""
    known = {path.stem: path for path in sorted(bundled("fixtures", "topologies").glob("*.yaml"))}
    path = known.get(str(name_or_file), beside / Path(name_or_file).expanduser())
    if not path.is_file():
        raise InputError(f"no topology '{name_or_file}': give a file, or one of {', '.join(known)}")
    if not is_kubectl_output(path):
        return load(path, Topology)
    # The operator has a node of its own.
    nodes = [each for each in read_dump([path], [NODE.name]) if name_of(each) != SYSTEM_NODE]
    if not 0 < len(nodes) <= MOST_NODES:
        raise InputError(f"{path}: expected 1 to {MOST_NODES} nodes, found {len(nodes)}")
    return NodeList(nodes)

"""Topology files: which machines a scenario's cluster has."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Literal, cast, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.model import GpuSort
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.node.machine import GpuModel, MachineState
from gpu_conformance.paths import bundled
from gpu_conformance.userfiles import FileModel, load

MOST_NODES = 5000
# Each node of a group gets its own copy of these.
_MOST_OF_A_GROUP = {"labels": 1000, "taints": 100}
_NAME = r"^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$"


class _Gpu(FileModel):
    name: str
    vendor_id: str
    memory_mib: int
    compute: list[int]
    profiles: dict[str, int] = Field(default_factory=dict)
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
        if gpu is not None and gpu not in (known := [*gpu_models(), *get_args(GpuSort)]):
            raise ValueError(f"unknown GPU '{gpu}'; choose from {', '.join(known)}")
        return gpu

    @model_validator(mode="after")
    def _can_be_named(self) -> "NodeGroup":
        if not (self.name or self.gpu):
            raise ValueError("a group with no `gpu` needs a `name`")
        return self

    def machines(self, vendor: Vendor) -> list[MachineState]:
        model = vendor.gpus.get(cast(GpuSort, self.gpu), self.gpu)
        if model and model not in gpu_models():
            raise Unavailable(f"needs a {model} GPU, of which this vendor has no fake")
        return [
            MachineState(
                name=f"{self.name or model}-{number}",
                os_id=self.os,
                os_version=self.os_version,
                kernel=self.kernel,
                arch=self.arch,
                gpu=gpu_models()[model] if model else None,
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

    @field_validator("nodes", mode="before")
    @classmethod
    def _are_few_enough(cls, groups: object) -> object:
        if isinstance(groups, list) and len(groups) > MOST_NODES:
            raise ValueError(f"{len(groups)} groups are more than the limit of {MOST_NODES} nodes")
        return groups

    @model_validator(mode="after")
    def _can_be_built(self) -> "Topology":
        names = Counter(group.name or group.gpu for group in self.nodes)
        if repeated := next((name for name, count in names.items() if count > 1), None):
            raise ValueError(f"two groups of nodes are named '{repeated}'")
        if (total := sum(group.count for group in self.nodes)) > MOST_NODES:
            raise ValueError(f"{total} nodes are more than the limit of {MOST_NODES}")
        return self

    def machines(self, vendor: Vendor) -> list[MachineState]:
        """The vendor picks the model where a group asks only for a sort of GPU."""
        machines = [machine for group in self.nodes for machine in group.machines(vendor)]
        if twice := [name for name, n in Counter(each.name for each in machines).items() if n > 1]:
            raise InputError(f"two nodes would be named {twice[0]}: give each group a `name`")
        return machines

    def grown_to(self, total: int) -> "Topology":
        """Each group keeps its share. The first takes what rounding leaves over."""
        present = sum(group.count for group in self.nodes)
        rest = [max(1, group.count * total // present) for group in self.nodes[1:]]
        counts = zip(self.nodes, [total - sum(rest), *rest], strict=True)
        groups = [group.model_copy(update={"count": count}) for group, count in counts]
        return self.model_copy(update={"nodes": groups})


def load_topology(name_or_file: str | Path, beside: Path = Path()) -> Topology:
    """A bundled topology by name, or a file, which may be given relative to `beside`."""
    known = {path.stem: path for path in sorted(bundled("fixtures", "topologies").glob("*.yaml"))}
    path = known.get(str(name_or_file), beside / name_or_file)
    if not path.is_file():
        raise InputError(f"no topology '{name_or_file}': give a file, or one of {', '.join(known)}")
    return load(path, Topology)

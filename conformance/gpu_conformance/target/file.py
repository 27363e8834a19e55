"""The target file: all that is particular to one operator. See `docs/how-to/targets.md`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.node.machine import HARNESS_NAMESPACE
from gpu_conformance.paths import bundled
from gpu_conformance.userfiles import FileModel, load

_ENTRY_POINT = r"^[\w.]+:\w+$"
_DNS_LABEL = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"

Feature = Literal[
    "driver-pools", "mig", "precompiled", "vm-workloads", "custom-repositories", "operator-upgrade",
    "sharing", "gpu-health",
]  # fmt: skip


class Vendor(FileModel):
    name: str = ""
    contact: str = ""


class Timing(FileModel):
    reaction_seconds: float = Field(gt=0, le=3600)
    deadline_seconds: float = Field(30, gt=0, le=86400)
    startup_seconds: float = Field(30, ge=0, le=86400)


class OperatorProcess(FileModel):
    deployment: str
    container: str | None = None
    python: str | None = Field(None, pattern=_ENTRY_POINT)
    command: list[str] = Field(default_factory=list)
    # For an image that names none, as a folder cannot.
    entrypoint: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _runs_one_way(self) -> "OperatorProcess":
        if self.python and self.command:
            raise ValueError("give `python` or `command`, not both")
        return self


class ContainerRule(FileModel):
    name: str = "*"
    image: str = "*"
    pod_labels: dict[str, str] = Field(default_factory=dict)
    coroutine: str | None = Field(None, pattern=_ENTRY_POINT)
    model: str | None = Field(None, pattern=_ENTRY_POINT)
    idle: bool = False

    @model_validator(mode="after")
    def _runs_one_way(self) -> "ContainerRule":
        if sum(map(bool, (self.coroutine, self.model, self.idle))) != 1:
            raise ValueError("give exactly one of `coroutine`, `model` and `idle: true`")
        return self


class InOperatorImage(FileModel):
    name: str
    pod_labels: dict[str, str] = Field(default_factory=dict)
    # It stays a model unless the image has all of these.
    programs: list[str] = Field(default_factory=list)


class RealAgents(FileModel):
    # Patterns for the images that `--real-agents` pulls and runs.
    images: list[str] = Field(default_factory=list)
    in_operator_image: list[InOperatorImage] = Field(default_factory=list)
    # Patterns for the names of containers that cannot run here, whatever their image.
    never: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    deadline_seconds: float = Field(default=0, ge=0, le=86400)
    # The longest that an agent waits for a pod to end before it gives up.
    patience_seconds: float = Field(default=0, ge=0, le=3600)


class OnKind(FileModel):
    # Dotted paths of the chart values whose `nodeSelector` and `tolerations` place the operator.
    pin: list[str] = Field(default_factory=lambda: ["operator"])
    # Other names under which operands ask for the operator's image.
    stand_in_images: list[str] = Field(default_factory=list)


class Older(FileModel):
    # Without one, only `--from-chart` or `--from-operator-image` gives a release to upgrade from.
    chart: str | None = None
    # For two charts that name the same operator image: values that rename the older one's.
    rename: dict[str, Any] = Field(default_factory=dict)
    # Patterns for the names of the newer chart's CRDs that users apply before `helm upgrade`.
    apply_crds: list[str] = Field(default_factory=list)
    # The dotted path of a chart value that, when on, leaves this step to a hook.
    apply_crds_unless: str | None = None


class Right(FileModel):
    """A request that an operand's real program makes, when its environment has `env`."""

    operand: str
    env: dict[str, str] = Field(default_factory=dict)
    group: str = ""
    resource: str
    verbs: list[str] = Field(min_length=1)


class TargetFile(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    name: str
    vendor: Vendor = Vendor()
    dialect: str
    chart: str | None = None
    namespace: str = Field("gpu-operator", pattern=_DNS_LABEL)
    release: str = Field("gpu-operator", pattern=_DNS_LABEL)
    values: dict[str, Any] = Field(default_factory=dict)
    optional_values: dict[str, Any] = Field(default_factory=dict)
    ignored_values: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    install_first: list[str] = Field(default_factory=list)
    features: list[Feature] = Field(default_factory=list)
    driver_versions: list[str] = Field(min_length=2, max_length=2)
    timing: Timing
    wake_up: Literal["node-churn"] | None = None
    operator: OperatorProcess
    containers: list[ContainerRule] = Field(default_factory=list)
    real_agents: RealAgents = RealAgents()
    python_path: list[str] = Field(default_factory=list)
    defects: str | None = None
    kind: OnKind = OnKind()
    older: Older = Older()
    rights: list[Right] = Field(default_factory=list)

    @field_validator("dialect")
    @classmethod
    def _is_known(cls, dialect: str) -> str:
        if dialect not in vendors():
            raise ValueError(f"unknown dialect '{dialect}'; choose from {', '.join(vendors())}")
        return dialect

    @model_validator(mode="after")
    def _rights_name_operands(self) -> "TargetFile":
        known = vendors()[self.dialect].operands
        if unknown := [each.operand for each in self.rights if each.operand not in known]:
            raise ValueError(
                f"`rights` names the operand '{unknown[0]}'; choose from {', '.join(known)}"
            )
        return self

    @field_validator("driver_versions")
    @classmethod
    def _differ(cls, versions: list[str]) -> list[str]:
        if versions[0] == versions[1]:
            raise ValueError("an upgrade needs two different versions")
        return versions


def load_target(name_or_file: str) -> tuple[TargetFile, Path]:
    """The target, and the folder that the paths in it start from."""
    known = {path.stem: path for path in sorted(bundled("fixtures", "targets").glob("*.yaml"))}
    path = known.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        raise InputError(f"no target '{name_or_file}': give a file, or one of {', '.join(known)}")
    return load(path, TargetFile), path.resolve().parent


def placed(target: TargetFile, namespace: str | None, release: str | None) -> TargetFile:
    if namespace is not None and (
        not re.fullmatch(_DNS_LABEL, namespace) or namespace.startswith(HARNESS_NAMESPACE)
    ):
        raise InputError(
            f"--namespace {namespace}: give up to 63 lower-case letters, digits and dashes, "
            f"which do not begin with {HARNESS_NAMESPACE}"
        )
    given = {"namespace": namespace, "release": release}
    return target.model_copy(update={key: name for key, name in given.items() if name})


def bundled_targets(chosen: str | None) -> list[TargetFile]:
    """The chosen one, or else one for each vendor."""
    own = (name for name in vendors() if bundled("fixtures", "targets", f"{name}.yaml").exists())
    return [load_target(name)[0] for name in ([chosen] if chosen else own)]

"""`evidence/run.json`: what was tested, and how. A field added later has a default."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.report.secrets import Secrets
from gpu_conformance.report.text import Line, Text
from gpu_conformance.target.prepared import Target
from gpu_conformance.userfiles import limits

_FILE = "run.json"


def harness_version() -> str:
    return version("gpu-operator-conformance")


class Vendor(BaseModel):
    name: Line = ""
    contact: Line = ""


class Chart(BaseModel):
    reference: Line
    name: Line
    version: Line
    app_version: Line
    digest: Line


class Image(BaseModel):
    reference: Line
    digest: Line


class RunFacts(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    harness_version: Line
    began: datetime
    target: Line
    backend: Line
    defects: list[Line]
    timeout_scale: float
    known_failures: dict[Line, Text]
    command: Line = Field(description="Repeats the run; with `--requirement ID`, one verdict.")
    vendor: Vendor = Vendor()
    features: list[Line] = []
    chart: Chart | None = Field(default=None, description="Null if the run installed none.")
    image: Image | None = Field(default=None, description="What simulated nodes ran as operator.")
    local_program: Line | None = Field(default=None, description="What ran in place of an image.")
    operator_mounts: list[Line] = []
    operator_deployment: Line = ""
    values: dict[str, Any] = {}
    reaction_seconds: float | None = None
    wake_up: Line | None = None
    submitter: Line = ""
    platform: Line = ""

    @classmethod
    def of(cls, target: Target, *, command: str, installs: bool = True, **facts: Any) -> "RunFacts":
        """Without `installs`, the operator is the cluster's own, and not the target's chart."""
        secrets, file = Secrets.of(target), target.file
        if installs and target.chart:
            chart = {name: getattr(target.chart, name) for name in Chart.model_fields}
            facts["chart"] = chart | {"reference": secrets.text(chart["reference"])}
            facts["values"] = secrets.values(target.values)
            facts["operator_mounts"] = list(target.options.operator_mounts)
            if image := target.image:
                facts["image"] = Image(reference=secrets.text(image.reference), digest=image.digest)
            elif facts.get("backend") == "embedded":
                # Real kubelets run an image, which the recorded pods name.
                command_line = " ".join(secrets.data(file.operator.command, free=True))
                facts["local_program"] = file.operator.python or command_line or None
        return cls(
            harness_version=harness_version(),
            began=datetime.now(UTC),
            target=file.name,
            command=secrets.command(command),
            vendor=Vendor(name=file.vendor.name, contact=file.vendor.contact),
            features=list(file.features),
            defects=list(target.options.defects),
            operator_deployment=file.operator.deployment,
            reaction_seconds=target.timing.reaction_seconds,
            wake_up=file.wake_up,
            **facts,
        )

    def write(self, evidence: Path) -> None:
        text = self.model_dump_json(by_alias=True, indent=1)
        (evidence / _FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def exists(cls, evidence: Path) -> bool:
        return (evidence / _FILE).is_file()

    @classmethod
    def read(cls, evidence: Path) -> "RunFacts":
        try:
            return cls.model_validate(json.loads(limits.RUN.read_path(evidence / _FILE)))
        except OSError as error:
            raise InputError(f"{evidence} is no evidence folder: {error}") from error
        except ValidationError as error:
            raise InputError(f"{evidence / _FILE} {damage(error)}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{evidence / _FILE} is damaged: {error}") from error


def damage(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"{step}: " for step in first["loc"])
    return f"is damaged, or needs a newer harness: {where}{first['msg']}"

"""`evidence/run.json`: what was tested, and how. A field added later has a default."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import Obj, name_of
from gpu_conformance.redaction.command import is_address, redacted_command
from gpu_conformance.redaction.digests import Digests, keeping_host
from gpu_conformance.redaction.fields import with_free_text
from gpu_conformance.report.exploration import Exploration
from gpu_conformance.report.known_failures import KnownFailure, KnownFailures
from gpu_conformance.report.text import Line, Text
from gpu_conformance.target.code_digest import code_digest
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


class ChartDefaults(BaseModel):
    """What the chart enables when it is given no values."""

    operands: list[Line]
    features: list[Line]

    @classmethod
    def of(cls, target: Target) -> "ChartDefaults | None":
        config = target.config_in(target.rendered_without_values())
        return cls(operands=[*config.operands], features=[*config.features]) if config else None


class RunFacts(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    harness_version: Line
    began: datetime
    target: Line
    backend: Line
    defects: list[Line]
    timeout_scale: float
    known_failures: dict[Line, Text]
    known_cases: dict[Line, list[KnownFailure]] = Field(
        default={}, description="The known failures that name cases or a cause."
    )
    command: Line = Field(description="Repeats the run.")
    selection: Line = Field(default="", description="The end of `command`, which chose scenarios.")
    shard: int | None = Field(default=None, description="Null but for a part of a run.")
    helm_version: int = 3
    vendor: Vendor = Vendor()
    features: list[Line] = []
    chart: Chart | None = Field(default=None, description="Null if the run installed none.")
    chart_defaults: ChartDefaults | None = Field(
        default=None, description="Null if there is no chart, or it does not render without values."
    )
    image: Image | None = Field(default=None, description="What simulated nodes ran as operator.")
    local_program: Line | None = Field(default=None, description="What ran in place of an image.")
    local_program_digest: Line | None = Field(default=None, description="Of that program's code.")
    agent_images: dict[Line, Image] = Field(
        default={}, description="By pattern, what simulated nodes ran in the matching containers."
    )
    operator_mounts: list[Line] = []
    operator_deployment: Line = ""
    values: dict[str, Any] = {}
    namespace: Line = ""
    applied: list[Line] = Field(default=[], description="The objects of `--apply`.")
    reaction_seconds: float | None = None
    wake_up: Line | None = None
    submitter: Line = ""
    platform: Line = ""
    free_text: Literal["digests", "kept"] | None = Field(
        default=None, description="How a user's free text is stored. Null before release 0.3.0."
    )
    exploration: Exploration | None = Field(default=None, description="Null but after `explore`.")

    def known(self, id_: str) -> list[KnownFailure]:
        whole = (
            [KnownFailure(reason=self.known_failures[id_])] if id_ in self.known_failures else []
        )
        return whole + self.known_cases.get(id_, [])

    @classmethod
    def of(
        cls, target: Target, digests: Digests | None, known_failures: KnownFailures, **facts: Any
    ) -> "RunFacts":
        """Without `digests`, the user's free text is kept."""
        file = target.file
        facts |= known_fields(known_failures)
        if target.chart:
            facts["chart"] = {name: getattr(target.chart, name) for name in Chart.model_fields}
            facts["values"], facts["namespace"] = target.values, file.namespace
            facts["applied"] = [f"{each['kind']} {name_of(each)}" for each in target.applied]
            facts["operator_mounts"] = list(target.options.operator_mounts)
            facts["agent_images"] = {
                pattern: {"reference": each.reference, "digest": each.digest}
                for pattern, each in target.agent_images.items()
            }
            if image := target.image:
                facts["image"] = {"reference": image.reference, "digest": image.digest}
            elif facts.get("backend") == "embedded":
                # Real kubelets run an image, which the recorded pods name.
                program, arguments = file.operator.command[:1], file.operator.command[1:]
                shown = map(digests.hide_whole, arguments) if digests else arguments
                facts["local_program"] = (
                    file.operator.python or " ".join([*program, *shown]) or None
                )
                facts["local_program_digest"] = code_digest(file, target.folder)
        if digests is not None:
            facts |= redacted_facts(facts, digests)
        return cls(
            harness_version=harness_version(),
            began=datetime.now(UTC),
            target=file.name,
            vendor=Vendor(name=file.vendor.name, contact=file.vendor.contact),
            features=list(file.features),
            defects=list(target.options.defects),
            operator_deployment=file.operator.deployment,
            chart_defaults=ChartDefaults.of(target),
            reaction_seconds=target.timing.reaction_seconds,
            wake_up=file.wake_up,
            helm_version=target.options.helm_version,
            free_text="kept" if digests is None else "digests",
            **facts,
        )

    def write(self, evidence: Path) -> None:
        text = self.model_dump_json(by_alias=True, indent=1)
        (evidence / _FILE).write_text(text + "\n", encoding="utf-8")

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


def known_fields(known: KnownFailures) -> Obj:
    whole = {id_: each.reason for id_ in known for each in known[id_] if each.is_whole}
    return {"known_failures": whole, "known_cases": {k: known[k] for k in known if k not in whole}}


def redacted_facts(facts: Obj, digests: Digests) -> Obj:
    """The fields that can hold free text, as plain data."""
    found = {
        "command": redacted_command(facts["command"], digests),
        "values": with_free_text(facts.get("values", {}), lambda _, text: digests.hide_whole(text)),
    }
    for key in ("chart", "image"):
        if (source := facts.get(key)) and is_address(source["reference"]):
            found[key] = source | {"reference": keeping_host(source["reference"], digests.salt)}
    for pattern, each in facts.get("agent_images", {}).items():
        hidden = (
            keeping_host(each["reference"], digests.salt) if is_address(each["reference"]) else None
        )
        found.setdefault("agent_images", {})[pattern] = each | {
            "reference": hidden or each["reference"]
        }
    return found


def damage(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"{step}: " for step in first["loc"])
    return f"is damaged, or needs a newer harness: {where}{first['msg']}"

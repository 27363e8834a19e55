"""`evidence/run.json`: what was tested, and how."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.target.prepared import Target

_FILE = "run.json"


class RunFacts(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    harness_version: str
    began: datetime
    target: str
    backend: str
    defects: list[str]
    timeout_scale: float
    known_failures: dict[str, str]
    # Repeats the run; with `--requirement ID` added, one verdict.
    command: str

    @classmethod
    def of(cls, target: Target, **facts: Any) -> "RunFacts":
        return cls(
            harness_version=version("gpu-operator-conformance"),
            began=datetime.now(UTC),
            target=target.file.name,
            defects=list(target.options.defects),
            **facts,
        )

    def write(self, evidence: Path) -> None:
        text = self.model_dump_json(by_alias=True, indent=1)
        (evidence / _FILE).write_text(text, encoding="utf-8")

    @classmethod
    def exists(cls, evidence: Path) -> bool:
        return (evidence / _FILE).is_file()

    @classmethod
    def read(cls, evidence: Path) -> "RunFacts":
        try:
            return cls.model_validate_json((evidence / _FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise InputError(f"cannot read {evidence / _FILE}: {error}") from error

"""`evidence/plan.json`: the scenarios that a run set out to play, and what each one serves.

Against it, a scenario that left no history is inconclusive instead of forgotten.
"""

import re
import zlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.errors import InputError
from gpu_conformance.userfiles import limits

_FILE = "plan.json"


class PlannedScenario(BaseModel):
    # `suite.test_name[parameters]`
    name: str
    requirements: list[str]
    selected: bool = True
    # Under `--shard`, the part that plays it.
    shard: int | None = Field(default=None, exclude_if=lambda shard: shard is None)

    def path(self, evidence: Path, suffix: str = ".jsonl") -> Path:
        stem = re.sub(r"[^\w.-]+", "-", self.name, flags=re.ASCII).strip("-.")[:120]
        return evidence / f"{stem}-{zlib.crc32(self.name.encode()):08x}{suffix}"


class Plan(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    scenarios: list[PlannedScenario] = []
    # Those of a user's own suites. The catalogue's are never taken from here.
    own_requirements: list[Requirement] = []

    def write(self, evidence: Path) -> None:
        (evidence / _FILE).write_text(self.model_dump_json(by_alias=True, indent=1), "utf-8")

    @classmethod
    def read(cls, evidence: Path) -> "Plan":
        try:
            return cls.model_validate_json(limits.PLAN.read_path(evidence / _FILE))
        except OSError as error:
            raise InputError(f"{evidence} is no evidence folder: {error}") from error
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InputError(
                f"{evidence / _FILE} is damaged or newer: {where}: {first['msg']}"
            ) from error

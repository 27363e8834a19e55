"""Reading the verdicts of a report or a bundle as they were written, by any release."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.checks.judge import Verdict
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification import bundle
from gpu_conformance.report.facts import damage
from gpu_conformance.report.text import Line, Text
from gpu_conformance.userfiles import limits


class StoredCase(BaseModel):
    scenario: Line
    verdict: Verdict
    modelled: bool = False
    message: Text = ""


class StoredResult(BaseModel):
    id: Line
    verdict: Verdict
    modelled: bool
    claim: Line = ""
    ground: Line = ""
    known_failure: Text | None = None
    cases: list[StoredCase] = Field(default=[], fail_fast=True)

    @property
    def state(self) -> str:
        return "modelled" if self.modelled and self.verdict in ("pass", "fail") else self.verdict

    @property
    def failed_cases(self) -> list[StoredCase]:
        return [each for each in self.cases if each.verdict == "fail" and not each.modelled]


class _Run(BaseModel):
    harness_version: Line = ""
    namespace: Line = ""


class StoredReport(BaseModel):
    """As little of `report.json` as will do."""

    schema_version: Literal[1] = Field(alias="schema")
    partial: bool = False
    run: _Run = _Run()
    results: list[StoredResult] = Field(fail_fast=True)

    def by_id(self) -> dict[str, StoredResult]:
        return {result.id: result for result in self.results}


def read_report(given: Path) -> StoredReport:
    path = given / "report.json" if given.is_dir() else given
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        data = bundle.read_file(path, bundle.REPORT) if is_zip else limits.REPORT.read_path(path)
        return StoredReport.model_validate_json(data)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Name a report folder, its report.json, or a bundle."
        ) from error
    except bundle.Damaged as error:
        raise InputError(f"{path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path} {damage(error)}") from error

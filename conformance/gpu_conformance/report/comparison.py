"""What changed between the verdicts of two reports."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.checks.judge import Verdict
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification import bundle
from gpu_conformance.report.facts import damage
from gpu_conformance.report.outcome import FAILED, INCONCLUSIVE
from gpu_conformance.report.text import Line
from gpu_conformance.userfiles import limits

REGRESSED, FIXED = "regressed", "fixed"
_NEWLY_FAILING, _UNJUDGED = "failing, and not judged before", "no longer judged"
_ORDER = (REGRESSED, _NEWLY_FAILING, _UNJUDGED, FIXED, "still failing", "newly passing")
_FIELD_REPORT = re.compile(r"Report (R\d+)")


class _Result(BaseModel):
    id: Line
    verdict: Verdict
    modelled: bool
    claim: Line = ""
    ground: Line = ""

    @property
    def state(self) -> str:
        return "modelled" if self.modelled and self.verdict in ("pass", "fail") else self.verdict


class _Verdicts(BaseModel):
    """As little of `report.json` as will do, so that every release's can be read."""

    schema_version: Literal[1] = Field(alias="schema")
    results: list[_Result] = Field(fail_fast=True)


class Comparison:
    def __init__(self, before: Path, after: Path) -> None:
        self._before, self._after = _read(before), _read(after)
        self.changes: dict[str, list[str]] = {name: [] for name in _ORDER}
        for id_ in self._after | self._before:
            if change := _change(*self._states(id_)):
                self.changes[change].append(id_)

    def exit_status(self) -> int:
        """It is not 0 if a verdict is missing on either side, as that could hide a regression."""
        is_unsure = self.changes[_NEWLY_FAILING] or self.changes[_UNJUDGED]
        return FAILED if self.changes[REGRESSED] else INCONCLUSIVE if is_unsure else 0

    def lines(self) -> Iterator[str]:
        for change, ids in self.changes.items():
            if ids:
                yield f"{change}:"
            for id_ in ids:
                result = self._after.get(id_) or self._before[id_]
                source = "".join(f" ({name})" for name in _FIELD_REPORT.findall(result.ground))
                yield f"    {id_}{source} {' -> '.join(self._states(id_))}: {result.claim}"
        unchanged = len(self._after | self._before) - sum(map(len, self.changes.values()))
        shown = (name for name in _ORDER if self.changes[name] or name in (REGRESSED, FIXED))
        yield "; ".join([*(f"{len(self.changes[n])} {n}" for n in shown), f"{unchanged} others"])

    def _states(self, id_: str) -> tuple[str, str]:
        before, after = self._before.get(id_), self._after.get(id_)
        return before.state if before else "absent", after.state if after else "absent"


def _change(before: str, after: str) -> str | None:
    if after == "fail":
        return {"pass": REGRESSED, "fail": "still failing"}.get(before, _NEWLY_FAILING)
    if after == "pass":
        return {"pass": None, "fail": FIXED}.get(before, "newly passing")
    return _UNJUDGED if before in ("pass", "fail") else None


def _read(given: Path) -> dict[str, _Result]:
    path = given / "report.json" if given.is_dir() else given
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        data = bundle.read_file(path, bundle.REPORT) if is_zip else limits.REPORT.read_path(path)
        return {result.id: result for result in _Verdicts.model_validate_json(data).results}
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Name a report folder, its report.json, or a bundle."
        ) from error
    except bundle.Damaged as error:
        raise InputError(f"{path}: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path} {damage(error)}") from error

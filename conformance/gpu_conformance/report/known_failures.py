"""The known-failures file: requirements whose `fail` leaves the exit status alone."""

import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpu_conformance.errors import InputError
from gpu_conformance.userfiles import FileModel, key_lines, load

_SHOWN_PROBLEMS = 20
_Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _KnownFailures(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    failures: dict[str, _Reason] = Field(default_factory=dict)


def load_known_failures(path: Path) -> dict[str, str]:
    """The reason for each, by requirement id."""
    return load(path, _KnownFailures).failures


def check_ids(path: Path, known: Collection[str]) -> None:
    """A misspelt id would excuse nothing, and nobody would know why."""
    by_upper_case = {id_.upper(): id_ for id_ in known}
    unknown = [each for each in key_lines(path, "failures").items() if each[0] not in known]
    problems = []
    for id_, line in unknown[:_SHOWN_PROBLEMS]:
        close = difflib.get_close_matches(id_[:80].upper(), by_upper_case, n=1)
        remedy = f"Did you mean '{by_upper_case[close[0]]}'?" if close else "Remove it."
        problems.append(f"{path}:{line}: there is no requirement {id_!r}. {remedy}")
    if len(unknown) > len(problems):
        problems.append(f"and {len(unknown) - len(problems)} more")
    if problems:
        raise InputError("\n".join(problems))

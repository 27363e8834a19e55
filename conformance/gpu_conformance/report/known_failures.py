"""The known-failures file: requirements whose `fail` leaves the exit status alone."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpu_conformance.userfiles import FileModel, load

_Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _KnownFailures(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    failures: dict[str, _Reason] = Field(default_factory=dict)


def load_known_failures(path: Path) -> dict[str, str]:
    """The reason for each, by requirement id."""
    return load(path, _KnownFailures).failures

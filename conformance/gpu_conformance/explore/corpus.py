"""The corpus: sequences that reached something new, from which later ones may start."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from gpu_conformance.errors import InputError
from gpu_conformance.explore.steps import Step, name_for
from gpu_conformance.userfiles import FileModel, load

_PREFIX = "sequence"


class Kept(FileModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    dialect: str
    steps: list[Step] = Field(min_length=1)
    reached: list[str]

    @field_validator("steps")
    @classmethod
    def _begin_with_the_install(cls, steps: list[Step]) -> list[Step]:
        if steps[0].verb != "operator.install":
            raise ValueError("the first step must be operator.install")
        return steps


def read_corpus(folder: Path) -> list[Kept]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--corpus {folder}: {error.strerror}") from error
    return [load(path, Kept) for path in sorted(folder.glob(f"{_PREFIX}_*.json"))]


def keep(folder: Path, kept: Kept) -> None:
    """Whole or not at all, since a damaged file would stop the next run."""
    path = folder / f"{name_for(_PREFIX, kept.steps)}.json"
    draft = path.with_suffix(".draft")
    draft.write_text(kept.model_dump_json(by_alias=True, indent=1) + "\n", encoding="utf-8")
    draft.replace(path)

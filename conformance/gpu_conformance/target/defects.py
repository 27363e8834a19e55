"""Planted defects and harmless variants of a target: an override, a chart patch, or both."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from gpu_conformance.errors import InputError
from gpu_conformance.target.file import TargetFile, Timing
from gpu_conformance.userfiles import FileModel, load


class ChartPatch(FileModel):
    files: str
    replace: str
    by: str = ""

    def apply(self, chart: Path) -> None:
        matching = [path for path in chart.glob(self.files) if self.replace in path.read_text()]
        if not matching:
            raise InputError(f"no file of the chart matches {self.files} and has {self.replace!r}")
        for path in matching:
            path.write_text(path.read_text().replace(self.replace, self.by))


class Defect(FileModel):
    summary: str
    # Empty for a harmless variant.
    breaks: list[str] = Field(default_factory=list)
    # Requirements whose situation the defect keeps from arising: they neither pass nor fail.
    blocks: list[str] = Field(default_factory=list)
    # For a defect so gross that no other suite gets past the installation.
    only_in: list[str] = Field(default_factory=list)
    # No suite makes its situation, so they all pass. `explore` finds it by these rules.
    explore_finds: list[str] = Field(default_factory=list)
    override: str | None = None
    chart: list[ChartPatch] = Field(default_factory=list)
    timing: Timing | None = None


class DefectsFile(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    defects: dict[str, Defect]
    # Sets of the above that `selftest` also plants together.
    combinations: list[list[str]] = Field(default_factory=list)


def load_defects(target: TargetFile, folder: Path) -> DefectsFile:
    if target.defects is None:
        raise InputError(f"the target '{target.name}' has no defects to plant")
    return load(folder / target.defects, DefectsFile)


def choose_defects(target: TargetFile, folder: Path, names: Sequence[str]) -> list[Defect]:
    known = load_defects(target, folder).defects if names else {}
    for name in names:
        if name not in known:
            choices = difflib.get_close_matches(name, known) or known
            raise InputError(f"no defect '{name}'; try {', '.join(choices)}")
    return [known[name] for name in dict.fromkeys(names)]

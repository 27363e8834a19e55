"""The requirements. Their text is in `catalogue.toml`."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Requirement:
    id: str
    suite: str
    level: Literal["MUST", "SHOULD"]
    claim: str
    ground: str
    # The optional feature that it belongs to; None for one that every operator must meet.
    feature: str | None = None
    # The operands whose own code it judges. If a model stood in for one, the verdict is modelled.
    judges: tuple[str, ...] = ()


@cache
def catalogue() -> dict[str, Requirement]:
    suites = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        id_: Requirement(id_, suite, **{**fields, "judges": tuple(fields.get("judges", ()))})
        for suite, requirements in suites.items()
        for id_, fields in requirements.items()
    }

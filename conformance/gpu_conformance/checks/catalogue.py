"""The requirements. Their text is in `requirements/`, one file per suite.

An id is never reused, and its claim never changes meaning.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from gpu_conformance.fleet.promises import Promise

QUICK_SUITES = (
    "scheduling",
    "stale_daemonsets",
    "upgrade_readiness",
    "mig_labels",
    "template_namespace",
)
FAMILY_SUITES = (
    "upgrade_safety", "settings", "node_diversity", "chart", "status", "disruption", "disabling",
    "convergence", "crashes", "permissions", "uninstall", "api_load", "ownership",
    "side_by_side", "reboots", "features", "sharing", "gpu_health", "agents", "rules",
)  # fmt: skip
_FOLDER = Path(__file__).with_name("requirements")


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
    # What a vendor's API must promise for it to have a meaning there.
    promise: Promise | None = None
    # The address of the report or document that the ground refers to.
    source: str = ""


def _worked_out(fields: dict[str, Any]) -> dict[str, Any]:
    """A `source` is a key of `sources.toml`, with an issue's number after `#` if it needs one."""
    key, _, number = fields["source"].partition("#")
    return {"judges": tuple(fields.get("judges", ())), "source": _sources()[key] + number}


@cache
def _sources() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))


@cache
def catalogue() -> dict[str, Requirement]:
    files = {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}
    return {
        id_: Requirement(id_, suite, **fields | _worked_out(fields))
        for suite in dict.fromkeys([*QUICK_SUITES, *FAMILY_SUITES, *files])
        for id_, fields in tomllib.loads(files[suite].read_text(encoding="utf-8")).items()
    }

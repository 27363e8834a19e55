"""Telling the files that the harness wrote in a report folder from a user's own.

They are known by name and content, so this also works after a kill and for earlier releases.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.errors import InputError

FACTS = "run.json"
PLAN = "plan.json"
ALLURE = "allure-results"

_HEAD_BYTES = 1 << 16
# What each file has near its beginning.
_SIGNS = {
    "report.json": rb'"harness_version"',
    "report.html": rb"GPU operator conformance</title>",
    "junit.xml": rb'<testsuites name="gpu-conformance"',
    "summary.md": rb"\A## GPU operator conformance",
    FACTS: rb'"harness_version"',
    PLAN: rb'"scenarios":\s*\[\s*(\]|\{\s*"name":[^\n]*\s*"requirements")',
    "environment.properties": rb"(?m)^(Grade\.of\.evidence=|Chart=.*, sha256\\:[0-9a-f]{64}$)",
    "categories.json": rb'\A\[\{"name": "The operator broke a requirement",[^\n]*"broken"\]\}\]\Z',
}
_REPORTS = ("report.json", "report.html", "junit.xml", "summary.md")
_ALLURE_LABEL = {"name": "framework", "value": "gpu-conformance"}
# Files that were being written, received or cleaned when a run was killed.
_DRAFT = re.compile(r"(?P<name>.+\.(json|jsonl|log))\.(draft|scrubbed|from-[\w.-]+)")
_PLAN_DRAFT = re.compile(r"plan\.json\.\d{2,7}")


def is_own(path: Path) -> bool:
    """For a file with a fixed name. A kill or a full disk may have left it empty."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or bool(re.search(_SIGNS[path.name], head))


def in_the_way(folder: Path, evidence: Path) -> Path | None:
    """Something of the user's that has a name which a report needs."""
    files = (*(folder / name for name in _REPORTS), evidence / FACTS, evidence / PLAN)
    taken = [path for path in files if _exists(path) and not is_own(path)]
    taken += [path for path in (evidence, folder / ALLURE) if _exists(path) and not path.is_dir()]
    return next(iter(taken), None)


def reports(folder: Path) -> list[Path]:
    return [*filter(is_own, (folder / name for name in _REPORTS)), *allure(folder / ALLURE)]


def allure(folder: Path) -> list[Path]:
    found = [*filter(is_own, (folder / "environment.properties", folder / "categories.json"))]
    for path in folder.glob("*-result.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            result = json.loads(path.read_bytes())
            if _ALLURE_LABEL in result["labels"]:
                parts = (result, *result.get("steps", ()))
                sources = [each["source"] for part in parts for each in part.get("attachments", ())]
                found += [*filter(Path.is_file, (folder / Path(s).name for s in sources)), path]
    return list(dict.fromkeys(found))


def stored(folder: Path) -> list[Path]:
    """The files of an evidence folder that make up its run. The plan and the facts come last."""
    paths = sorted(_of_scenarios(folder, Plan.read(folder).scenarios))
    return [*filter(Path.is_file, paths), folder / PLAN, folder / FACTS]


def evidence(folder: Path, coming: Plan) -> list[Path]:
    """All that any run left in an evidence folder. The plan and the facts come last."""
    scenarios = list(coming.scenarios)
    with suppress(InputError):
        scenarios += Plan.read(folder).scenarios
    scenarios += filter(None, map(_scenario_in, folder.glob("*.jsonl")))
    names = {path.name for path in _of_scenarios(folder, scenarios)}
    vouching = [*filter(is_own, (folder / PLAN, folder / FACTS))]

    def is_left(name: str) -> bool:
        draft = _DRAFT.fullmatch(name)
        is_draft = draft["name"] in (*names, FACTS, PLAN) if draft else _PLAN_DRAFT.fullmatch(name)
        return name in names or bool(is_draft)

    return [*(path for path in folder.glob("*") if is_left(path.name)), *vouching]


def _of_scenarios(folder: Path, scenarios: list[PlannedScenario]) -> set[Path]:
    return {each.path(folder, suffix) for each in scenarios for suffix in (".jsonl", ".log")}


def _scenario_in(history: Path) -> PlannedScenario | None:
    """A copy that a user made has another name than its scenario gives it, and so is not found."""
    with suppress(OSError, ValueError, LookupError, TypeError), history.open("rb") as file:
        name = json.loads(file.readline(_HEAD_BYTES))["scenario"]
        return PlannedScenario(name=name, requirements=[])
    return None


def _exists(path: Path) -> bool:
    return path.is_symlink() or path.exists()

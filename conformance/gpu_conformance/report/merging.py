"""One report from the evidence of a run's shards."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpu_conformance.checks.plan import Plan
from gpu_conformance.errors import InputError
from gpu_conformance.report import own_files
from gpu_conformance.report.facts import RunFacts

# Each shard salts its digests by itself.
_DIGEST = re.compile(r"hidden-[0-9a-f]{12}")
_SHARD = re.compile(r" ?--shard=\d+/\d+$")
_OWN_TO_A_SHARD = {"began", "shard", "command", "selection", "platform"}


def merge_evidence(shards: Sequence[Path], into: Path) -> None:
    """The scenarios of a shard that is missing count as never played, so the run cannot pass."""
    read = [(folder, RunFacts.read(folder), Plan.read(folder)) for folder in shards]
    first, facts, plan = read[0]
    seen: dict[int, Path] = {}
    for folder, own, own_plan in read:
        if own.shard is None:
            raise InputError(f"{folder} is from a run without --shard")
        if what := _difference(facts, own) or (_dealt(plan) != _dealt(own_plan) and "scenarios"):
            raise InputError(f"{first} and {folder} are not of one run: they differ in {what}")
        if seen.setdefault(own.shard, folder) is not folder:
            raise InputError(f"{seen[own.shard]} and {folder} are both shard {own.shard}")
        for path in own_files.stored(folder)[:-2]:
            if any(s.selected and path.stem == s.path(folder).stem for s in own_plan.scenarios):
                shutil.copyfile(path, into / path.name)
    whole = {key: _SHARD.sub("", getattr(facts, key)) for key in ("command", "selection")}
    began = min(each.began for _, each, _ in read)
    facts.model_copy(update=whole | {"shard": None, "began": began}).write(into)
    scenarios = [
        each.model_copy(update={"selected": each.shard is not None, "shard": None})
        for each in plan.scenarios
    ]
    plan.model_copy(update={"scenarios": scenarios}).write(into)


def _difference(one: RunFacts, other: RunFacts) -> str | None:
    def shown(facts: RunFacts, field: str) -> str:
        text = facts.model_dump_json(include={field})
        return _DIGEST.sub("", _SHARD.sub("", facts.command) if field == "command" else text)

    fields = (*(name for name in RunFacts.model_fields if name not in _OWN_TO_A_SHARD), "command")
    return next((name for name in fields if shown(one, name) != shown(other, name)), None)


def _dealt(plan: Plan) -> dict[str, int | None]:
    return {each.name: each.shard for each in plan.scenarios}

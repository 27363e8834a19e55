"""`list` and `explain`, and the same catalogue as a page of the docs."""

import difflib
import json as json_format
import re
import shlex
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from gpu_conformance.checks.catalogue import Requirement, catalogue
from gpu_conformance.checks.plan import Plan
from gpu_conformance.cli.own_requirements import latest_plan_with, plan_of
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.promises import PROMISES
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.markdown import table

# It stands for a link until the text around it has been escaped.
_LINK = "LINK"
_Flag = Annotated[bool, Parameter(negative=())]
_Many = Annotated[tuple[str, ...], Parameter(negative=())]


def list_requirements(
    *ids: str,
    suite: _Many = (),
    level: Literal["MUST", "SHOULD"] | None = None,
    json: _Flag = False,
    path: Annotated[tuple[Path, ...], Parameter(negative=())] = (),
) -> None:
    """List the requirements.

    Example: gpu-conformance list --suite scheduling

    Parameters
    ----------
    ids
        Only these.
    suite
        Only those of this suite (repeatable).
    level
        Only those of this level.
    json
        Print all their fields as JSON.
    path
        A file or folder of your own suites, whose requirements are listed too (repeatable).
    """
    known = _known(plan_of(path) if path else Plan())
    named = [_find(id_, known) for id_ in ids]
    for name in suite:
        _check_known("suite", name, {each.suite for each in known.values()})
    chosen = [
        each
        for each in known.values()
        if (each in named or each.suite in suite or not (ids or suite))
        and level in (None, each.level)
    ]
    if json:
        print(json_format.dumps([asdict(each) for each in chosen], indent=1))
        return
    id_width = max((len(each.id) for each in chosen), default=0)
    suite_width = max((len(each.suite) for each in chosen), default=0)
    for each in chosen:
        print(f"{each.id:{id_width}}  {each.level:6}  {each.suite:{suite_width}}  {each.claim}")


def explain(id: str, /, *paths: Path) -> None:
    """Say what a requirement claims, on what ground, and how it is tested.

    Example: gpu-conformance explain UPG-002

    Parameters
    ----------
    id
        Such as UPG-002. `list` gives them all.
    paths
        Your own suites. Without them, an id of your own is looked up under reports/.
    """
    is_bundled = id.upper() in catalogue()
    plan = plan_of(paths) if paths else Plan() if is_bundled else latest_plan_with(id)
    requirement, release = _find(id, _known(plan)), Release.named(harness_version())
    scenarios = [name for name, s in release.scenarios.items() if requirement.id in s.requirements]
    scenarios += [each.name for each in plan.scenarios if requirement.id in each.requirements]
    judged = " or ".join(requirement.judges)
    rows = {
        "claim": requirement.claim,
        "ground": requirement.ground,
        **({"source": requirement.source} if requirement.source else {}),
        "certifies": _certifies(requirement, release) or "nothing",
        "needs": PROMISES[requirement.promise] if requirement.promise else "no special promise",
        "modelled": f"when a model stands in for {judged}" if judged else "never",
    }
    print(f"{requirement.id} ({requirement.level}, {requirement.suite})")
    for label, text in rows.items():
        print(
            textwrap.fill(
                text,
                100,
                initial_indent=f"{label:11}",
                subsequent_indent=" " * 11,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    print(f"{'scenarios':11}" + f"\n{'':11}".join(scenarios))
    own = [*map(str, paths)] or ["YOUR_SUITE"] * (not is_bundled)
    print(f"{'run':11}gpu-conformance run {shlex.join([*own, '--requirement', requirement.id])}")


def page(release: Release) -> str:
    return "\n\n".join(_blocks(release)) + "\n"


def _blocks(release: Release) -> Iterator[str]:
    yield "# Requirements"
    yield (
        "This page is generated from `conformance/gpu_conformance/checks/requirements/` by "
        "`python -m gpu_conformance.cli.regenerate`. Each id links to the report or document "
        "behind it, and `gpu-conformance explain ID` says why."
    )
    yield (
        "The last column gives the [profile and the grades](../certification.md) whose certificate "
        "demands the requirement. Each is a MUST unless it is marked. A SHOULD fails a run too, "
        "but no certificate demands it."
    )
    yield (
        "A *policy* is the custom resource that configures the operator. A *driver resource* gives "
        "a driver to the nodes that it selects. Some requirements rest on a *promise*, which not "
        "every vendor's API makes. Without it they are skipped, and no certificate demands them."
    )
    rows_of_promises = (
        (name, text, ", ".join(key for key, v in sorted(vendors().items()) if name in v.promises))
        for name, text in PROMISES.items()
    )
    yield table(("Promise", "The API has", "Dialects"), rows_of_promises)
    for suite in dict.fromkeys(each.suite for each in catalogue().values()):
        yield f"## {suite}"
        rows = (
            (
                f"{_LINK}{number}" + (" (SHOULD)" if each.level == "SHOULD" else ""),
                each.claim,
                each.promise or "",
                _certifies(each, release),
            )
            for number, each in enumerate(catalogue().values())
            if each.suite == suite
        )
        # The catalogue's backticks are meant as Markdown.
        text = table(("Id", "Claim", "Promise", "Certifies"), rows)
        yield re.sub(rf"{_LINK}(\d+)", lambda found: _link(int(found[1])), text.replace("\\`", "`"))


def _link(number: int) -> str:
    requirement = list(catalogue().values())[number]
    return f"[{requirement.id}]({requirement.source})"


def _certifies(requirement: Requirement, release: Release) -> str:
    known = release.requirements.get(requirement.id)
    return f"{known.profile} ({', '.join(known.grades)})" if known and known.grades else ""


def _known(plan: Plan) -> dict[str, Requirement]:
    return catalogue() | {each.id.upper(): each for each in plan.own_requirements}


def _find(id_: str, known: dict[str, Requirement]) -> Requirement:
    _check_known("requirement", id_.upper(), known)
    return known[id_.upper()]


def _check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known)
        remedy = f"try {', '.join(close)}" if close else "`gpu-conformance list` gives them all"
        raise InputError(f"no {what} '{name}'; {remedy}")

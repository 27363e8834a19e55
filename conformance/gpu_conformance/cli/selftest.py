"""`selftest`: every requirement must fail on a planted defect, and on nothing harmless."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Literal

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.rules import RULES
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.report.folder import fresh
from gpu_conformance.target.defects import DefectsFile, choose_defects, load_defects
from gpu_conformance.target.file import load_target

Scope = Literal["scenarios", "suites", "all"]


@dataclass(frozen=True)
class Trial:
    """One run, with some defects planted."""

    defects: list[str]
    breaks: set[str]
    # Patterns of the requirements that must neither pass nor fail.
    blocks: list[str]
    only_in: Sequence[str] = ()

    @property
    def name(self) -> str:
        return "+".join(self.defects)

    def selection(self, scope: Scope) -> list[str]:
        """Options of `run`. None, as for a harmless variant, select everything."""
        if self.only_in or scope == "all":
            return [f"--suite={suite}" for suite in self.only_in]
        named = [r for r in catalogue().values() if r.id in self.breaks or self.may_block(r.id)]
        if scope == "scenarios":
            return [f"--requirement={each.id}" for each in named]
        return list(dict.fromkeys(f"--suite={each.suite}" for each in named))

    def may_block(self, id_: str) -> bool:
        return any(fnmatchcase(id_, pattern) for pattern in self.blocks)

    def surprises(self, verdicts: dict[str, str]) -> Iterator[str]:
        for id_ in sorted(self.breaks | verdicts.keys()):
            right = ["inconclusive", "skip"] if self.may_block(id_) else ["pass"]
            # A rule is skipped in a run that has nothing for it to examine.
            right += ["skip"] if id_ in RULES else []
            # Those about the fleet are there to see any defect, wherever it shows.
            right += ["fail"] if self.breaks and id_ in RULES and not RULES[id_].log else []
            right = ["skip"] if id_ in _meaningless() else right
            right = ["fail"] if id_ in self.breaks else right
            if (verdict := verdicts.get(id_, "not judged")) not in right:
                yield f"{id_} is {verdict}, not {right[0]}"


def selftest(
    *defects: str,
    scope: Scope = "suites",
    jobs: int = (os.cpu_count() or 1) + 1,
    report_dir: Path | None = None,
) -> int:
    """Show that every requirement fails on a planted defect.

    Example: gpu-conformance selftest stale-daemonset

    Parameters
    ----------
    defects
        Try only these defects and variants.
    scope
        What each defect is tried in: the scenarios or suites of what it breaks, or all.
    jobs
        How many runs go at once.
    report_dir
        Where each run's report goes. Default: a fresh folder under reports/.
    """
    if jobs < 1:
        raise InputError(f"--jobs {jobs}: give 1 or more")
    target, folder = load_target("reference")
    choose_defects(target, folder, defects)
    known = load_defects(target, folder)
    trials = plan_trials(known, defects)
    reports = report_dir or fresh("selftest-")
    wrong = 0
    with ThreadPoolExecutor(jobs) as pool:
        outcomes = pool.map(lambda trial: _run(trial, reports / trial.name, scope), trials)
        for trial, surprises in zip(trials, outcomes, strict=True):
            expected = f"fails {', '.join(sorted(trial.breaks))}" if trial.breaks else "passes"
            verdict = f"WRONG {trial.name}: {'; '.join(surprises)}" if surprises else None
            print(verdict or f"ok    {trial.name} {expected}", flush=True)
            wrong += bool(surprises)
    if unproven := never_broken(known):
        print(f"WRONG no defect breaks {', '.join(unproven)}")
    print(f"{len(trials) - wrong} of {len(trials)} runs went as they should; reports: {reports}")
    return int(bool(wrong or unproven))


def plan_trials(known: DefectsFile, chosen: tuple[str, ...] = ()) -> list[Trial]:
    """A harmless variant that is in a combination needs no run of its own."""
    combined = {name for names in known.combinations for name in names}
    alone = [name for name, each in known.defects.items() if each.breaks or name not in combined]
    sets = [[name] for name in chosen] or [*known.combinations, *([name] for name in alone)]
    return [
        Trial(
            names,
            {id_ for name in names for id_ in known.defects[name].breaks},
            [pattern for name in names for pattern in known.defects[name].blocks],
            [suite for name in names for suite in known.defects[name].only_in],
        )
        for names in sets
    ]


def never_broken(known: DefectsFile) -> list[str]:
    broken = {id_ for defect in known.defects.values() for id_ in defect.breaks}
    return [id_ for id_ in catalogue() if id_ not in broken | _meaningless()]


@cache
def _meaningless() -> set[str]:
    """The requirements that the reference operator's API does not promise."""
    promises = (None, *vendor_named(load_target("reference")[0].dialect).promises)
    return {id_ for id_, each in catalogue().items() if each.promise not in promises}


def _run(trial: Trial, report_dir: Path, scope: Scope) -> list[str]:
    report = report_dir / "report.json"
    earlier = _stamp(report)
    done = subprocess.run(
        [
            *(sys.executable, "-m", "gpu_conformance.cli", "run", "--numprocesses=0"),
            *("--gpus=fake", f"--report-dir={report_dir}"),
            *(f"--defect={name}" for name in trial.defects),
            *trial.selection(scope),
        ],
        capture_output=True,
        text=True,
    )
    if _stamp(report) in (None, earlier):
        return [f"the run left no report: {(done.stderr or done.stdout).strip()[-1000:]}"]
    results = json.loads(report.read_text(encoding="utf-8"))["results"]
    verdicts = {result["id"]: result["verdict"] for result in results}
    return list(trial.surprises(verdicts)) if verdicts else ["the run judged nothing"]


def _stamp(report: Path) -> int | None:
    """A run that never starts leaves an earlier run's report in place."""
    return report.stat().st_mtime_ns if report.exists() else None

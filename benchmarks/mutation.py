"""`make mutation`: plays the catalogue on mutants of the reference operator, until each fails."""

import argparse
import shutil
import sys
from collections import Counter
from pathlib import Path

from benchmarks.mutants import Mutant, draw
from benchmarks.runs import measure
from gpu_conformance.paths import bundled
from gpu_conformance.report.folder import fresh

_TARGET = Path("fixtures", "targets", "reference.yaml")


def main() -> int:
    parser = argparse.ArgumentParser(
        "make mutation ARGS=", epilog="Other options go to `gpu-conformance run`."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=25, help="how many to play")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="play just these of them")
    parser.add_argument("--list", action="store_true", help="print their diffs, and play none")
    own, for_run = parser.parse_known_args()
    drawn = dict(enumerate(draw(bundled("operator"), own.seed)[: own.mutants], 1))
    if own.list:
        print("\n".join(f"{number}:\n{mutant.diff()}" for number, mutant in drawn.items()))
        return 0
    if unknown := set(own.only or ()) - drawn.keys():
        parser.error(f"there is no mutant {min(unknown)} among the first {len(drawn)}")
    folder, outcomes = fresh("mutation-"), Counter[str]()
    print(f"reports: {folder}")
    for number, mutant in ((each, drawn[each]) for each in own.only or drawn):
        verdicts = play(planted(mutant, folder / str(number)), for_run, folder / str(number))
        outcomes[outcome := outcome_of(verdicts)] += 1
        ids = (id_ for id_, verdict in verdicts.items() if verdict == outcome != "pass")
        print(f"\n{number}: {outcome} {' '.join(ids)}\n{mutant.diff()}", end="", flush=True)
    print("\n" + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return 0


def planted(mutant: Mutant, folder: Path) -> Path:
    """Returns the target file of a copy of the operator that has the mutant."""
    shutil.copytree(bundled("operator"), folder / "operator", ignore=lambda *_: ["__pycache__"])
    (folder / "operator" / mutant.file).write_text(mutant.after, encoding="utf-8")
    (folder / _TARGET).parent.mkdir(parents=True)
    return Path(shutil.copy(bundled(*_TARGET.parts), folder / _TARGET))


def play(target: Path, options: list[str], folder: Path) -> dict[str, str]:
    run = measure(
        [f"--target={target}", "-p", "benchmarks.first_fail", *options], folder / "report"
    )
    return {id_: each for id_, each in run.verdicts.items() if each != "skip"}


def outcome_of(verdicts: dict[str, str]) -> str:
    return next((each for each in ("fail", "inconclusive") if each in verdicts.values()), "pass")


if __name__ == "__main__":
    sys.exit(main())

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
    parser.add_argument("--skip", type=int, default=0, help="go on after so many of that seed")
    own, for_run = parser.parse_known_args()
    folder, outcomes = fresh("mutation-"), Counter[str]()
    drawn = list(enumerate(draw(bundled("operator"), own.seed), 1))
    print(f"{len(drawn)} mutants; reports: {folder}")
    for number, mutant in drawn[own.skip : own.skip + own.mutants]:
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
    """The five suites go first, because most mutants fail there."""
    verdicts: dict[str, str] = {}
    for marker in ("quick", "not quick"):
        arguments = [f"--target={target}", "-m", marker, "--exitfirst", *options]
        run = measure(arguments, folder / marker.replace(" ", "-"))
        verdicts |= {id_: each for id_, each in run.verdicts.items() if each != "skip"}
        if run.report["verdict"] != "pass":
            break
    return verdicts


def outcome_of(verdicts: dict[str, str]) -> str:
    return next((each for each in ("fail", "inconclusive") if each in verdicts.values()), "pass")


if __name__ == "__main__":
    sys.exit(main())

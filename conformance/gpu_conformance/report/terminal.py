"""The lines that end a run."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.checks.verdicts import Result
from gpu_conformance.report.outcome import Outcome

_COLUMNS = ("pass", "fail", "inconclusive", "skip", "modelled")


def summary(outcome: Outcome, folder: Path) -> Iterator[str]:
    for result in outcome.results:
        if result.verdict in ("fail", "inconclusive"):
            yield from _explained(outcome, result)
        elif result.verdict == "pass" and outcome.known_reason(result):
            yield f"{result.requirement.id} now passes: take it off the known failures"
    yield from _table(outcome.results)
    yield f"report: {folder / 'report.html'}"


def _explained(outcome: Outcome, result: Result) -> Iterator[str]:
    requirement = result.requirement
    remarks = ", modelled" * result.modelled + ", known" * bool(outcome.known_reason(result))
    yield f"{requirement.id} {result.verdict} ({requirement.level}{remarks}): {requirement.claim}"
    yield textwrap.indent(result.message, "    ")
    yield f"    repeat: {outcome.repeat_command(result)}"


def _table(results: list[Result]) -> Iterator[str]:
    suites: dict[str, Counter[str]] = {}
    for result in results:
        column = (
            "modelled" if result.modelled and result.verdict in ("pass", "fail") else result.verdict
        )
        suites.setdefault(result.requirement.suite, Counter())[column] += 1
    width = max(map(len, ["suite", *suites]))
    yield "  ".join(["suite".ljust(width), *_COLUMNS])
    for suite, counts in suites.items():
        cells = (str(counts[column] or "-").rjust(len(column)) for column in _COLUMNS)
        yield "  ".join([suite.ljust(width), *cells])

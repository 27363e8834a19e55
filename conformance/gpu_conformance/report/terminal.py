"""The lines that end a run."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.report import wording
from gpu_conformance.report.document import COLUMNS, Report
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import one_line, some


def summary(outcome: Outcome, folder: Path) -> Iterator[str]:
    report = outcome.report
    for title, text in wording.rehearsals(report):
        yield from (title, _indented(text), "")
    for result in wording.failures(report):
        yield f"{result.id} fail ({result.remarks}): {result.claim}"
        yield _indented(wording.bug_report(result))
        yield ""
    for cause, results in wording.doubts(report).items():
        yield f"{some([result.id for result in results])} inconclusive:"
        yield _indented(f"{cause}\nrepeat: {results[0].repeat}")
        yield ""
    for title, text in wording.findings(report):
        yield from (title, _indented(text), "")
    if report.run.backend == "dump":
        skipped = (each for each in report.results if each.verdict == "skip")
        for cause, results in wording.by_cause(skipped).items():
            yield f"{some([each.id for each in results], 10)} skipped: {cause}"
    yield from _table(report)
    if unmapped := {c.name for c in report.cluster.containers if c.ran_as == "unmapped"}:
        yield f"Not in the target file, and so left idle: {some(sorted(unmapped))}."
    yield from (f"{label}: {text}." for label, text in wording.measured(report).items())
    yield from wording.notices(report)
    yield f"{report.verdict}: {wording.tally(report)}"
    yield f"report: {one_line(str(folder / 'report.html'))}"


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def _table(report: Report) -> Iterator[str]:
    suites = report.counts()
    width = max(map(len, ["suite", *suites]))
    yield "  ".join(["suite".ljust(width), *COLUMNS])
    for suite, counts in suites.items():
        cells = (str(n or "-").rjust(len(name)) for n, name in zip(counts, COLUMNS, strict=True))
        yield "  ".join([suite.ljust(width), *cells])

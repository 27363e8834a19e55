"""`summary.md`, for a CI job's summary or a comment on a merge request."""

from collections.abc import Iterable, Iterator

from gpu_conformance.report import wording
from gpu_conformance.report.document import COLUMNS, Report
from gpu_conformance.report.text import markdown_block, markdown_inline, some

# GitHub refuses a job summary of more than 1 MiB.
_LONGEST_BLOCK = 4000
_MOST_BLOCKS = 40


def render(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(heads)
    lines = [head, ["---"] * len(head), *(map(markdown_inline, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _blocks(report: Report) -> Iterator[str]:
    yield f"## GPU operator conformance of {markdown_inline(report.run.target)}: {report.verdict}"
    yield f"{wording.tally(report)}."
    yield from (f"**{markdown_inline(notice)}**" for notice in wording.notices(report))
    for title, text in wording.rehearsals(report):
        yield from (f"### {markdown_inline(title)}", markdown_block(text))
    rows = ([suite, *(str(n or "") for n in counts)] for suite, counts in report.counts().items())
    yield table(["suite", *COLUMNS], rows)
    findings = [*wording.findings(report)]
    findings += [
        (f"{result.id} fail ({result.remarks}): {result.claim}", wording.bug_report(result))
        for result in wording.failures(report)
    ] + [
        (f"{some([each.id for each in results])} inconclusive", cause)
        for cause, results in wording.doubts(report).items()
    ]
    for number, (title, text) in enumerate(findings):
        yield f"### {markdown_inline(title)}"
        if number < _MOST_BLOCKS:
            yield markdown_block(_clipped(text))
    if measured := wording.measured(report):
        yield "### What was measured"
        yield table(["", ""], measured.items())
    yield "### What was tested"
    yield table(["", ""], ([key, _clipped(text)] for key, text in wording.tested(report).items()))


def _clipped(text: str) -> str:
    half = _LONGEST_BLOCK // 2
    return text if len(text) <= _LONGEST_BLOCK else f"{text[:half]} [...] {text[-half:]}"

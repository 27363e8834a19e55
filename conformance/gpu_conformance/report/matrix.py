"""The verdicts of several reports side by side, as text, Markdown or one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpu_conformance.report import html, markdown
from gpu_conformance.report.stored import StoredReport
from gpu_conformance.report.text import one_line

_ABSENT = "-"


@dataclass(frozen=True)
class Row:
    id: str
    claim: str
    states: list[str]


class Matrix:
    def __init__(
        self, paths: Sequence[Path], reports: Sequence[StoredReport], in_full: bool
    ) -> None:
        """Without `in_full`, it leaves out what neither fails nor is inconclusive in any."""
        self.heads = _heads(paths)
        results = [each.by_id() for each in reports]
        # The last report has the newest words and order.
        claims = {id_: each[id_].claim for each in results for id_ in each}
        every = [
            Row(id_, claims[id_], [each[id_].state if id_ in each else _ABSENT for each in results])
            for id_ in dict.fromkeys([*results[-1], *claims])
        ]
        self.rows = [r for r in every if in_full or {"fail", "inconclusive"} & set(r.states)]
        self.left_out = len(every) - len(self.rows)

    def text(self) -> str:
        lines = [["requirement", *self.heads], *([row.id, *row.states] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def markdown(self) -> str:
        rows = ([row.id, *row.states, row.claim] for row in self.rows)
        return markdown.table(["Requirement", *self.heads, "Claim"], rows)

    def html(self) -> str:
        return html.page("matrix.html", matrix=self)


def _heads(paths: Sequence[Path]) -> list[str]:
    """Each one's own name, or its whole path where two have the same."""
    names = [(p.resolve().parent if p.name == "report.json" else p.resolve()).name for p in paths]
    are_distinct = len(set(names)) == len(names)
    return [one_line(n.removesuffix(".zip")) for n in (names if are_distinct else map(str, paths))]

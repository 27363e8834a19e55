"""`compare`: what regressed and what was fixed."""

import sys
from pathlib import Path
from typing import Literal

from gpu_conformance.errors import InputError
from gpu_conformance.report.comparison import Comparison
from gpu_conformance.report.matrix import Matrix
from gpu_conformance.report.stored import read_report


def compare(
    *reports: Path, format: Literal["text", "markdown", "html"] = "text", all: bool = False
) -> int:
    """Show what regressed and what was fixed.

    Example: gpu-conformance compare v1 v2 v3

    Parameters
    ----------
    reports
        Two or more, oldest first: report folders, their report.json, or bundles. The exit status
        is that of the last two.
    format
        Markdown and HTML always give the matrix of requirements by report.
    all
        The matrix also has the requirements that neither fail nor are inconclusive in any.
    """
    if len(reports) < 2:
        raise InputError("give two or more reports, oldest first")
    stored = list(map(read_report, reports))
    comparison, matrix = Comparison(*stored[-2:]), Matrix(reports, stored, all)
    if format == "text":
        print(*[matrix.text(), ""] * (all or len(reports) > 2), *comparison.lines(), sep="\n")
    else:
        sys.stdout.buffer.write(
            f"{matrix.html() if format == 'html' else matrix.markdown()}\n".encode()
        )
    return comparison.exit_status()

"""`compare`: what regressed and what was fixed."""

from pathlib import Path

from gpu_conformance.report.comparison import Comparison


def compare(before: Path, after: Path, /) -> int:
    """Show what regressed and what was fixed between two reports.

    Parameters
    ----------
    before
        A report folder, its report.json, or a bundle.
    after
        The later one.
    """
    comparison = Comparison(before, after)
    print("\n".join(comparison.lines()))
    return comparison.exit_status()

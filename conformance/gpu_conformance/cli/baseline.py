"""`baseline`: a known-failures file from a report."""

import sys
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.report.baseline import baseline_of
from gpu_conformance.report.stored import read_report
from gpu_conformance.report.text import some


def baseline(report: Path, /) -> int:
    """Print a known-failures file that covers a report's failures, and no new case or cause.

    Example: gpu-conformance baseline reports/nightly > known-failures.yaml

    Parameters
    ----------
    report
        A report folder, its report.json, or a bundle.
    """
    stored = read_report(report)
    if stored.partial:
        raise InputError(f"{report} is partial, so it may lack failures: play the run to its end")
    sys.stdout.buffer.write(baseline_of(stored).encode())
    if doubts := [each.id for each in stored.results if each.verdict == "inconclusive"]:
        print(f"No baseline excuses what is inconclusive: {some(doubts)}.", file=sys.stderr)
    return 0

"""`judge`: verdicts from stored evidence."""

from pathlib import Path

from gpu_conformance.report import folder, terminal
from gpu_conformance.report.judging_again import report_again


def judge(report: Path, /, *, report_dir: Path | None = None) -> int:
    """Judge a report's evidence again, with no cluster.

    Example: gpu-conformance judge reports/nightly

    Parameters
    ----------
    report
        A report folder, or its evidence folder. It is only read, unless `report_dir` is that
        report folder.
    report_dir
        Where to write the new report. Default: a fresh folder under reports/.
    """
    inner = folder.evidence_in(report)
    destination = (report_dir or folder.fresh()).absolute()
    outcome = report_again(inner if inner.is_dir() else report, destination)
    print("\n".join(terminal.summary(outcome, destination)))
    return outcome.exit_status()

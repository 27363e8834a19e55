"""`judge`: verdicts from stored evidence."""

from pathlib import Path

from gpu_conformance.report import folder, terminal
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.writers import write_reports
from gpu_conformance.userfiles import limits


def judge(report: Path, /, *, report_dir: Path | None = None) -> int:
    """Judge a report's evidence again, with no cluster.

    Parameters
    ----------
    report
        A report folder, or its evidence folder. It is only read.
    report_dir
        Where to write the new report. Default: a fresh folder under reports/.
    """
    inner = folder.evidence_in(report)
    evidence = inner if inner.is_dir() else report
    limits.check_line_lengths(evidence)
    outcome = Outcome.of(evidence)
    destination = folder.prepare_copy(outcome.evidence, report_dir)
    write_reports(outcome, destination)
    print("\n".join(terminal.summary(outcome, destination)))
    return outcome.exit_status()

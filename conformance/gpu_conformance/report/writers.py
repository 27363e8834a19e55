"""Writing every form of the report."""

from pathlib import Path

from gpu_conformance.report import allure, failures, html, junit, markdown, own_files
from gpu_conformance.report.outcome import Outcome


def write_reports(outcome: Outcome, folder: Path, allure_dir: Path | None = None) -> None:
    report = outcome.report
    _write(folder / "report.json", report.model_dump_json(by_alias=True, indent=1) + "\n")
    _write(folder / "junit.xml", junit.render(report))
    _write(folder / "summary.md", markdown.render(report))
    shown = failures.gather(outcome)
    _write(folder / "report.html", html.render(report, shown))
    for each in filter(None, (folder / own_files.ALLURE, allure_dir)):
        allure.write(outcome, shown, each)


def _write(path: Path, text: str) -> None:
    """Whole or not at all, also on a disk that fills."""
    try:
        path.write_text(text, encoding="utf-8")
    except OSError:
        path.unlink(missing_ok=True)
        raise

"""Writing every form of the report."""

import json
from pathlib import Path

from gpu_conformance.report.outcome import Outcome


def write_reports(outcome: Outcome, folder: Path) -> None:
    results = [
        {
            "id": result.requirement.id,
            "suite": result.requirement.suite,
            "level": result.requirement.level,
            "verdict": result.verdict,
            "modelled": result.modelled,
            "message": result.message,
        }
        for result in outcome.results
    ]
    text = json.dumps({"schema": 1, "results": results}, indent=1)
    (folder / "report.json").write_text(text, encoding="utf-8")

"""The requirements of a user's own suites, for `list` and `explain`."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

from gpu_conformance.checks.plan import Plan
from gpu_conformance.errors import InputError
from gpu_conformance.report import folder


def plan_of(suites: Sequence[Path]) -> Plan:
    """It imports them, as a run would."""
    import pytest

    from gpu_conformance.cli.run import run_pytest
    from gpu_conformance.plugin.run import RUN

    class Collector:
        plan: Plan | None = None

        def pytest_unconfigure(self, config: pytest.Config) -> None:
            self.plan = config.stash[RUN].plan if RUN in config.stash else None

    arguments = ["--collect-only", "-qq", "-n0", "--capture=no", "--", *map(str, suites)]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = run_pytest(arguments, collector := Collector())
    if status or not collector.plan:
        raise InputError(f"no scenario can be collected there:\n{output.getvalue().strip()}")
    return collector.plan


def latest_plan_with(id_: str) -> Plan:
    """From under `reports/`. No code is run for an id whose suite was not named."""
    for report in sorted(Path("reports").glob("*"), key=lambda p: -p.stat().st_mtime):
        with contextlib.suppress(InputError):
            plan = Plan.read(folder.evidence_in(report))
            if any(each.id.upper() == id_.upper() for each in plan.own_requirements):
                return plan
    return Plan()

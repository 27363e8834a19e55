"""A pytest plugin that ends a run at its first fail. `--exitfirst` would at an inconclusive."""

import re
import signal

import pytest

_FAIL = re.compile(r"\b[A-Z]+-\d+ fail\b")


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Only the controller's reports have a `node`. The other workers' scenarios are cut short."""
    if hasattr(report, "node") and report.failed and _FAIL.search(report.longreprtext):
        signal.raise_signal(signal.SIGINT)

"""A pytest plugin that ends a run at its first fail. `--exitfirst` would at an inconclusive."""

import os
import re
import signal

import pytest

_FAIL = re.compile(r"\b[A-Z]+-\d+ fail\b")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The five suites go first, because most mutants fail there."""
    items.sort(key=lambda item: item.get_closest_marker("quick") is None)


@pytest.hookimpl(trylast=True)
def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """The controller interrupts itself, which cuts the other workers' scenarios short."""
    if (
        "PYTEST_XDIST_WORKER" not in os.environ
        and report.failed
        and _FAIL.search(report.longreprtext)
    ):
        signal.raise_signal(signal.SIGINT)

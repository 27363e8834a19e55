"""`run`: pytest with the plugin, apart from the settings of whatever project is around it."""

import glob
import os
import shlex
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack

import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.plugin.controller import OUTCOME, OWNERSHIP
from gpu_conformance.report.outcome import INCONCLUSIVE, Outcome


class OutcomeListener:
    """A plugin for `play`. `outcome` stays None if the run got as far as no report."""

    outcome: Outcome | None = None

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        self.outcome = config.stash.get(OUTCOME, None)


class OwningListener(OutcomeListener):
    """It keeps other runs out of the report folder until `ownership` is closed."""

    def __init__(self) -> None:
        self.ownership = ExitStack()

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        super().pytest_unconfigure(config)
        if OWNERSHIP in config.stash:
            self.ownership = config.stash[OWNERSHIP].pop_all()


class _DemandingScenarios:
    """Ordinary tests that pass say nothing of an operator."""

    _has_run_a_test = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_run_a_test |= report.when == "call" or report.skipped

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield
        if self._has_run_a_test and OUTCOME not in session.config.stash and not session.exitstatus:
            print("\nerror: no scenario was chosen, so nothing was judged", file=sys.stderr)
            session.exitstatus = INCONCLUSIVE


def run(*arguments: str) -> int:
    return play(arguments)


def play(arguments: Sequence[str], *plugins: object) -> int:
    return run_pytest(arguments, _DemandingScenarios(), *plugins)


def run_pytest(arguments: Sequence[str], *plugins: object) -> int:
    suites = shlex.quote(glob.escape(str(bundled("suites"))))
    names_workers = any(word.partition("=")[0] == "--tx" for word in arguments)
    own = [
        *("-p", "gpu_conformance.plugin", "-p", "no:cacheprovider"),
        # This plugin would run the garbage collector five times as each process ends.
        *("-p", "no:unraisableexception"),
        *("-c", os.devnull, "--rootdir=."),
        f"--override-ini=testpaths={suites}",
        # A number of processes would take the place of the workers that --tx names.
        "--dist=load" if names_workers else "--numprocesses=auto",
        # Scenarios differ much in length, so no worker takes a stock of them.
        "--maxschedchunk=1",
    ]
    return int(pytest.main([*own, *arguments], plugins=[*plugins]))

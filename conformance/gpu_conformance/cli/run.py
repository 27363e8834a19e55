"""`run`: pytest with the plugin, apart from the settings of whatever project is around it."""

import glob
import os
import shlex
from collections.abc import Sequence

import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.plugin.controller import OUTCOME
from gpu_conformance.report.outcome import Outcome


class OutcomeListener:
    """A plugin for `play`. `outcome` stays None if the run got as far as no report."""

    outcome: Outcome | None = None

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        self.outcome = config.stash.get(OUTCOME, None)


def run(*arguments: str) -> int:
    return play(arguments)


def play(arguments: Sequence[str], *plugins: object) -> int:
    suites = shlex.quote(glob.escape(str(bundled("suites"))))
    names_workers = any(word.partition("=")[0] == "--tx" for word in arguments)
    own = [
        *("-p", "gpu_conformance.plugin", "-p", "no:cacheprovider"),
        # As each process ends, it would search all of its memory five times.
        *("-p", "no:unraisableexception"),
        *("-c", os.devnull, "--rootdir=."),
        f"--override-ini=testpaths={suites}",
        # A number of processes would take the place of the workers that --tx names.
        "--dist=load" if names_workers else "--numprocesses=auto",
    ]
    return int(pytest.main([*own, *arguments], plugins=list(plugins)))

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
    own = [
        *("-p", "gpu_conformance.plugin", "-p", "no:cacheprovider"),
        *("-c", os.devnull, "--rootdir=."),
        f"--override-ini=testpaths={suites}",
        "--numprocesses=auto",
    ]
    return int(pytest.main([*own, *arguments], plugins=list(plugins)))

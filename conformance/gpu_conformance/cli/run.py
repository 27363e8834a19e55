"""`run`: pytest with the plugin, apart from the settings of whatever project is around it."""

import glob
import os
import shlex
import sys
import zlib
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from gpu_conformance.cli.help import is_asked, print_help
from gpu_conformance.paths import bundled, cache_dir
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


class _OwnHeader:
    """These two lines would show only how this command calls pytest."""

    @pytest.hookimpl(wrapper=True)
    def pytest_report_header(self) -> Generator[None, list[Any], list[Any]]:
        parts = yield
        lists = (each if isinstance(each, list) else [each] for each in parts)
        return [
            [s for s in each if not s.startswith(("configfile:", "testpaths:"))] for each in lists
        ]


def run(*arguments: str) -> int:
    if is_asked(arguments):
        return print_help(
            "run [options] [SUITE ...]",
            "Play the bundled suites, or those that you name, and judge the operator.",
            "gpu-conformance run -m quick --target nvidia --chart CHART",
        )
    return play(["--help" if each == "--help-pytest" else each for each in arguments])


def play(arguments: Sequence[str], *plugins: object) -> int:
    return run_pytest(arguments, _DemandingScenarios(), *plugins)


def run_pytest(arguments: Sequence[str], *plugins: object) -> int:
    suites = shlex.quote(glob.escape(str(bundled("suites"))))
    names_workers = any(word.partition("=")[0] == "--tx" for word in arguments)
    own = [
        *("-p", "gpu_conformance.plugin"),
        f"--override-ini=cache_dir={_cache_for(Path.cwd())}",
        # This plugin would run the garbage collector five times as each process ends.
        *("-p", "no:unraisableexception"),
        *("-c", os.devnull, "--rootdir=."),
        f"--override-ini=testpaths={suites}",
        # A number of processes would take the place of the workers that --tx names.
        "--dist=load" if names_workers else "--numprocesses=auto",
        # Scenarios differ much in length, so no worker takes a stock of them.
        "--maxschedchunk=1",
    ]
    return int(pytest.main([*own, *arguments], plugins=[_OwnHeader(), *plugins]))


def _cache_for(folder: Path) -> Path:
    """What `--lf` remembers. It is kept apart from the project's own `.pytest_cache`."""
    name = f"{zlib.crc32(os.fsencode(folder)):08x}"
    nearest = next(each for each in (cache_dir(), *cache_dir().parents) if os.access(each, os.F_OK))
    is_usable = os.access(nearest, os.W_OK)
    return cache_dir() / "pytest" / name if is_usable else Path("reports", ".pytest_cache")

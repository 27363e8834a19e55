"""The pytest plugin. Load it with `-p gpu_conformance.plugin`, or in `pytest_plugins`.

PYTEST_DONT_REWRITE: it has no asserts, and commands import it before pytest does.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.plugin import backends, family_fixtures, fixtures, options
from gpu_conformance.plugin.controller import Controller
from gpu_conformance.plugin.interrupts import Interrupts
from gpu_conformance.plugin.pause import Pause
from gpu_conformance.plugin.player import Player
from gpu_conformance.plugin.progress import Progress
from gpu_conformance.plugin.remote import Courier, Reception
from gpu_conformance.plugin.run import Run
from gpu_conformance.plugin.selection import Selection
from gpu_conformance.tools.memory import collect_garbage_rarely

_MARKERS = (
    "quick: one of the five core suites",
    "requirements(*ids): what the scenario gives a verdict on",
    "topology(name): the scenario's nodes",
    "needs(*capabilities): the scenario is skipped without them",
    "at_scale: played only with --nodes, on its topology grown to that size",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.help or config.option.markers:
        return
    is_worker = hasattr(config, "workerinput")
    collect_garbage_rarely()
    with _as_usage_error():
        if config.option.nodes and backends.chosen_name(config) != "embedded":
            raise InputError("--nodes is for --backend embedded")
        run = Run(config)
        plugins = [Selection(run), Player(run), fixtures, family_fixtures]
        if config.option.pause_on_failure:
            if config.getoption("numprocesses", None):
                raise InputError("--pause-on-failure needs the terminal: leave out -n")
            plugins.append(Pause(run))
        if not config.option.collectonly:
            plugins.append(Interrupts(config))
        if not is_worker and not config.option.collectonly:
            progress = Progress(config)
            with progress.step("fetching the chart, the image and the programs"):
                plugins += [Controller(run, config), Reception(run), progress]
        if run.is_remote:
            plugins.append(Courier(run, config.workerinput))  # type: ignore[attr-defined]
    for plugin in plugins:
        config.pluginmanager.register(plugin)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int:
    return 0 if config.option.pause_on_failure else backends.chosen(config).default_workers(config)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (InputError, HarnessError, OSError) as error:
        raise pytest.UsageError(str(error)) from None

"""The pytest plugin. Load it with `-p gpu_conformance.plugin`, or in `pytest_plugins`.

PYTEST_DONT_REWRITE: it has no asserts, and commands import it before pytest does.
"""

from collections.abc import Generator

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.paths import bundled
from gpu_conformance.plugin import backends, family_fixtures, fixtures, options, usage
from gpu_conformance.plugin.allure_hooks import AllureHooks
from gpu_conformance.plugin.controller import Controller
from gpu_conformance.plugin.interrupts import Interrupts
from gpu_conformance.plugin.pause import Pause
from gpu_conformance.plugin.remote import EvidenceReceiver, EvidenceSender
from gpu_conformance.plugin.run import Run
from gpu_conformance.plugin.scenarios import ScenarioPlugin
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
    with usage.refusing_option_clashes():
        options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests() -> Generator[None]:
    with usage.refusing_option_clashes():
        return (yield)


def pytest_exception_interact(node: object, call: pytest.CallInfo[object]) -> None:
    """A conftest.py further down is loaded only as its folder is collected."""
    if isinstance(node, pytest.Collector) and call.excinfo:
        usage.refuse_option_clash(call.excinfo.value)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.help or config.option.markers:
        return
    collect_garbage_rarely()
    is_named = config.args_source == config.ArgsSource.ARGS
    if config.option.with_bundled and is_named and str(bundled("suites")) not in config.args:
        config.args.append(str(bundled("suites")))
    with usage.as_usage_error():
        if config.option.nodes and backends.chosen_name(config) != "embedded":
            raise InputError("--nodes is for --backend embedded")
        if config.option.topology and (config.option.nodes or config.option.backend == "existing"):
            raise InputError("--topology goes with neither --nodes nor --backend existing")
        if config.option.pause_on_failure and config.getoption("numprocesses", None):
            raise InputError("--pause-on-failure needs the terminal: leave out -n")
        run = Run(config)
    plugins: list[object] = [Selection(run)]
    only_lists = config.option.collectonly or config.option.setupplan
    if not only_lists:
        plugins += [ScenarioPlugin(run), AllureHooks(config)]
    plugins += [fixtures, family_fixtures]
    if not only_lists:
        plugins += [Pause(run)] if config.option.pause_on_failure or config.option.usepdb else []
        plugins.append(Interrupts(config))
        plugins += [] if run.worker_input else [Controller(run), EvidenceReceiver(run)]
        plugins += [EvidenceSender(run)] if run.is_remote else []
    for plugin in plugins:
        config.pluginmanager.register(plugin)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int:
    is_stepwise = any(config.getoption(f"stepwise{n}", False) for n in ("", "_skip", "_reset"))
    return (
        0
        if config.option.pause_on_failure or is_stepwise
        else backends.chosen(config).default_workers(config)
    )

"""`--pause-on-failure` and `--pdb`: handing the cluster over at the end of the step that failed."""

import inspect
import shlex
import sys
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import pytest

from gpu_conformance.checks.claim import CHECKERS
from gpu_conformance.checks.judge import Judge
from gpu_conformance.errors import Blocked
from gpu_conformance.history.entries import Expectation
from gpu_conformance.plugin.run import Run
from gpu_conformance.plugin.scenarios import IS_VERDICT
from gpu_conformance.report.text import printable
from gpu_conformance.scenario.context import ScenarioContext

_POST_MORTEM = "pdbinvoke"


def kubeconfig_line(context: ScenarioContext) -> str:
    line = f"export KUBECONFIG={shlex.quote(str(context.backend.kubeconfig))}"
    log = context.backend.live_log
    return f"{line}\n`kubectl logs` works, and all containers' output is in {log}" if log else line


def await_interrupt() -> None:
    while True:
        time.sleep(3600)


class Pause:
    """Pauses at most once in a scenario, while its hold points are still in place."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._context: ScenarioContext | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self) -> Generator[None, Any, Any]:
        made = yield
        if isinstance(made, ScenarioContext):
            self._context, made.after_step = made, self._after_step
        return made

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self._context, self._item = None, item
        return (yield from self._pause_if_blocked())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        return (yield from self._pause_if_blocked())

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        manager = self._run.config.pluginmanager
        post_mortem = manager.get_plugin(_POST_MORTEM)
        try:
            return (yield)
        finally:
            if post_mortem and not manager.has_plugin(_POST_MORTEM):
                manager.register(post_mortem, _POST_MORTEM)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Under `--pdb`. pytest would stop in our code, where the verdict is announced."""
        manager = self._run.config.pluginmanager
        if IS_VERDICT in report.user_properties and manager.has_plugin(_POST_MORTEM):
            self._pause(report.longreprtext)
            manager.unregister(name=_POST_MORTEM)

    def _pause_if_blocked(self) -> Generator[None]:
        try:
            return (yield)
        except Blocked as blocked:
            self._pause(f"the scenario cannot go on: {blocked}")
            raise

    def _after_step(self, standing: Sequence[Expectation]) -> None:
        if self._context is None:
            return
        history = self._context.recorder.history()
        # A claim about a whole stretch cannot be judged on a part of it.
        now = history.of_type("beat")[-1].n
        so_far = [
            replace(each, end=now) for each in standing if CHECKERS[each.checker].is_about_state
        ]
        judge = Judge(history)
        for expectation in (*history.expectations(), *so_far):
            if expectation.end != now or (found := judge.judge(expectation)).verdict != "fail":
                continue
            if not self._run.is_known(expectation.requirement, found.message, history):
                self._pause(f"{expectation.requirement} fail: {found.message}")

    def _pause(self, cause: str) -> None:
        context, self._context = self._context, None
        if context is None:
            return
        if self._run.config.option.usepdb:
            self._debug(f"{printable(self._run.redacted(cause))}\n{kubeconfig_line(context)}")
            return
        capture: Any = self._run.config.pluginmanager.get_plugin("capturemanager")
        capture.suspend_global_capture(in_=True)
        try:
            print(
                f"\npaused: {printable(self._run.redacted(cause))}",
                kubeconfig_line(context),
                "Enter goes on. Ctrl-C ends the run, and writes the report so far.",
                sep="\n",
                flush=True,
            )
            if not sys.stdin.readline():
                await_interrupt()
        finally:
            capture.resume_global_capture()

    def _debug(self, header: str) -> None:
        """With the test's variables, or only its fixtures if it has returned."""
        item: Any = self._item
        own = (each.frame for each in inspect.stack(0) if each.function == item.originalname)
        names = vars(item.module) | item.funcargs | next((f.f_locals for f in own), {})
        # The debugger stops in the frame that calls it.
        code = compile("_set_trace(header=_header)\npass", f"<{item.name}>", "exec")
        exec(code, names | {"_set_trace": pytest.set_trace, "_header": header})

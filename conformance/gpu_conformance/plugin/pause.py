"""`--pause-on-failure`: handing the cluster to the user at the end of the step that failed."""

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
from gpu_conformance.report.text import printable
from gpu_conformance.scenario.context import ScenarioContext


def kubeconfig_line(context: ScenarioContext) -> str:
    return f"export KUBECONFIG={shlex.quote(str(context.backend.kubeconfig))}"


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
    def pytest_runtest_setup(self) -> Generator[None]:
        self._context = None
        return (yield from self._pause_if_blocked())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        return (yield from self._pause_if_blocked())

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

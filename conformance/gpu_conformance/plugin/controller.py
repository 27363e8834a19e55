"""The one process that starts a run, and turns its evidence into reports and an exit status."""

from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from gpu_conformance.checks.plan import Plan
from gpu_conformance.plugin import options
from gpu_conformance.plugin.progress import Progress
from gpu_conformance.plugin.run import PLAN_CHANNEL_INPUT, REPORT_DIR_INPUT, SALT_INPUT, Run
from gpu_conformance.plugin.scenarios import IS_SCENARIO, IS_VERDICT, LOSS
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.report import folder, terminal
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import counted, one_line
from gpu_conformance.report.writers import write_reports

OUTCOME = pytest.StashKey[Outcome]()
# It holds the report folder's lock. A command that needs the folder for longer takes it over.
OWNERSHIP = pytest.StashKey[ExitStack]()
_DECIDED_BY_TESTS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Controller:
    """A session in which no scenario is chosen is left to pytest, and gets no report."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._config = run.config
        self._has_started = False
        self._outcome: Outcome | None = None
        self._other_test_failed = False
        self._ownership = self._config.stash[OWNERSHIP] = ExitStack()
        self._config.add_cleanup(self._ownership.close)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[REPORT_DIR_INPUT] = str(self._run.report_dir)
        node.workerinput[SALT_INPUT] = self._run.salt
        node.workerinput[PLAN_CHANNEL_INPUT] = node.gateway.newchannel()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        """Under xdist only workers collect. None of them plays before this has returned."""
        sent = node.workerinput[PLAN_CHANNEL_INPUT].receive()
        if sent and not self._run.plan:
            self._run.plan = Plan.model_validate_json(sent)
            self._start_if_planned()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._start_if_planned()
        return (yield)

    def _start_if_planned(self) -> None:
        """All that can be refused is refused before the report folder changes."""
        run, option, plan = self._run, self._config.option, self._run.plan
        if not plan or not any(each.selected for each in plan.scenarios):
            return
        if errors := self._session.testsfailed:
            if not option.continue_on_collection_errors:
                raise self._session.Interrupted(f"{counted(errors, 'error')} during collection")
            self._other_test_failed = True
        progress = Progress(self._config)
        self._config.pluginmanager.register(progress)
        with as_usage_error():
            with progress.step("fetching the chart, the image and the programs"):
                facts = self._facts()
            self._ownership.enter_context(folder.owning(run.report_dir))
            folder.clear(run.report_dir, plan)
            facts.write(folder.evidence_in(run.report_dir))
            plan.write(run.evidence)
            self._reserve = self._ownership.enter_context(folder.reserve_room(run.report_dir))
        self._has_started = True
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter and reporter.showheader and not reporter.no_header:
            planted = "".join(f", with the defect {name}" for name in facts.defects)
            reporter.write_line(f"backend: {facts.backend}; target: {facts.target}{planted}")

    def _facts(self) -> RunFacts:
        run, option = self._run, self._config.option
        # Making the backend pulls the image, which the facts name.
        backend, selection = run.backend, options.selection(self._config)
        return RunFacts.of(
            run.target,
            run.digests,
            backend=backend.name,
            command=f"{options.repeat_command(self._config)} {selection}".strip(),
            selection=selection,
            shard=option.shard and option.shard[0],
            timeout_scale=run.time_scale,
            known_failures=run.known_failures,
            submitter=option.submitter,
            platform=option.platform,
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not _has(report, IS_SCENARIO):
            self._other_test_failed = True
        properties = dict(report.user_properties) if report.when == "teardown" else {}
        if LOSS in properties:
            self._run.losses.add(str(properties[LOSS]))

    # After xdist's, which waits for the workers to end.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._has_started:
            return
        self._reserve.close()
        status = 0
        try:
            self._outcome = session.config.stash[OUTCOME] = Outcome.of(self._run.evidence)
            status = self._outcome.exit_status() or int(self._other_test_failed)
            allure_dir = self._config.getoption("allure_report_dir", None)
            write_reports(self._outcome, self._run.report_dir, allure_dir and Path(allure_dir))
        except OSError as error:
            self._run.losses.add(
                f"cannot write the report: {error.strerror}. The evidence is kept: "
                f"make room, and run `gpu-conformance judge` on {self._run.report_dir}"
            )
        if session.exitstatus in _DECIDED_BY_TESTS:
            session.exitstatus = status or (pytest.ExitCode.USAGE_ERROR if self._run.losses else 0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        stats = terminalreporter.stats
        failed = {k: v for k, v in stats.items() if k in ("failed", "error") and self._outcome}
        # pytest lists only what the verdicts will not, and then counts all in its last line.
        stats.update({key: [r for r in failed[key] if not _has(r, IS_VERDICT)] for key in failed})
        yield
        stats.update(failed)
        if self._outcome and not self._config.option.no_summary:
            terminalreporter.ensure_newline()
            terminalreporter.section("verdicts")
            for line in terminal.summary(self._outcome, self._run.report_dir):
                terminalreporter.write_line(line)
        for loss in sorted(self._run.losses):
            terminalreporter.write_line(f"error: {one_line(loss)}")


def _has(report: pytest.TestReport, marker: tuple[str, str]) -> bool:
    return marker in map(tuple, getattr(report, "user_properties", ()))

"""The one process that turns the evidence into verdicts, reports and an exit status."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from gpu_conformance.checks.plan import Plan
from gpu_conformance.plugin import options
from gpu_conformance.plugin.player import HISTORY, IS_SCENARIO, IS_VERDICT, LOSS
from gpu_conformance.plugin.run import REPORT_DIR_INPUT, Run
from gpu_conformance.report import folder, terminal
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.scrub import Scrubber
from gpu_conformance.report.secrets import Secrets
from gpu_conformance.report.text import one_line
from gpu_conformance.report.writers import write_reports

OUTCOME = pytest.StashKey[Outcome]()
_DECIDED_BY_TESTS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)


class Controller:
    """Making it checks the user's input and fetches what is needed, before any cluster starts."""

    def __init__(self, run: Run, config: pytest.Config) -> None:
        self._run = run
        self._outcome: Outcome | None = None
        self._other_test_failed = False
        self._facts = RunFacts.of(
            run.target,
            backend=run.backend.name,
            command=options.repeat_command(config),
            timeout_scale=run.time_scale,
            known_failures=run.known_failures,
            submitter=config.option.submitter,
            platform=config.option.platform,
        )
        self._facts.write(run.evidence)
        self._scrubber = Scrubber(Secrets.of(run.target))
        self._reserve = folder.reserve_room(run.report_dir)
        config.add_cleanup(self._reserve.close)

    def pytest_report_header(self) -> str:
        target = self._run.target
        planted = "".join(f", with the defect {name}" for name in target.options.defects)
        return f"backend: {self._facts.backend}; target: {target.file.name}{planted}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[REPORT_DIR_INPUT] = str(self._run.report_dir)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not _has(report, IS_SCENARIO):
            self._other_test_failed = True
        properties = dict(report.user_properties) if report.when == "teardown" else {}
        if LOSS in properties:
            self._run.losses.add(str(properties[LOSS]))
        if HISTORY in properties:
            # At once, so that a run that is killed leaves few secrets behind. On a full disk it
            # is left to the end, when there is the reserve.
            with suppress(OSError):
                self._scrubber.scenario(self._run.evidence / str(properties[HISTORY]))

    # After xdist's, which waits for the workers to end.
    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not Plan.exists(self._run.evidence):
            return
        self._reserve.close()
        status = 0
        try:
            self._scrubber.folder(self._run.evidence)
            self._outcome = session.config.stash[OUTCOME] = Outcome.of(self._run.evidence)
            status = self._outcome.exit_status() or int(self._other_test_failed)
            write_reports(self._outcome, self._run.report_dir)
        except OSError as error:
            unsearched = "" if self._outcome else ", which may still hold secrets,"
            self._run.losses.add(
                f"cannot write the report: {error.strerror}. The evidence{unsearched} is kept: "
                f"make room, and run `gpu-conformance judge` on {self._run.report_dir}"
            )
        if session.exitstatus in _DECIDED_BY_TESTS:
            session.exitstatus = status or (pytest.ExitCode.USAGE_ERROR if self._run.losses else 0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        stats = terminalreporter.stats
        counted = {k: v for k, v in stats.items() if k in ("failed", "error") and self._outcome}
        # pytest lists only what the verdicts will not, and then counts all in its last line.
        stats.update({key: [r for r in counted[key] if not _has(r, IS_VERDICT)] for key in counted})
        yield
        stats.update(counted)
        if self._outcome:
            terminalreporter.ensure_newline()
            terminalreporter.section("verdicts")
            for line in terminal.summary(self._outcome, self._run.report_dir):
                terminalreporter.write_line(line)
        for loss in sorted(self._run.losses):
            terminalreporter.write_line(f"error: {one_line(loss)}")


def _has(report: pytest.TestReport, marker: tuple[str, str]) -> bool:
    return marker in map(tuple, getattr(report, "user_properties", ()))

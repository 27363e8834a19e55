"""Playing a scenario as a pytest test. Its outcome only mirrors what the evidence says."""

from collections.abc import Generator
from functools import cached_property

import pytest

from gpu_conformance.checks.verdicts import Case, judge_scenario
from gpu_conformance.errors import Blocked, HarnessError, InputError
from gpu_conformance.history.entries import History
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.plugin.run import Run
from gpu_conformance.scenario.worker_cluster import ScenarioRun, WorkerCluster

WORKER_CLUSTER = pytest.StashKey[WorkerCluster]()
SCENARIO_RUN = pytest.StashKey[ScenarioRun]()
# On the reports of scenarios, to tell them from those of any other test in the session.
IS_SCENARIO = ("gpu-conformance", "scenario")
# On the reports whose failure the table of verdicts shows, so that it is not told twice.
IS_VERDICT = ("gpu-conformance", "verdict")
# Its value is why some of the scenario's evidence could not be written.
LOSS = "gpu-conformance-loss"


class ScenarioPlugin:
    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def _worker(self) -> WorkerCluster:
        run = self._run
        worker = WorkerCluster(run.backend, run.target, run.evidence, run.time_scale, run.digests)
        run.config.add_cleanup(worker.close)
        return worker

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        if SCENARIO not in item.stash:
            return (yield)
        item.user_properties.append(IS_SCENARIO)
        item.stash[WORKER_CLUSTER] = self._worker
        item.stash[SCENARIO_RUN] = ScenarioRun(self._worker, item.stash[SCENARIO].planned())
        return (yield from self._guard(item))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if SCENARIO not in item.stash:
            return (yield)
        yield from self._guard(item)
        return self._announce(item, item.stash[SCENARIO_RUN].end())

    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if SCENARIO_RUN in item.stash and (loss := item.stash[SCENARIO_RUN].loss):
            item.user_properties.append((LOSS, loss))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A report goes to the controller, the terminal and any plugin that writes a file."""
        report = yield
        if WORKER_CLUSTER in item.stash:
            redacted = self._run.redacted
            report.sections = [(title, redacted(text)) for title, text in report.sections]
            if isinstance(report.longrepr, tuple):
                report.longrepr = (*report.longrepr[:2], redacted(report.longrepr[2]))
            elif report.longrepr and (text := redacted(report.longreprtext)) != report.longreprtext:
                report.longrepr = text
        return report

    def _guard(self, item: pytest.Item) -> Generator[None]:
        run = item.stash[SCENARIO_RUN]
        try:
            return (yield)
        except pytest.skip.Exception as skipped:
            run.skip(skipped.msg or "skipped by its suite")
            raise
        except (Blocked, HarnessError, InputError) as error:
            history = run.end(error)
        except BaseException as error:
            run.end(error)
            raise
        return self._announce(item, history)

    def _announce(self, item: pytest.Item, history: History) -> None:
        scenario = item.stash[SCENARIO]
        cases = judge_scenario(scenario.planned(), history, scenario.requirements)
        bad = [case for case in cases if case.verdict in ("fail", "inconclusive")]
        if not all(self._is_excused(case, history) for case in bad):
            item.user_properties.append(IS_VERDICT)
            verdicts = ", ".join(f"{case.requirement} {case.verdict}" for case in bad)
            pytest.fail(verdicts, pytrace=False)
        if bad:
            pytest.xfail(f"known or modelled: {', '.join(case.requirement for case in bad)}")

    def _is_excused(self, case: Case, history: History) -> bool:
        is_known = self._run.is_known(case.requirement, case.message, history)
        return case.verdict == "fail" and (case.modelled or is_known)

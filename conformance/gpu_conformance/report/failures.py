"""What a report shows of a bad case beyond its message: the operator's log and a timeline."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.errors import InputError
from gpu_conformance.history.entries import History
from gpu_conformance.history.files import read_history
from gpu_conformance.kube.objects import is_pod_of, name_of
from gpu_conformance.report.document import Case, Event, Result
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.survey import DAMAGE
from gpu_conformance.report.text import one_line
from gpu_conformance.report.timeline import Timeline, draw
from gpu_conformance.report.wording import first_and_decisive

_MOST_LOG_LINES = 40


@dataclass(frozen=True)
class FailureView:
    # The case's events that are not the scenario's own actions.
    offending: list[Event]
    log: str
    timeline: Timeline | None


# By requirement and scenario.
FailureViews = dict[tuple[str, str], FailureView]


def gather(outcome: Outcome) -> FailureViews:
    read = lru_cache(maxsize=1)(read_history)
    bad = [(r, case) for r in outcome.results if r.is_bad for case in r.telling_cases]
    deployment = outcome.report.run.operator_deployment
    failures = {}
    for result, case in sorted(bad, key=lambda pair: pair[1].scenario):
        path = PlannedScenario(name=case.scenario, requirements=[]).path(outcome.evidence)
        try:
            view = _view(result, case, read(path), path, deployment)
        except InputError:
            # Its verdict already says that the history is missing or damaged.
            continue
        except DAMAGE as error:
            view = FailureView([], one_line(f"(the history cannot be shown: {error!r})"), None)
        failures[result.id, case.scenario] = view
    return failures


def _view(result: Result, case: Case, history: History, path: Path, deployment: str) -> FailureView:
    if not history.entries:
        return FailureView([], "", None)
    actions = {entry.t for entry in history.of_type("action")}
    offending = [event for event in case.events if event.t not in actions]
    moments = [event.t for event in offending or case.events] or [history.entries[-1].t]
    objects = (entry.data["object"] for entry in history.of_type("object"))
    pods = {name_of(obj) for obj in objects if is_pod_of(obj, deployment)}
    lines = (
        (t - history.header.began, text)
        for t, pod, text in _log_lines(path.with_suffix(".log"))
        if pod in pods or not pods
    )
    nearest = heapq.nsmallest(
        _MOST_LOG_LINES,
        enumerate(lines),
        key=lambda line: min(abs(line[1][0] - moment) for moment in moments),
    )
    log = "\n".join(f"{t:7.2f} s  {one_line(text)}" for _, (t, text) in sorted(nearest))
    return FailureView(
        offending, log, draw(history, result.id, case.message, first_and_decisive(offending))
    )


def _log_lines(path: Path) -> Iterator[tuple[float, str, str]]:
    if not path.is_file():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                stamp, source, text = line.decode(errors="replace").rstrip("\n").split(" ", 2)
                yield float(stamp), source.partition("/")[0], text
            except ValueError:
                continue

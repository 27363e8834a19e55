"""`allure-results/`: a test for each requirement, with a step for each scenario and event."""

import hashlib
import json
import uuid
from contextlib import suppress
from pathlib import Path

from allure_commons import model2 as model
from allure_commons.logger import AllureFileLogger

from gpu_conformance.checks.rules import RULES
from gpu_conformance.history.entries import Entry
from gpu_conformance.report import own_files, wording
from gpu_conformance.report.document import Case, Result
from gpu_conformance.report.failures import FailureViews
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import markdown_inline

_STATUS = {"pass": "passed", "fail": "failed", "inconclusive": "broken", "skip": "skipped"}
_CATEGORIES = [
    {"name": "The operator broke a requirement", "matchedStatuses": ["failed"]},
    {"name": "Inconclusive", "matchedStatuses": ["broken"]},
]


def write(outcome: Outcome, failures: FailureViews, folder: Path) -> None:
    report = outcome.report
    # Allure would take the results of an earlier writing for retries.
    for path in own_files.allure(folder):
        path.unlink()
    writer = _Writer(outcome, failures, folder)
    for result in report.results:
        writer.add(result)
    facts = wording.tested(report) | {"Partial": str(report.partial).lower()}
    lines = (
        f"{_property(key.replace(' ', '.'))}={_property(text)}\n" for key, text in facts.items()
    )
    texts = {"environment.properties": "".join(lines), "categories.json": json.dumps(_CATEGORIES)}
    for name, text in texts.items():
        # Allure's users write these two themselves.
        with suppress(FileExistsError), (folder / name).open("x", encoding="ascii") as file:
            file.write(text)


class _Writer:
    def __init__(self, outcome: Outcome, failures: FailureViews, folder: Path) -> None:
        report, self._told = outcome.report, outcome.allure
        self._run = report.run
        self._failures = failures
        self._scenarios = {scenario.name: scenario for scenario in report.scenarios}
        self._logger = AllureFileLogger(folder)

    def add(self, result: Result) -> None:
        run = self._run
        steps = [self._step(result, case) for case in result.cases]
        start = min((step.start for step in steps), default=round(1000 * run.began.timestamp()))
        tags = [result.level, result.feature, result.modelled and "modelled"]
        labels = [
            ("parentSuite", "GPU operator conformance"),
            ("suite", result.suite),
            ("feature", result.feature or "core"),
            ("severity", "critical" if result.level == "MUST" else "minor"),
            ("framework", "gpu-conformance"),
            *(("tag", tag) for tag in tags if tag),
        ]
        # A rule has cases in all scenarios, whose labels are not about it.
        told = [e.data["value"] for c in result.cases for e in self._told.get(c.scenario, ())]
        told = [] if result.id in RULES else told
        own = dict.fromkeys((e["name"], e["text"]) for e in told if e["sort"] == "label")
        replaced = {name for name, _ in own} - {"tag", "framework"}
        labels = [*(each for each in labels if each[0] not in replaced), *own]
        links = {e["text"]: (e["type"], e["name"]) for e in told if e["sort"] == "link"}
        links |= {result.source: ("link", "ground")} if result.source else {}
        story = wording.bug_report(result) if result.is_bad else None
        test = model.TestResult(
            uuid=self._uuid(result.id),
            historyId=_hash(result.id, run.target, run.backend),
            testCaseId=_hash(result.id),
            fullName=f"{result.suite}.{result.id}",
            titlePath=[result.suite],
            name=f"{result.id}: {result.claim}",
            description=f"Ground: {markdown_inline(result.ground)}",
            status="skipped" if result.column == "modelled" else _STATUS[result.verdict],
            statusDetails=model.StatusDetails(
                known=result.verdict == "fail" and bool(result.known_failure),
                message=f"modelled {result.verdict}. " * result.modelled + result.message,
                trace=story,
            ),
            stage="finished",
            start=start,
            stop=start + sum(step.stop - step.start for step in steps),
            steps=steps,
            labels=[model.Label(name, value) for name, value in labels],
            links=[model.Link(sort, url, name) for url, (sort, name) in links.items()],
            parameters=[
                model.Parameter("target", run.target),
                model.Parameter("backend", run.backend),
            ],
            attachments=self._attach("bug report", story, result.id),
        )
        self._logger.report_result(test)

    def _step(self, result: Result, case: Case) -> model.TestStepResult:
        scenario = self._scenarios[case.scenario]
        began = round(1000 * (scenario.began or self._run.began.timestamp()))
        view = self._failures.get((result.id, case.scenario))
        events = [
            model.TestStepResult(
                name=f"{event.t:.2f} s: {event.text}",
                status="failed" if view and event in view.offending else "passed",
                start=began + round(1000 * event.t),
                stop=began + round(1000 * event.t),
            )
            for event in case.events
        ]
        log = view.log if view else None
        told = [] if result.id in RULES else self._told.get(case.scenario, [])
        attached = [
            each
            for entry in told
            if (own := entry.data["value"])["sort"] == "attachment"
            for each in self._attach(
                own["name"], own["text"], result.id, case.scenario, str(entry.n)
            )
        ]
        return model.TestStepResult(
            name=case.scenario,
            status=_STATUS[case.verdict],
            statusDetails=model.StatusDetails(message=case.message),
            start=began,
            stop=began + round(1000 * scenario.seconds),
            steps=[*_own_steps(told, began), *events],
            attachments=[*self._attach("operator log", log, result.id, case.scenario), *attached],
        )

    def _attach(self, name: str, text: str | None, *owner: str) -> list[model.Attachment]:
        if not text:
            return []
        source = model.ATTACHMENT_PATTERN.format(prefix=self._uuid(name, *owner), ext="txt")
        self._logger.report_attached_data(text, source)
        return [model.Attachment(name, source, "text/plain")]

    def _uuid(self, *parts: str) -> str:
        return str(uuid.UUID(_hash(self._run.began.isoformat(), *parts)))


def _own_steps(told: list[Entry], began: int) -> list[model.TestStepResult]:
    """Those of `allure.step`, one within another."""
    unfinished = [model.TestStepResult()]
    for entry in told:
        own, now = entry.data["value"], began + round(1000 * entry.t)
        if own["sort"] == "step":
            step = model.TestStepResult(name=own["text"], status="broken", start=now, stop=now)
            unfinished[-1].steps.append(step)
            unfinished.append(step)
        elif own["sort"] == "end" and len(unfinished) > 1:
            step = unfinished.pop()
            step.stop, step.status = now, "broken" if own["has_raised"] else "passed"
    return list(unfinished[0].steps)


def _hash(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _property(text: str) -> str:
    """Java's escapes are JSON's, but for the quote, and the signs that end a key."""
    escaped = json.dumps(text)[1:-1].replace('\\"', '"')
    return escaped.replace("=", "\\=").replace(":", "\\:")

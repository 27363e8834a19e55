"""Deciding, from a run's evidence, which profiles it certifies and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from gpu_conformance.checks.claims.invariants import PHASE
from gpu_conformance.checks.plan import Plan
from gpu_conformance.history.entries import History
from gpu_conformance.history.files import read_history
from gpu_conformance.report import wording
from gpu_conformance.report.certification.release import CORE, Release
from gpu_conformance.report.document import Grade, Report, Result
from gpu_conformance.report.facts import Chart, Vendor
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import Line, counted, some


class Profile(BaseModel):
    name: Line
    certified: bool
    requirements: list[Line]
    reasons: list[Line]


class Certificate(BaseModel):
    # Core, and every profile that was asked for by name.
    certified: bool
    asked: list[Line]
    grade: Grade
    harness_version: Line
    target: Line
    vendor: Vendor
    chart: Chart | None
    submitter: Line
    platform: Line
    # What stands against every profile.
    reasons: list[Line]
    profiles: list[Profile]

    def lines(self) -> Iterator[str]:
        chart = f", chart {self.chart.name} {self.chart.version}" if self.chart else ""
        yield f"target: {self.target}{chart}"
        yield f"submitter: {self.submitter or 'not stated'}"
        yield f"platform: {self.platform or 'not stated'}"
        yield f"grade: {self.grade} ({wording.GRADES[self.grade]}); harness {self.harness_version}"
        yield from (f"against every profile: {reason}" for reason in self.reasons)
        for profile in self.profiles:
            state = "certified" if profile.certified else "not certified"
            yield f"{profile.name}: {state} ({counted(len(profile.requirements), 'requirement')})"
            yield from (f"    {reason}" for reason in profile.reasons)


def assess(outcome: Outcome, release: Release, asked: Sequence[str] = ()) -> Certificate:
    """With no profile asked for, it tries core and each feature that the target declares."""
    report, run = outcome.report, outcome.report.run
    general = [*_unfit(report), *omissions(outcome, release)]
    profiles: list[Profile] = []
    for name in dict.fromkeys([CORE, *(asked or run.features)]):
        demands = release.demands(name, report.grade, run.features)
        # What a grade does not demand may be left out, but may not be seen to fail.
        failed = (
            result.id
            for result in report.results
            if result.column == "fail" and release.profile_of(result.id) == name
        )
        reasons = _reasons(report, {id_: [] for id_ in failed} | demands)
        if name not in (CORE, *run.features):
            reasons = ["the target file does not declare this feature"]
        certified = not (general or reasons)
        if certified and profiles and not profiles[0].certified:
            certified, reasons = False, ["a feature counts only on top of core"]
        profiles.append(
            Profile(name=name, certified=certified, requirements=[*demands], reasons=reasons)
        )
    return Certificate(
        certified=all(each.certified for each in profiles if each.name in (CORE, *asked)),
        asked=list(asked),
        grade=report.grade,
        reasons=general,
        profiles=profiles,
        **{name: getattr(run, name) for name in Certificate.model_fields if hasattr(run, name)},
    )


def omissions(outcome: Outcome, release: Release) -> Iterator[str]:
    """Where a bundled scenario has less on record than it always records."""
    passed = {
        (result.id, case.scenario)
        for result in outcome.results
        for case in result.cases
        if case.verdict == "pass"
    }
    recorded = {r.id for r in outcome.results if any(case.expectations for case in r.cases)}
    invariants = {
        id_: each.checker
        for id_, each in release.invariants.items()
        if id_ in recorded or outcome.report.run.backend in each.backends
    }
    for planned in Plan.read(outcome.evidence).scenarios:
        if (known := release.scenarios.get(planned.name)) is None:
            continue
        if dropped := [id_ for id_ in known.requirements if id_ not in planned.requirements]:
            yield f"the plan leaves {some(dropped)} out of {planned.name}"
        if any((id_, planned.name) in passed for id_ in known.requirements):
            history = read_history(planned.path(outcome.evidence))
            if dropped := _unrecorded(invariants, history):
                yield f"{planned.name} lacks the invariants {some(dropped)}"
            for key in known.missing_from(history):
                if (key.partition(" ")[0], planned.name) in passed:
                    yield f"{planned.name} lacks an expectation: {key}"


def _unrecorded(invariants: dict[str, str], history: History) -> list[str]:
    if not any(note.data["name"] == PHASE for note in history.of_type("note")):
        return []
    found = {(each.requirement, each.checker) for each in history.expectations()}
    return [id_ for id_, checker in invariants.items() if (id_, checker) not in found]


def _unfit(report: Report) -> Iterator[str]:
    run = report.run
    if run.defects:
        yield f"a defect was planted: {', '.join(run.defects)}"
    if run.operator_mounts:
        yield "files were laid over the image, so no digest names what ran"
    if report.partial:
        yield "the run is partial"


def _reasons(report: Report, demands: dict[str, list[str]]) -> list[str]:
    if not demands:
        return [f"none of its requirements can be judged at the grade {report.grade}"]
    results = {result.id: result for result in report.results}
    obstacles: dict[str, list[str]] = defaultdict(list)
    for id_, scenarios in demands.items():
        if obstacle := _obstacle(results.get(id_), scenarios):
            obstacles[obstacle].append(id_)
    return [f"{some(ids, 12)}: {obstacle}" for obstacle, ids in obstacles.items()]


def _obstacle(result: Result | None, scenarios: list[str]) -> str | None:
    if result is None:
        return "not selected"
    if result.column == "modelled":
        return "modelled, which certifies nothing"
    if result.is_bad:
        return (
            "known failure" if result.verdict == "fail" and result.known_failure else result.verdict
        )
    cases = {case.scenario: case for case in result.cases}
    for scenario in scenarios:
        if scenario not in cases:
            return f"judged without {scenario}"
        if cases[scenario].verdict == "skip":
            return f"skipped: {cases[scenario].message}"
    return None

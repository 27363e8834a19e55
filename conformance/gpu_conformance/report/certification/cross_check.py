"""Holding every history against the suites of the release that the run names.

The plan and the release's name are only the run's own word, so a history is judged here even
if they leave it out.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.promises import PROMISES
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.history import actions, notes
from gpu_conformance.history.entries import Expectation, History
from gpu_conformance.history.files import read_history
from gpu_conformance.report.certification.release import KnownScenario, Release
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import some

_LONGEST_HEADER = 4096
# The scenario's own entries. None lies between a span's end and its `expect` entry.
_OWN_STEPS = ("action", "beat", "mark")


@dataclass
class Findings:
    # What no run of that release leaves behind.
    inconsistencies: list[str] = field(default_factory=list)
    # The MUST requirements that some history shows to fail.
    failed: list[str] = field(default_factory=list)
    # Files in the evidence that belong to no scenario, and are no history.
    other_files: list[str] = field(default_factory=list)
    # Those that the histories name.
    dialects: set[str] = field(default_factory=set)

    def promises(self) -> list[str]:
        """Of the vendor's API. All of them, unless the evidence shows which vendor it is."""
        vendor = vendors().get(min(self.dialects)) if len(self.dialects) == 1 else None
        return [*(vendor.promises if vendor else PROMISES)]


def cross_check(outcome: Outcome, release: Release) -> Findings:
    return _CrossCheck(outcome, release).findings()


class _CrossCheck:
    def __init__(self, outcome: Outcome, release: Release) -> None:
        self._outcome, self._release = outcome, release
        self._version = outcome.report.run.harness_version
        self._plan = Plan.read(outcome.evidence)
        self._known = {each.id: each for each in self._plan.own_requirements} | catalogue()
        self._cases = {(r.id, case.scenario): case for r in outcome.results for case in r.cases}
        self._failed = [result.id for result in outcome.results if result.column == "fail"]
        backends = {outcome.report.run.backend, *outcome.report.cluster.facts.get("backend", ())}
        recorded = {id_ for (id_, _), case in self._cases.items() if case.expectations}
        self._invariants = {
            id_: each.checker
            for id_, each in release.invariants.items()
            if id_ in recorded or backends.intersection(each.backends)
        }

    def findings(self) -> Findings:
        evidence, found = self._outcome.evidence, Findings()
        selected = {each.path(evidence): each for each in self._plan.scenarios if each.selected}
        expected = {evidence / "plan.json", evidence / "run.json"}
        expected |= {*selected, *(path.with_suffix(".log") for path in selected)}
        found.inconsistencies += self._mistakes_in_plan()
        for path in sorted(filter(Path.is_file, evidence.iterdir())):
            if (history := _history_in(path)) is not None:
                found.dialects.add(history.header.dialect)
                found.inconsistencies += self._mistakes_in(history, selected.get(path))
            elif path in selected:
                found.inconsistencies.append(f"the history of {selected[path].name} is damaged")
            elif path not in expected:
                found.other_files.append(path.name)
        if len(found.dialects) > 1:
            found.inconsistencies.append(f"it mixes the dialects {some(sorted(found.dialects))}")
        found.failed = [
            id_
            for id_ in dict.fromkeys(self._failed)
            if self._known[id_].level == "MUST" or id_ in self._release.requirements
        ]
        return found

    def _mistakes_in_plan(self) -> Iterator[str]:
        later = (
            Release.named(v) for v in Release.versions() if Version(v) > Version(self._version)
        )
        added = {name for each in later for name in each.scenarios} - self._release.scenarios.keys()
        if early := [each.name for each in self._plan.scenarios if each.name in added]:
            yield f"release {self._version} did not yet have {some(early, 3)}"
        for planned in self._plan.scenarios:
            known = self._release.scenarios.get(planned.name)
            served = known.requirements if known else ()
            if dropped := [id_ for id_ in served if id_ not in planned.requirements]:
                yield f"the plan leaves {some(dropped)} out of {planned.name}"

    def _mistakes_in(self, history: History, planned: PlannedScenario | None) -> Iterator[str]:
        name = history.header.scenario
        is_planned = planned is not None and planned.name == name
        recorded = dict.fromkeys(each.requirement for each in history.expectations())
        unjudged = [id_ for id_ in recorded if not is_planned or (id_, name) not in self._cases]
        if ids := [id_ for id_ in unjudged if id_ in self._known]:
            scenario = PlannedScenario(name=name, requirements=ids)
            cases = judge_scenario(scenario, history, self._known)
            self._failed += [c.requirement for c in cases if c.verdict == "fail" and not c.modelled]
        if not is_planned:
            yield f"the plan does not account for a history of {name}"
        elif known := self._release.scenarios.get(name):
            usual = {*known.requirements, *self._release.invariants}
            if unusual := [id_ for id_ in recorded if id_ not in usual]:
                yield f"{name} records {some(unusual)}, as it never did in release {self._version}"
            yield from self._omissions(history, known)
            yield from self._moved_spans(history)

    def _omissions(self, history: History, known: KnownScenario) -> Iterator[str]:
        """Expectations that a passing case should have recorded. A blocked scenario has fewer."""
        name = history.header.scenario
        cases = {id_: self._cases.get((id_, name)) for id_ in known.requirements}
        passed = {id_ for id_, case in cases.items() if case and case.verdict == "pass"}
        installs = any(isinstance(each, actions.Install) for each in history.actions())
        if passed and (_first_phase(history) is not None or installs):
            found = {(each.requirement, each.checker) for each in history.expectations()}
            if dropped := [pair[0] for pair in self._invariants.items() if pair not in found]:
                yield f"{name} lacks the invariants {some(dropped)}"
        for key in known.missing_from(history):
            if key.partition(" ")[0] in passed:
                yield f"{name} lacks an expectation: {key}"

    def _moved_spans(self, history: History) -> Iterator[str]:
        """A span that was cut short could leave out the moment of a failure."""
        last_step = None
        moved: dict[str, None] = {}
        for entry in history.entries:
            if entry.type in _OWN_STEPS:
                last_step = entry.n
            elif entry.type == "expect":
                each = Expectation(**entry.data)
                is_invariant = self._invariants.get(each.requirement) == each.checker
                if each.end != last_step or (is_invariant and not _spans_all(each, history)):
                    moved[each.requirement] = None
        if moved:
            name = history.header.scenario
            yield f"{name} records {some([*moved])} over another span than it was played in"


def _history_in(path: Path) -> History | None:
    """The history in a file of any name, if it holds one."""
    with path.open("rb") as file:
        has_header = b'"dialect"' in file.readline(_LONGEST_HEADER)
    with suppress(InputError):
        return read_history(path) if has_header else None
    return None


def _first_phase(history: History) -> int | None:
    return next((note.n for note in history.notes(notes.PHASE)), None)


def _spans_all(invariant: Expectation, history: History) -> bool:
    if invariant.mode == "at rest":
        return all(each.n <= invariant.start for each in history.of_type("action"))
    return invariant.mode == "throughout" and invariant.start == _first_phase(history)

"""Deciding, from a run's evidence, which profiles it certifies and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.report import wording
from gpu_conformance.report.certification.cross_check import Findings, cross_check
from gpu_conformance.report.certification.operands import Operands
from gpu_conformance.report.certification.release import CORE, Release
from gpu_conformance.report.document import Grade, Report, Result
from gpu_conformance.report.facts import Chart, Image, Vendor, harness_version
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import Line, counted, some


class Profile(BaseModel):
    name: Line
    certified: bool
    requirements: list[Line]
    reasons: list[Line]


class Certificate(BaseModel):
    """A field added later has a default."""

    # The release under whose catalogue it was earned.
    harness_version: Line
    # Core, and every profile that was asked for by name.
    certified: bool
    asked: list[Line]
    grade: Grade
    # How many of that catalogue's MUSTs passed or failed, with no model behind the verdict.
    musts_judged: int = 0
    operands_judged: list[Line] = []
    operands_not_judged: list[Line] = []
    # Every MUST that failed, also of a profile that was not tried.
    failed: list[Line] = []
    # The MUSTs that have no meaning in this vendor's API, and are not demanded.
    not_promised: list[Line] = []
    target: Line
    vendor: Vendor
    chart: Chart | None
    agent_images: dict[Line, Image] = {}
    submitter: Line
    platform: Line
    # What stands against every profile.
    reasons: list[Line]
    profiles: list[Profile]

    def catalogue(self) -> str:
        """It is worked out each time, as the catalogue grows after a certificate is written."""
        today = {each.id for each in catalogue().values() if each.level == "MUST"}
        covered = today.intersection(Release.named(self.harness_version).requirements)
        return (
            f"catalogue: release {self.harness_version}, which covers {len(covered)} of the "
            f"{len(today)} MUST requirements of today's ({harness_version()})"
        )

    def lines(self) -> Iterator[str]:
        yield self.catalogue()
        yield f"grade: {self.grade} ({wording.GRADES[self.grade]})"
        total = len(Release.named(self.harness_version).requirements)
        yield f"judged: {self.musts_judged} of the {total} MUST requirements of that catalogue"
        if self.grade != "real":
            yield "GPUs: stand-ins, and no real one"
        for pattern, image in self.agent_images.items():
            yield f"agents that ran on them: {pattern}, from {image.reference} ({image.digest})"
        yield f"operands judged: {', '.join(self.operands_judged) or 'none'}"
        if self.operands_not_judged:
            yield f"operands not judged: {', '.join(self.operands_not_judged)}"
        if self.not_promised:
            yield f"not demanded, as this API does not promise them: {', '.join(self.not_promised)}"
        if self.failed:
            yield f"MUST requirements that failed: {some(self.failed, 24)}"
        yield from (f"against every profile: {reason}" for reason in self.reasons)
        for profile in self.profiles:
            state = "certified" if profile.certified else "not certified"
            yield f"{profile.name}: {state} ({counted(len(profile.requirements), 'requirement')})"
            yield from (f"    {reason}" for reason in profile.reasons)
        tried = {profile.name for profile in self.profiles}
        if others := [p for p in Release.named(self.harness_version).profiles() if p not in tried]:
            yield f"profiles not tried: {', '.join(others)}"
        chart = f", chart {self.chart.name} {self.chart.version}" if self.chart else ""
        yield "stated by the submitter, and not checked:"
        yield f"    target: {self.target}{chart}"
        yield f"    submitter: {self.submitter or 'not stated'}"
        yield f"    platform: {self.platform or 'not stated'}"


def assess(
    outcome: Outcome, release: Release, asked: Sequence[str] = (), findings: Findings | None = None
) -> Certificate:
    """With no profile asked for, it tries core and each feature that the target declares."""
    report, run = outcome.report, outcome.report.run
    findings = findings or cross_check(outcome, release)
    operands, promises = Operands.of(outcome, release), findings.promises()
    general = [*_unfit(report, release, findings.failed), *findings.inconsistencies]
    profiles: list[Profile] = []
    declared = [name for name in run.features if name in release.profiles()]
    for name in dict.fromkeys([CORE, *(asked or declared)]):
        demands = release.demands(name, report.grade, [*run.features, *promises])
        # What a grade does not demand may be left out, but may not be seen to fail.
        failed = [id_ for id_ in findings.failed if release.profile_of(id_) == name]
        reasons = _reasons(report, {id_: [] for id_ in failed} | demands, failed)
        if name == CORE:
            reasons += operands.shortfalls(run)
        elif name not in run.features:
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
        musts_judged=sum(
            each.id in release.requirements and each.column in ("pass", "fail")
            for each in report.results
        ),
        operands_judged=operands.judged(),
        operands_not_judged=[name for name in operands.known if name not in operands.placed],
        failed=findings.failed,
        not_promised=[
            i for i, r in release.requirements.items() if r.promise not in (None, *promises)
        ],
        reasons=general,
        profiles=profiles,
        **{name: getattr(run, name) for name in Certificate.model_fields if hasattr(run, name)},
    )


def _unfit(report: Report, release: Release, failed: list[str]) -> Iterator[str]:
    run = report.run
    # No profile of this run would answer for these, such as a later release's or a user's own.
    if stray := [id_ for id_ in failed if release.profile_of(id_) not in (CORE, *run.features)]:
        yield f"the evidence shows a failed MUST: {some(stray, 12)}"
    if run.defects:
        yield f"a defect was planted: {', '.join(run.defects)}"
    if run.operator_mounts:
        yield "files were laid over the image, so no digest names what ran"
    if report.partial:
        yield "the run is partial"


def _reasons(report: Report, demands: dict[str, list[str]], failed: list[str]) -> list[str]:
    if not demands:
        return [f"none of its requirements can be judged at the grade {report.grade}"]
    results = {result.id: result for result in report.results}
    obstacles: dict[str, list[str]] = defaultdict(list)
    for id_, scenarios in demands.items():
        if obstacle := _obstacle(results.get(id_), scenarios, id_ in failed):
            obstacles[obstacle].append(id_)
    return [f"{some(ids, 12)}: {obstacle}" for obstacle, ids in obstacles.items()]


def _obstacle(result: Result | None, scenarios: list[str], has_failed: bool) -> str | None:
    if has_failed:
        return "known failure" if result and result.known_failure else "fail"
    if result is None:
        return "not selected"
    if result.column == "modelled":
        return "modelled, which certifies nothing"
    if result.is_bad:
        return result.verdict
    cases = {case.scenario: case for case in result.cases}
    for scenario in scenarios:
        if scenario not in cases:
            return f"judged without {scenario}"
        if cases[scenario].verdict == "skip":
            return f"skipped: {cases[scenario].message}"
    return None

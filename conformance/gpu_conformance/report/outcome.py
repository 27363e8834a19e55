"""A run's verdicts, and the exit status that they add up to. All comes from the evidence."""

import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gpu_conformance.checks import verdicts
from gpu_conformance.checks.plan import Plan
from gpu_conformance.history.entries import Entry
from gpu_conformance.report import figures
from gpu_conformance.report.document import Report, Result
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.findings import findings_of
from gpu_conformance.report.known_failures import reason_for
from gpu_conformance.report.survey import Survey

FAILED = 1
# pytest has 0 to 6.
INCONCLUSIVE = 7


@dataclass(frozen=True)
class Outcome:
    evidence: Path
    report: Report
    # By scenario, what its suite told Allure.
    allure: dict[str, list[Entry]] = field(default_factory=dict)

    @classmethod
    def of(cls, evidence: Path) -> "Outcome":
        facts = RunFacts.read(evidence)
        served = {each.name: each.requirements for each in Plan.read(evidence).scenarios}
        survey = Survey(evidence, facts.operator_deployment)
        judged = verdicts.judge_evidence(evidence, survey.take_in)
        results = [_result(each, facts, served, survey.tags) for each in judged]
        scenarios = survey.scenarios()
        partial = any(each.state in ("interrupted", "never played") for each in scenarios)
        has_failed = any(result.counts_against for result in results)
        is_sure = not partial and all(result.verdict != "inconclusive" for result in results)
        # A run in which only rules passed has judged nothing that was selected.
        has_pass = any(
            case.verdict == "pass" and result.id in served[case.scenario]
            for result in results
            if result.column == "pass"
            for case in result.cases
        )
        if explored := facts.exploration:
            # The search gives the verdict. A test that does not replay leaves nothing in doubt.
            is_sure, has_pass = not (partial or explored.interrupted), explored.is_telling
        report = Report(
            verdict="fail" if has_failed else "pass" if is_sure and has_pass else "inconclusive",
            partial=partial,
            grade=survey.grade(),
            run=facts,
            cluster=survey.cluster(),
            results=results,
            scenarios=scenarios,
            time=figures.total_time(scenarios),
            operator=figures.typical_figures(scenarios),
            findings=findings_of(facts, results, survey.tags),
            rehearsals=survey.rehearsals,
        )
        return cls(evidence, report, survey.allure)

    @property
    def results(self) -> list[Result]:
        return self.report.results

    def exit_status(self) -> int:
        return {"pass": 0, "fail": FAILED, "inconclusive": INCONCLUSIVE}[self.report.verdict]


def _result(
    judged: verdicts.Result,
    facts: RunFacts,
    served: dict[str, list[str]],
    tags: dict[str, set[str]],
) -> Result:
    id_ = judged.requirement.id
    failed = (c for c in judged.cases if c.verdict == "fail" and c.modelled <= judged.modelled)
    reasons = [
        reason_for(facts.known(id_), c.scenario, c.message, tags[c.scenario], facts.namespace)
        for c in failed
    ]
    known = "; ".join(dict.fromkeys(reasons)) if all(reasons) else None
    # A rule may have been broken only in a scenario that some other requirement brings.
    exposing = [served[case.scenario] for case in judged.cases if case.verdict == "fail"]
    others = exposing[0][:1] if exposing and not any(id_ in ids for ids in exposing) else []
    selection = " ".join(f"--requirement {shlex.quote(each)}" for each in (id_, *others))
    fields = asdict(judged)
    return Result(
        **fields.pop("requirement"),
        **fields,
        known_failure=known or facts.known_failures.get(id_),
        repeat=f"{facts.command.removesuffix(facts.selection).rstrip()} {selection}",
    )

"""The findings of `explore`. Whether each is confirmed is judged from its test's history."""

from collections.abc import Mapping, Sequence

import yaml

from gpu_conformance.report.document import Finding, Result
from gpu_conformance.report.exploration import Suspicion
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.known_failures import reason_for, symptoms_of

_ONE_LINE = 10_000


def findings_of(
    facts: RunFacts, results: Sequence[Result], tags: Mapping[str, set[str]]
) -> list[Finding]:
    suspicions = facts.exploration.suspicions if facts.exploration else []
    played = [(each, _broken_in(each.scenario, results)) for each in suspicions]
    told = {
        (id_, symptom)
        for suspicion, broken in played
        for id_, message in broken.items()
        for symptom in symptoms_of(message)
        if suspicion.rule in broken
    }
    findings = []
    for suspicion, broken in played:
        # A test that shows only what another finding shows does not confirm its own suspicion.
        own = {
            id_: message
            for id_, message in broken.items()
            if suspicion.rule in broken or any((id_, s) not in told for s in symptoms_of(message))
        }
        findings.append(_finding(suspicion, facts, own, tags[suspicion.scenario]))
    return findings


def _broken_in(scenario: str, results: Sequence[Result]) -> dict[str, str]:
    return {
        result.id: case.message
        for result in results
        for case in result.cases
        if (case.scenario, case.verdict, case.modelled) == (scenario, "fail", False)
    }


def _finding(
    suspicion: Suspicion, facts: RunFacts, broken: Mapping[str, str], tags: set[str]
) -> Finding:
    scenario = suspicion.scenario
    new = {
        id_: [{"reason": "why", "symptoms": sorted(symptoms_of(message)), "after": sorted(tags)}]
        for id_, message in broken.items()
        if not reason_for(facts.known(id_), scenario, message, tags, facts.namespace)
    }
    rule = suspicion.rule if suspicion.rule in broken or not broken else next(iter(new or broken))
    return Finding(
        rule=rule,
        message=broken.get(rule, suspicion.message),
        steps=suspicion.steps,
        confirmed=bool(broken),
        test=suspicion.test,
        scenario=scenario,
        known=bool(broken) and not new,
        known_failures=yaml.safe_dump(
            new, sort_keys=False, default_flow_style=None, width=_ONE_LINE
        )
        if new
        else "",
    )

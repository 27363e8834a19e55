"""A baseline: the known-failures file that covers a report's failures, and no others."""

import yaml

from gpu_conformance.checks.rules import RULES
from gpu_conformance.report.known_failures import KnownFailure, as_installed_in, symptoms_of
from gpu_conformance.report.stored import StoredReport, StoredResult

_REASON = "It failed when the baseline was written."
_ONE_LINE = 10_000


def entries_for(
    result: StoredResult, namespace: str, with_symptoms: bool = True
) -> list[KnownFailure]:
    """A rule's breach may show in whichever scenario loses a race, so it goes by its symptoms."""
    reason, failed = result.known_failure or _REASON, result.failed_cases

    def symptoms(*messages: str) -> list[str]:
        return sorted(symptoms_of("\n".join(messages), keeps_names=True)) if with_symptoms else []

    if result.id in RULES or not failed:
        messages = (as_installed_in(namespace, each.message) for each in failed)
        return [KnownFailure(reason=reason, symptoms=symptoms(*messages))]
    return [
        KnownFailure(reason=reason, cases=[each.scenario], symptoms=symptoms(each.message))
        for each in failed
    ]


def baseline_of(report: StoredReport) -> str:
    failures = {
        result.id: [
            each.model_dump(exclude_defaults=True)
            for each in entries_for(result, report.run.namespace)
        ]
        for result in report.results
        if result.state == "fail"
    }
    document = {"schema": 2, "failures": failures}
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=_ONE_LINE)

"""A run's verdicts, and the exit status that they add up to."""

from dataclasses import dataclass
from pathlib import Path

from gpu_conformance.checks.verdicts import Result, judge_evidence
from gpu_conformance.report.facts import RunFacts

FAILED = 1
# pytest has 0 to 6.
INCONCLUSIVE = 7


@dataclass(frozen=True)
class Outcome:
    evidence: Path
    facts: RunFacts
    results: list[Result]

    @classmethod
    def of(cls, evidence: Path) -> "Outcome":
        return cls(evidence, RunFacts.read(evidence), judge_evidence(evidence))

    def known_reason(self, result: Result) -> str | None:
        return self.facts.known_failures.get(result.requirement.id)

    def counts_against(self, result: Result) -> bool:
        return result.verdict == "fail" and not result.modelled and not self.known_reason(result)

    def exit_status(self) -> int:
        if any(map(self.counts_against, self.results)):
            return FAILED
        is_sure = all(result.verdict != "inconclusive" for result in self.results)
        has_pass = any(each.verdict == "pass" and not each.modelled for each in self.results)
        return 0 if is_sure and has_pass else INCONCLUSIVE

    def repeat_command(self, result: Result) -> str:
        return f"{self.facts.command} --requirement {result.requirement.id}"

"""The `expect` fixture: what must be true, under which requirement, and when."""

from collections.abc import Collection

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import fields
from gpu_conformance.scenario import kinds
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.timeouts import Within


class Expect:
    """No method but `given` waits: the next action, or the scenario's end, waits for them all."""

    def __init__(self, context: ScenarioContext, requirements: Collection[str]) -> None:
        self._context = context
        self._requirements = requirements

    def given(self, *claims: Claim, within: Within = "step") -> None:
        """Waits for what the rest needs. If it never comes, the scenario is inconclusive."""
        _check_claims(claims, about_state=True)
        self._record_their_kinds(claims)
        self._context.given(claims, within)

    def eventually(self, requirement: str, *claims: Claim, within: Within = "step") -> None:
        """They come true before the deadline, and then last for the operator's reaction time."""
        for claim in self._checked(requirement, claims, about_state=True):
            self._context.expect(requirement, "eventually", claim, within)

    def throughout(self, requirement: str, *claims: Claim) -> None:
        """They hold in every state of this step, which lasts at least the reaction time."""
        for claim in self._checked(requirement, claims):
            self._context.expect(requirement, "throughout", claim)

    def from_now_on(self, requirement: str, *claims: Claim) -> None:
        """They hold in every state until the scenario ends, or of that whole stretch."""
        for claim in self._checked(requirement, claims):
            self._context.expect_from_now(requirement, claim)

    def now(self, requirement: str, *claims: Claim) -> None:
        """They hold at the end of this step. For what does not change, such as a rendering."""
        for claim in self._checked(requirement, claims, about_state=True):
            self._context.expect(requirement, "once", claim)

    def _checked(
        self, requirement: str, claims: Collection[Claim], about_state: bool = False
    ) -> Collection[Claim]:
        if requirement not in self._requirements:
            raise ValueError(f"{requirement} is not in this test's @requirements(...)")
        _check_claims(claims, about_state)
        self._record_their_kinds(claims)
        return claims

    def _record_their_kinds(self, claims: Collection[Claim]) -> None:
        for claim in (each for each in claims if each.checker in fields.CHECKERS):
            fields.compiled(claim.arguments.get("path", "$"))
            if claim.arguments["kind"] == "Secret" and claim.arguments.keys() & {
                "equals",
                "contains",
            }:
                raise ValueError(
                    "what a Secret holds is never on record: claim only that it is there"
                )
            kinds.recorded(self._context, claim.arguments["kind"])


def _check_claims(claims: Collection[Claim], about_state: bool) -> None:
    if not claims or not all(isinstance(claim, Claim) for claim in claims):
        raise TypeError("give one or more of `claims`; a lambda or a bool yields no verdict")
    for claim in claims:
        if about_state and not claim.is_about_state:
            raise TypeError(f"{claim.checker} is about a stretch of time: use from_now_on")

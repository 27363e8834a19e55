"""Judging one expectation against its history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from gpu_conformance.checks import claims, rules  # noqa: F401  (they declare the checkers)
from gpu_conformance.checks.causes import causes
from gpu_conformance.checks.claim import CHECKERS, Claim, NoSubject, NotArisen, Problem, Span, State
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.checks.describe import describe
from gpu_conformance.checks.reactions import hold_of
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry, Expectation, History
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, uid_of

Verdict = Literal["pass", "fail", "skip", "inconclusive"]

_MOST_PROBLEMS = 8
_MOST_DENIALS = 8
_CHANGES_WORLD = ("object", "note")


@dataclass(frozen=True, order=True)
class Moment:
    # Seconds since the scenario began.
    t: float
    text: str


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    message: str = ""
    events: list[Moment] = field(default_factory=list)
    # Whether a longer span could still decide it.
    too_short: bool = False
    # What it would have been about, if the history has nothing of the sort.
    no_subject: str = ""


class Judge:
    def __init__(self, history: History) -> None:
        self.vendor = vendor_named(history.header.dialect)
        self._entries = entries = history.in_order()
        self._position = {entry.n: index for index, entry in enumerate(entries)}
        # The expectations of one step begin together.
        self._world_before = lru_cache(maxsize=2)(lambda first: World.after(entries[:first]))

    def judge(self, expectation: Expectation) -> Judgement:
        first, last = self._position.get(expectation.start), self._position.get(expectation.end)
        if first is None or last is None or first > last:
            return Judgement("inconclusive", "its span is not in the history")
        earlier, entries = self._entries[:first], self._entries[first : last + 1]
        if gap := next((entry for entry in entries if entry.type == "gap"), None):
            return Judgement("inconclusive", f"the history has a gap: {gap.data['text']}")
        if entries[-1].type != "beat":
            return Judgement("inconclusive", "no canary shows that the cluster was keeping up")
        if expectation.checker not in CHECKERS:
            return Judgement("inconclusive", f"this harness has no checker '{expectation.checker}'")
        span = Span(self._world_before(first), entries, self.vendor, earlier)
        try:
            return _Evaluation(expectation, span).decide()
        except Unavailable as lack:
            return Judgement("skip", str(lack))
        except NotArisen as reason:
            text = f"the situation did not arise: {reason}"
            return Judgement(
                "inconclusive", text, no_subject=str(reason) * isinstance(reason, NoSubject)
            )


class _Evaluation:
    def __init__(self, expectation: Expectation, span: Span) -> None:
        self._expectation = expectation
        self._hold = 0 if expectation.mode == "once" else hold_of(expectation)
        self._claim = Claim(expectation.checker, expectation.arguments)
        self._span = span
        self._so_far = [*span.earlier, *span.entries]
        self._clock = HealthyClock(self._so_far)
        actions = [entry.t for entry in span.entries if entry.type == "action"]
        # Holds and deadlines run from the scenario's last action.
        self._acted = max(actions, default=span.entries[0].t)

    def decide(self) -> Judgement:
        mode, is_about_state = self._expectation.mode, self._claim.is_about_state
        if is_about_state and mode == "throughout":
            return self._throughout()
        if is_about_state and mode in ("eventually", "at rest"):
            return self._eventually(self._span.at_end())
        problems = list(self._claim.problems(self._span.at_end() if is_about_state else self._span))
        return self._fail(problems) if problems else self._pass_if_held()

    def _throughout(self) -> Judgement:
        """It may have subjects in only some of the states."""
        lack, has_examined = NoSubject(), False
        for entry, state in self._span.states():
            if entry.type in _CHANGES_WORLD or entry is self._span.entries[0]:
                try:
                    if problems := list(self._claim.problems(state)):
                        return self._fail(problems, f"at {entry.t:.2f} s: ")
                    has_examined = True
                except NoSubject as reason:
                    lack = reason
        if not has_examined:
            raise lack
        return self._pass_if_held()

    def _eventually(self, final: State) -> Judgement:
        """It must come true, and have stayed so for the last `hold` seconds."""
        deadline = self._expectation.deadline
        broken_until, obstacle = self._span.entries[-1].t, self._obstacle(final)
        is_at_rest = self._expectation.mode == "at rest"
        if is_at_rest and isinstance(obstacle, NoSubject):
            raise obstacle
        if not obstacle:
            # Backwards, because only the last moment at which it was false matters.
            for position, state in self._span.states_before(self._changes_world_within_hold):
                obstacle = self._obstacle(state)
                if obstacle := [] if is_at_rest and isinstance(obstacle, NotArisen) else obstacle:
                    entry, following = self._span.entries[position - 1 : position + 1]
                    broken_until = max(entry.t, following.t)
                    break
        if not obstacle:
            return self._pass_if_held()
        if self._clock.between(self._acted, broken_until) < deadline:
            cause = obstacle if isinstance(obstacle, NotArisen) else obstacle[0].text
            text = f"it was not yet true, and its {deadline:g} s had not run out: {cause}"
            return Judgement("inconclusive", text, too_short=True)
        if isinstance(obstacle, NotArisen):
            raise obstacle
        return self._fail(obstacle, f"after {deadline:g} s: ", causes(final, self._so_far))

    def _obstacle(self, state: State) -> list[Problem] | NotArisen:
        """Before the deadline, a situation that has not arisen may yet arise."""
        try:
            return list(self._claim.problems(state))
        except NotArisen as reason:
            return reason

    def _changes_world_within_hold(self, entry: Entry) -> bool:
        changes = entry.type in _CHANGES_WORLD and entry.t > self._acted
        return changes and self._clock.between(entry.t) < self._hold

    def _pass_if_held(self) -> Judgement:
        held, hold = self._clock.between(self._acted), self._hold
        if held >= hold:
            return Judgement("pass")
        text = f"the cluster kept up for only {held:.1f} s of the {hold:g} s that it had to last"
        return Judgement("inconclusive", text, too_short=True)

    def _fail(self, problems: list[Problem], when: str = "", why: Sequence[str] = ()) -> Judgement:
        shown, texts = problems[:_MOST_PROBLEMS], list(dict.fromkeys(p.text for p in problems))
        lines = texts[: None if CHECKERS[self._claim.checker].in_full else _MOST_PROBLEMS]
        if len(texts) > len(lines):
            lines.append(f"and {len(texts) - len(lines)} more")
        # Denials are to be expected once an uninstall has begun. One of an Event is never a cause.
        leaving = {"name": notes.PHASE, "value": "leaving"}
        left_at = next((entry.t for entry in self._so_far if entry.data == leaving), float("inf"))
        denials = self._span.at_end().world.denials.items()
        denied = [r for r, e in denials if e.data["resource"] != "events" and e.t < left_at]
        lines += [f"the API server forbade {request}" for request in denied[:_MOST_DENIALS]]
        lines += why
        events = self._events_of([obj for problem in shown for obj in problem.objects])
        events += [
            Moment(entry.t, describe(entry, None, self._span.vendor))
            for entry in self._span.entries
            if entry.type == "action"
        ]
        return Judgement("fail", when + "\n".join(lines), sorted(set(events)))

    def _events_of(self, objects: list[Obj]) -> list[Moment]:
        """The entries that brought these objects into the state in which they were found."""
        shown = set(map(id, objects))
        latest: dict[str, Obj] = {}
        events = []
        for entry in self._so_far:
            if entry.type == "object":
                obj = entry.data["object"]
                if id(obj) in shown:
                    text = describe(entry, latest.get(uid_of(obj)), self._span.vendor)
                    events.append(Moment(entry.t, text))
                latest[uid_of(obj)] = obj
        return events

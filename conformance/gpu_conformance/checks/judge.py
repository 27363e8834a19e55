"""Judging one expectation against its history."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal

from gpu_conformance.checks.claim import (
    SPAN_CHECKERS,
    STATE_CHECKERS,
    NotArisen,
    Problem,
    Span,
    State,
    declare_checkers,
)
from gpu_conformance.checks.claims.invariants import PHASE
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.checks.describe import describe
from gpu_conformance.checks.reactions import hold_of
from gpu_conformance.dialects import dialect_named
from gpu_conformance.history.entries import Entry, Expectation, History
from gpu_conformance.history.world import World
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


class Judge:
    def __init__(self, history: History) -> None:
        declare_checkers()
        self.dialect = dialect_named(history.header.dialect)
        self._entries = history.in_order()
        self._position = {entry.n: index for index, entry in enumerate(self._entries)}
        # The expectations of one step begin together.
        self._world_before = lru_cache(maxsize=2)(partial(_world_before, self._entries))

    def judge(self, expectation: Expectation) -> Judgement:
        first, last = self._position.get(expectation.start), self._position.get(expectation.end)
        if first is None or last is None or first > last:
            return Judgement("inconclusive", "its span is not in the history")
        so_far = self._entries[: last + 1]
        if gap := next((entry for entry in so_far[first:] if entry.type == "gap"), None):
            return Judgement("inconclusive", f"the history has a gap: {gap.data['text']}")
        if so_far[-1].type != "beat":
            return Judgement("inconclusive", "no canary shows that the cluster was keeping up")
        before = self._world_before(first)
        try:
            return _Trial(expectation, Span(before, so_far[first:], self.dialect), so_far).decide()
        except NotArisen as reason:
            return Judgement("inconclusive", f"the situation did not arise: {reason}")


def _world_before(entries: Sequence[Entry], position: int) -> World:
    world = World()
    for entry in entries[:position]:
        world.apply(entry)
    return world


class _Trial:
    def __init__(self, expectation: Expectation, span: Span, so_far: Sequence[Entry]) -> None:
        self._expectation = replace(expectation, hold=hold_of(expectation))
        self._span = span
        self._so_far = so_far
        self._clock = HealthyClock(so_far)
        actions = [entry.t for entry in span.entries if entry.type == "action"]
        # Holds and deadlines run from the scenario's last action.
        self._acted = max(actions, default=span.entries[0].t)

    def decide(self) -> Judgement:
        checker, mode = self._expectation.checker, self._expectation.mode
        if checker in SPAN_CHECKERS:
            problems = list(SPAN_CHECKERS[checker](self._span, **self._expectation.arguments))
            return self._fail(problems) if problems else self._pass_if_held()
        if checker not in STATE_CHECKERS:
            return Judgement("inconclusive", f"this harness has no checker '{checker}'")
        if mode == "throughout":
            return self._throughout()
        final = self._final_state()
        if mode == "once":
            problems = self._problems(final)
            return self._fail(problems) if problems else Judgement("pass")
        return self._eventually(final)

    def _throughout(self) -> Judgement:
        for entry, state in self._span.states():
            matters = entry.type in _CHANGES_WORLD or entry is self._span.entries[0]
            if matters and (problems := self._problems(state)):
                return self._fail(problems, f"at {entry.t:.2f} s: ")
        return self._pass_if_held()

    def _eventually(self, final: State) -> Judgement:
        """It must come true, and have stayed so for the last `hold` seconds."""
        deadline = self._expectation.deadline
        broken_until, obstacle = self._span.entries[-1].t, self._obstacle(final)
        if not obstacle:
            # Backwards, because only the last lapse matters, and each look is dear.
            for position, state in self._span.states_before(self._changes_world_within_hold):
                if obstacle := self._obstacle(state):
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
        return self._fail(obstacle, f"after {deadline:g} s: ")

    def _obstacle(self, state: State) -> list[Problem] | NotArisen:
        """Before the deadline, a situation that has not arisen may yet arise."""
        try:
            return self._problems(state)
        except NotArisen as reason:
            return reason

    def _changes_world_within_hold(self, entry: Entry) -> bool:
        changes = entry.type in _CHANGES_WORLD and entry.t > self._acted
        return changes and self._clock.between(entry.t) < self._expectation.hold

    def _pass_if_held(self) -> Judgement:
        held, hold = self._clock.between(self._acted), self._expectation.hold
        if held >= hold:
            return Judgement("pass")
        text = f"the cluster kept up for only {held:.1f} s of the {hold:g} s that it had to last"
        return Judgement("inconclusive", text, too_short=True)

    def _final_state(self) -> State:
        world = self._span.before.copy()
        for entry in self._span.entries:
            world.apply(entry)
        return State(world, self._span.before, self._span.dialect)

    def _problems(self, state: State) -> list[Problem]:
        checker = STATE_CHECKERS[self._expectation.checker]
        return list(checker(state, **self._expectation.arguments))

    def _fail(self, problems: list[Problem], when: str = "") -> Judgement:
        shown = problems[:_MOST_PROBLEMS]
        lines = [problem.text for problem in shown]
        if len(problems) > len(shown):
            lines.append(f"and {len(problems) - len(shown)} more")
        denials = self._final_state().world.denials.items()
        # An Event that could not be written is never the cause of anything.
        causes = [
            request
            for request, entry in denials
            if entry.data["resource"] != "events" and entry.t < self._uninstalled_at()
        ]
        lines += [f"the API server forbade {request}" for request in causes[:_MOST_DENIALS]]
        events = self._events_of([obj for problem in shown for obj in problem.objects])
        events += [
            Moment(entry.t, describe(entry, None, self._span.dialect))
            for entry in self._span.entries
            if entry.type == "action"
        ]
        return Judgement("fail", when + "\n".join(lines), sorted(set(events)))

    def _uninstalled_at(self) -> float:
        """From then on, denials are to be expected."""
        leaving = {"name": PHASE, "value": "leaving"}
        return next((entry.t for entry in self._so_far if entry.data == leaving), math.inf)

    def _events_of(self, objects: list[Obj]) -> list[Moment]:
        """The entries that brought these objects into the state in which they were found."""
        shown = set(map(id, objects))
        latest: dict[str, Obj] = {}
        events = []
        for entry in self._so_far:
            if entry.type == "object":
                obj = entry.data["object"]
                if id(obj) in shown:
                    text = describe(entry, latest.get(uid_of(obj)), self._span.dialect)
                    events.append(Moment(entry.t, text))
                latest[uid_of(obj)] = obj
        return events

"""A claim is data: a checker's name and JSON arguments. This is how checkers are declared.

A checker yields the ways in which its claim is broken. It also passes its subjects through
`examine`, because a claim holds only if nothing is broken and something was looked at.
"""

import inspect
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj

P = ParamSpec("P")
Subjects = TypeVar("Subjects", bound=Sized)


class NotArisen(Exception):
    """The situation that the claim is about did not come about, so nothing can be said."""


class NoSubject(NotArisen):
    """There is nothing for the claim to be about. Where no scenario made it so, that is a skip."""


@dataclass(frozen=True)
class Problem:
    text: str
    # The objects that show it, as they were at that moment.
    objects: Sequence[Obj] = ()


class Scope:
    """What a checker is given to look at."""

    examined: Counter[str]

    def examine(self, subjects: Subjects, what: str) -> Subjects:
        """Counts them. `what` names one, as in "needs a GPU node, and there is none"."""
        self.examined[what] += len(subjects)
        return subjects


class State(Fleet, Scope):
    """One moment of a span. `before` is the world as the span began."""

    def __init__(self, world: World, before: World, vendor: Vendor) -> None:
        super().__init__(world, vendor)
        self.before = before

    @property
    def at_start(self) -> "State":
        return _state_at_start(self.before, self.vendor)

    def note(self, name: str) -> Any:
        if name not in self.world.notes:
            raise NotArisen(f"the scenario took no note '{name}'")
        return self.world.notes[name]


@lru_cache(maxsize=4)
def _state_at_start(before: World, vendor: Vendor) -> State:
    """All states of a span share it, so that it is worked out once."""
    return State(before, before, vendor)


@dataclass
class Span(Scope):
    """A stretch of history."""

    before: World
    entries: Sequence[Entry]
    vendor: Vendor
    earlier: Sequence[Entry] = ()

    @property
    def at_start(self) -> State:
        return _state_at_start(self.before, self.vendor)

    def at_end(self) -> State:
        return State(World.after(self.entries, self.before), self.before, self.vendor)

    def states(self) -> Iterator[tuple[Entry, State]]:
        """The state after each entry. A state is good only until the next is asked for."""
        world = self.before.copy()
        for entry in self.entries:
            world.apply(entry)
            yield entry, State(world, self.before, self.vendor)

    def states_before(self, chosen: Callable[[Entry], bool]) -> Iterator[tuple[int, State]]:
        """The state just before each chosen entry but the span's first, from the last backwards.

        Each comes with that entry's position, and is good only until the next is asked for.
        """
        world = self.before.copy()
        steps: list[tuple[int, bool, Callable[[], object]]] = []
        for position, entry in enumerate(self.entries):
            is_chosen = position > 0 and chosen(entry)
            if is_chosen or steps:
                steps.append((position, is_chosen, world.undoing(entry)))
            world.apply(entry)
        for position, is_chosen, undo in reversed(steps):
            undo()
            if is_chosen:
                yield position, State(world, self.before, self.vendor)


@dataclass(frozen=True)
class Checker:
    check: Callable[..., Iterable[Problem]]
    make: Callable[..., "Claim"]
    is_about_state: bool
    # A verdict shows every problem, and not only the first few.
    in_full: bool


# By stored name. Evidence has these names, so one changes only with a migration.
CHECKERS: dict[str, Checker] = {}


@dataclass(frozen=True)
class Claim:
    checker: str
    arguments: dict[str, Any]

    @property
    def is_about_state(self) -> bool:
        return CHECKERS[self.checker].is_about_state

    def problems(self, scope: State | Span) -> Iterator[Problem]:
        """With no problem to show, it raises NotArisen unless every sort of subject was there."""
        scope.examined, is_broken = Counter(), False
        try:
            for problem in CHECKERS[self.checker].check(scope, **self.arguments):
                is_broken = True
                yield problem
            if lacking := [what for what, count in scope.examined.items() if not count]:
                raise NoSubject(f"needs {lacking[0]}, and there is none")
            if not scope.examined:
                raise NoSubject("needs something to examine, and there is nothing")
        except NotArisen:
            if not is_broken:
                raise

    def obstacle(self, state: State, needs_subject: bool = True) -> str | None:
        """Why it does not hold now."""
        try:
            return next((problem.text for problem in self.problems(state)), None)
        except NotArisen as reason:
            return str(reason) if needs_subject or not isinstance(reason, NoSubject) else None


def checker(
    stored_name: str, in_full: bool = False
) -> Callable[[Callable[Concatenate[Any, P], Iterable[Problem]]], Callable[P, Claim]]:
    """Declares a claim about one moment or a whole span, by its first parameter's type."""

    def declare(check: Callable[..., Iterable[Problem]]) -> Callable[..., Claim]:
        signature = inspect.signature(check)

        @wraps(check)
        def make(*args: Any, **kwargs: Any) -> Claim:
            _, *given = signature.bind(None, *args, **kwargs).arguments.items()
            return Claim(stored_name, json.loads(json.dumps(dict(given))))

        first, *_ = signature.parameters.values()
        CHECKERS[stored_name] = Checker(check, make, first.annotation is State, in_full)
        return make

    return declare

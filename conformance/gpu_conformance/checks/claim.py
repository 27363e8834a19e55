"""A claim is data: a checker's name and JSON arguments. This is how checkers are declared.

A checker yields the ways in which its claim is broken; yielding nothing means that it holds.
"""

import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, wraps
from typing import Any, Concatenate, ParamSpec

from gpu_conformance.dialects.base import Dialect, Wanted
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj

P = ParamSpec("P")


class NotArisen(Exception):
    """The situation that the claim is about did not come about, so nothing can be said."""


@dataclass(frozen=True)
class Problem:
    text: str
    # The objects that show it, as they were at that moment.
    objects: Sequence[Obj] = ()


def as_one(problems: Iterable[Problem]) -> Iterator[Problem]:
    """For a sweep. A verdict shows only its first few problems, but every line of each."""
    if found := list(problems):
        lines = dict.fromkeys(problem.text for problem in found)
        yield Problem("\n".join(lines), [obj for problem in found[:8] for obj in problem.objects])


@dataclass(frozen=True)
class State:
    world: World
    # The world as the span began.
    before: World
    dialect: Dialect

    @cached_property
    def wanted(self) -> list[Wanted]:
        return self.dialect.wanted(self.world)

    @property
    def at_start(self) -> "State":
        return _state_at_start(self.before, self.dialect)


@lru_cache(maxsize=4)
def _state_at_start(before: World, dialect: Dialect) -> State:
    """Shared by all states of a span, so that what it wants is worked out once."""
    return State(before, before, dialect)


@dataclass(frozen=True)
class Span:
    before: World
    entries: Sequence[Entry]
    dialect: Dialect

    def states(self) -> Iterator[tuple[Entry, State]]:
        """The state after each entry. A state is good only until the next is asked for."""
        world = self.before.copy()
        for entry in self.entries:
            world.apply(entry)
            yield entry, State(world, self.before, self.dialect)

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
                yield position, State(world, self.before, self.dialect)


@dataclass(frozen=True)
class Claim:
    checker: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.checker}({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"


STATE_CHECKERS: dict[str, Callable[..., Iterable[Problem]]] = {}
SPAN_CHECKERS: dict[str, Callable[..., Iterable[Problem]]] = {}


@cache
def declare_checkers() -> None:
    package = importlib.import_module("gpu_conformance.checks.claims")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")


def about_state(checker: Callable[Concatenate[State, P], Iterable[Problem]]) -> Callable[P, Claim]:
    """Declares a claim about one moment."""
    STATE_CHECKERS[checker.__name__] = checker
    return _claim_maker(checker)


def about_span(checker: Callable[Concatenate[Span, P], Iterable[Problem]]) -> Callable[P, Claim]:
    """Declares a claim about a whole stretch of history."""
    SPAN_CHECKERS[checker.__name__] = checker
    return _claim_maker(checker)


def _claim_maker(checker: Callable[..., Iterable[Problem]]) -> Callable[..., Claim]:
    signature = inspect.signature(checker)

    @wraps(checker)
    def make(*args: Any, **kwargs: Any) -> Claim:
        _, *given = signature.bind(None, *args, **kwargs).arguments.items()
        return Claim(checker.__name__, json.loads(json.dumps(dict(given))))

    return make

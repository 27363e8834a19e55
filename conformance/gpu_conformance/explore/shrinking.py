"""Replaying a sequence that broke a rule, and leaving out all that it does not need."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpu_conformance.explore.player import Played
from gpu_conformance.explore.steps import Step

# Each of their arguments may be left out.
_WITH_SETTINGS = ("operator.install", "operator.configure", "helm_release.upgrade")

_SETTING_UP = ("operator.install", "operator.create_driver")


@dataclass(frozen=True)
class Shrunk:
    # The shortest that broke the rule.
    played: Played
    is_minimal: bool


def shrink(
    replay: Callable[[list[Step]], Played], rule: str, attempts: list[list[Step]], ends: float
) -> Shrunk | None:
    """None if none of the `attempts` breaks the rule again. `ends` is by the monotonic clock."""
    best = next((played for each in attempts if rule in (played := replay(each)).broken), None)
    if best is None:
        return None
    tried: list[list[Step]] = [*attempts]
    # Each try takes a whole scenario, so the likeliest large cuts come first.
    guesses = (_only_the_last, _without_other_nodes(best.broken[rule]))
    for simpler in (*guesses, *map(_without_steps, (3, 1)), _without_arguments):
        while untried := [each for each in simpler(best.steps) if each not in tried]:
            if time.monotonic() > ends:
                return Shrunk(best, is_minimal=False)
            tried.append(untried[0])
            if rule in (played := replay(untried[0])).broken:
                best = played
    return Shrunk(best, is_minimal=True)


def _only_the_last(steps: list[Step]) -> Iterator[list[Step]]:
    """With those that set the operator up."""
    for count in (each for each in (2, 4, 7) if each + 2 < len(steps)):
        yield [each for each in steps[:-count] if each.verb in _SETTING_UP] + steps[-count:]


def _without_other_nodes(message: str) -> Callable[[list[Step]], Iterator[list[Step]]]:
    def simpler(steps: list[Step]) -> Iterator[list[Step]]:
        own = [each for each in steps if not each.verb.startswith("node.") or each.on in message]
        return iter([own] * (own != steps))

    return simpler


def _without_steps(size: int) -> Callable[[list[Step]], Iterator[list[Step]]]:
    """The first is the install, which stays."""

    def simpler(steps: list[Step]) -> Iterator[list[Step]]:
        for start in range(1, len(steps), size):
            yield steps[:start] + steps[start + size :]

    return simpler


def _without_arguments(steps: list[Step]) -> Iterator[list[Step]]:
    for index, each in enumerate(steps):
        for name in each.arguments if each.verb in _WITH_SETTINGS else ():
            rest = {key: value for key, value in each.arguments.items() if key != name}
            if rest or not index:
                yield [
                    *steps[:index],
                    each.model_copy(update={"arguments": rest}),
                    *steps[index + 1 :],
                ]

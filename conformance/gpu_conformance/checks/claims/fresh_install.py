"""Claims that the end state depends on the final specs, and not on the way there."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.checks.projection import differences
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj


@checker("has_all_that_a_fresh_install_has", in_full=True)
def has_all_that_a_fresh_install_has(state: State) -> Iterator[Problem]:
    fresh, now = state.note(notes.FRESH_INSTALL), state.note(notes.AFTER_CHANGES)
    state.examine(fresh, "an object of the fresh install")
    return map(Problem, departures(fresh, now))


@checker("has_no_more_than_a_fresh_install", in_full=True)
def has_no_more_than_a_fresh_install(state: State) -> Iterator[Problem]:
    fresh, now = state.note(notes.FRESH_INSTALL), state.note(notes.AFTER_CHANGES)
    state.examine(fresh, "an object of the fresh install")
    return map(Problem, remains(fresh, now))


def departures(fresh: Obj, now: Obj) -> Iterator[str]:
    for name, obj in sorted(fresh.items()):
        if name in now:
            yield from (f"{name}: {text}" for text in differences(obj, now[name]))
        else:
            yield f"{name}: it is missing"


def remains(fresh: Obj, now: Obj) -> Iterator[str]:
    for name in sorted(now.keys() - fresh.keys()):
        yield f"{name}: a fresh install has none"

"""Claims that no chart value and no field of a spec is accepted and then ignored.

A sweep notes a list of trials. Each gives some `settings` a new value: by setting, a word that
nothing else has, or None where no such word fits. Those that it lists as `unreached` are not
judged.
"""

import json
from collections.abc import Callable, Iterator

from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.checks.manifests import title
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj


@checker("every_value_has_an_effect", in_full=True)
def every_value_has_an_effect(state: State, sweep: str) -> Iterator[Problem]:
    for setting in _inert(state, sweep, lambda trial: shown_in_rendering(state, trial)):
        yield Problem(f"the chart value {setting} changes nothing that is rendered")


@checker("every_field_has_an_effect", in_full=True)
def every_field_has_an_effect(state: State, sweep: str) -> Iterator[Problem]:
    for setting in _inert(state, sweep, shown_in_cluster):
        yield Problem(f"{setting} is accepted, and changes no object")


def shown_in_rendering(state: State, trial: Obj) -> set[str]:
    """A value over which the chart stops has been read. `bases` are two renderings without it."""

    def objects(numbers: list[int]) -> dict[str, Obj]:
        found = (state.note(notes.rendered(number))["object"] for number in numbers)
        return {title(obj): obj for obj in found}

    now, (base, again) = objects(trial["objects"]), map(objects, trial["bases"])
    random = {name for name in base if base[name] != again.get(name)}
    changed = [now.get(n) for n in (now.keys() | base.keys()) - random if now.get(n) != base.get(n)]
    return _shown(trial["settings"], changed)


def shown_in_cluster(trial: Obj) -> set[str]:
    """`changes` are the ways in which objects then differed, or why the spec went no further."""
    return _shown(trial["settings"], trial["changes"])


def _shown(settings: Obj, changes: list[Obj | None] | list[str]) -> set[str]:
    if len(settings) == 1:
        return set(settings) if changes else set()
    text = json.dumps(changes)
    return {name for name, word in settings.items() if word and word in text}


def _inert(state: State, sweep: str, shown_in: Callable[[Obj], set[str]]) -> list[str]:
    trials = state.note(sweep)
    tried = {name for each in trials for name in each["settings"]}
    tried = state.examine(tried.difference(*(t.get("unreached", ()) for t in trials)), "a setting")
    return sorted(tried.difference(*map(shown_in, trials)))

"""Claims about any field of any object, by JSONPath.

A `name` may have `*`. With `labels`, only objects that have them count.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import jsonpath

from gpu_conformance.checks.claim import NoSubject, Problem, State, checker
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj, has_labels, name_of, namespace_of

Labels = Mapping[str, str] | None
CHECKERS = ("field_is", "field_has", "field_is_absent", "object_count")
_LONGEST = 200


@checker("field_is", in_full=True)
def field_is(
    state: State,
    kind: str,
    name: str,
    path: str,
    equals: Any,
    namespace: str | None = None,
    labels: Labels = None,
) -> Iterator[Problem]:
    """Each such object has something at the path, and all that is there is this value."""

    def holds(found: list[Any]) -> bool:
        return bool(found) and all(_is_same(each, equals) for each in found)

    chosen = _chosen(state, kind, name, namespace, labels)
    return _each(state, chosen, f"{kind} {name}", path, holds, f"not {_shown(equals)}")


@checker("field_has", in_full=True)
def field_has(
    state: State,
    kind: str,
    name: str,
    path: str,
    contains: Any,
    namespace: str | None = None,
    labels: Labels = None,
) -> Iterator[Problem]:
    """In each such object, something at the path is this value, or a list or text with it."""

    def has(found: Any) -> bool:
        if isinstance(found, list) and any(_is_same(each, contains) for each in found):
            return True
        is_in_text = isinstance(found, str) and isinstance(contains, str) and contains in found
        return is_in_text or _is_same(found, contains)

    chosen, lack = _chosen(state, kind, name, namespace, labels), f"without {_shown(contains)}"
    return _each(state, chosen, f"{kind} {name}", path, lambda found: any(map(has, found)), lack)


@checker("field_is_absent", in_full=True)
def field_is_absent(
    state: State,
    kind: str,
    name: str,
    path: str,
    namespace: str | None = None,
    labels: Labels = None,
) -> Iterator[Problem]:
    chosen = _chosen(state, kind, name, namespace, labels)
    return _each(state, chosen, f"{kind} {name}", path, lambda found: not found, "not absent")


@checker("object_count")
def object_count(
    state: State,
    kind: str,
    name: str,
    count: int,
    namespace: str | None = None,
    labels: Labels = None,
) -> Iterator[Problem]:
    chosen = _chosen(state, kind, name, namespace, labels)
    state.examine([kind], "a kind of object that is on record")
    if len(chosen) != count:
        yield Problem(f"there are {len(chosen)} of {kind} {name}, not {count}", chosen)


def compiled(path: str) -> jsonpath.JSONPath | jsonpath.CompoundJSONPath:
    """It may begin as kubectl's do, with a dot."""
    try:
        return jsonpath.compile("$" + path if path.startswith(".") else path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"{path} is no JSONPath: {str(error).splitlines()[0]}") from None


def _chosen(state: State, kind: str, name: str, namespace: str | None, labels: Labels) -> list[Obj]:
    if notes.recorded(kind) not in state.world.notes:
        raise NoSubject(f"needs the {kind}s to be on record, and they are not yet")
    return [
        each
        for each in state.world.of_kind(kind)
        if fnmatchcase(name_of(each), name) and namespace in (None, namespace_of(each))
        if has_labels(each, labels or {})
    ]


def _each(
    state: State,
    chosen: list[Obj],
    what: str,
    path: str,
    holds: Callable[[list[Any]], bool],
    instead: str,
) -> Iterator[Problem]:
    """An object that is not there is a failure, so that a misspelt name cannot pass."""
    if not state.examine(chosen, f"a {what}"):
        yield Problem(f"there is no {what}")
    for obj in chosen:
        if not holds(found := compiled(path).findall(obj)):
            has = _shown(found[0] if len(found) == 1 else found) if found else "absent"
            yield Problem(f"{obj['kind']} {name_of(obj)}: {path} is {has}, {instead}", [obj])


def _is_same(one: Any, other: Any) -> bool:
    """Python takes 1 for True."""
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:_LONGEST]

"""Words pydantic's errors for the person who wrote the file: line, key, cause and remedy."""

import difflib
import re
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gpu_conformance.userfiles.tree import Node

_WANTED = {
    "string": "text",
    "path": "a path",
    "int": "a whole number, such as 3",
    "float": "a number, such as 1.5",
    "bool": "true or false",
    **dict.fromkeys(("dict", "mapping", "model"), "a mapping (`key: value` lines)"),
    **dict.fromkeys(("list", "tuple", "set", "frozen"), "a list (`- item` lines, or `[a, b]`)"),
}


@dataclass(frozen=True)
class _Place:
    line: int
    path: tuple[str | int, ...]
    node: Node
    parent: Node

    @property
    def label(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")


def explain(error: ValidationError, root: Node, known_keys: dict[Node, list[str]]) -> list[str]:
    """One `line: message` for each problem, in the file's order."""
    found = [(_locate(root, detail), detail) for detail in error.errors()]
    misspelt = {
        (place.parent, _closest(str(detail["loc"][-1]), known_keys.get(place.parent, [])))
        for place, detail in found
        if detail["type"] == "extra_forbidden"
    }
    enclosing = {place.path[:end] for place, _ in found for end in range(len(place.path))}
    wanted: dict[_Place, dict[str, None]] = {}
    problems: list[tuple[int, str]] = []
    for place, detail in found:
        if kind := _wanted(detail):
            # A union complains once for each branch; one that got further in is the one meant.
            if place.path not in enclosing:
                wanted.setdefault(place, {})[kind] = None
        elif detail["type"] != "missing" or (place.node, detail["loc"][-1]) not in misspelt:
            problems.append(_labelled(place, _message(place, detail, known_keys)))
    for place, kinds in wanted.items():
        message = f"expected {' or '.join(kinds)}, found {describe(place.node)}."
        if "text" in kinds:
            message += " If it is meant as text, put it in quotes."
        problems.append(_labelled(place, message))
    return [f"{line}: {text}" for line, text in sorted(set(problems))]


def describe(node: Node) -> str:
    if not isinstance(node.value, str):
        return "a list" if isinstance(node.value, list) else "a mapping"
    return repr(node.value[:80]) if node.value or not node.plain else "nothing"


def _labelled(place: _Place, message: str) -> tuple[int, str]:
    return place.line, f"{place.label}: {message}" if place.path else message


def _locate(root: Node, detail: ErrorDetails) -> _Place:
    place = _Place(root.line, (), root, root)
    for step in detail["loc"]:  # Steps that name a union's branch match nothing and are passed.
        node = place.node
        if isinstance(node.value, dict) and isinstance(step, str) and step in node.value:
            place = _Place(node.key_lines[step], (*place.path, step), node.value[step], node)
        elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
            place = _Place(node.value[step].line, (*place.path, step), node.value[step], node)
    return place


def _wanted(detail: ErrorDetails) -> str | None:
    if detail["type"].endswith(("_type", "_parsing", "_from_float")):
        return _WANTED.get(detail["type"].split("_")[0])
    return None


def _message(place: _Place, detail: ErrorDetails, known_keys: dict[Node, list[str]]) -> str:
    if detail["type"] == "missing":
        return f"{detail['loc'][-1]!r} is missing. Add it."
    if detail["type"] == "extra_forbidden":
        keys = known_keys.get(place.parent, [])
        if close := _closest(str(detail["loc"][-1]), keys):
            return f"unknown key. Did you mean {close!r}?"
        return f"unknown key. The keys here are: {', '.join(keys) or 'none'}."
    if detail["type"] in ("literal_error", "enum"):
        expected, given = detail["ctx"]["expected"], detail["input"]
        numbers = [int(number) for number in re.findall(r"\d+", expected)]
        if place.path == ("schema",) and isinstance(given, int) and given > max(numbers, default=0):
            return (
                f"the file has schema {given} and this harness reads {expected}. "
                "It needs a newer harness: upgrade gpu-operator-conformance."
            )
        close = _closest(str(given), re.findall("'([^']*)'", expected))
        suggestion = f" Did you mean {close!r}?" if close else ""
        return f"expected {expected}, found {describe(place.node)}.{suggestion}"
    if detail["type"] == "string_pattern_mismatch" and "[-a-z0-9]" in detail["ctx"]["pattern"]:
        form = "a short name of a-z, 0-9 and inner hyphens, as Kubernetes wants"
        return f"expected {form}, found {describe(place.node)}."
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    return f"{detail['msg']}; found {describe(place.node)}."


def _closest(word: str, choices: list[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word[:80].lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None

"""Parses YAML or JSON into nodes that keep their line and their text as typed, within limits."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from gpu_conformance.userfiles.text import UNDECODABLE

MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_CHARACTERS = 16 * 2**20

# Only the parser is used: it keeps its own stack, while the C composer would overflow ours.
_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."
_CORE = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {_CORE + name for name in ("int", "float", "bool", "null", "merge")}
_TAGS = {None, "!", _CORE + "str", _CORE + "map", _CORE + "seq", *_RESOLVED_TAGS}
_JSON_ESCAPE = re.compile(r"(\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\.", re.IGNORECASE)


class Problem(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


@dataclass(eq=False, slots=True)
class Node:
    """`plain` marks unquoted text, which may stand for a number, a boolean or null."""

    line: int
    value: "str | list[Node] | dict[str, Node]"
    plain: bool = False
    key_lines: dict[str, int] = field(default_factory=dict)
    # Entries that a `<<` merge brought, and that lost to another of the same key.
    overridden: "tuple[tuple[str, Node], ...]" = ()


def parse(text: str) -> Node | None:
    """The one document in the text, or None if it is empty."""
    try:
        return _Builder(yaml.parse(json_as_yaml(text), _PARSER)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(error, text.split("\n")) from None


def json_as_yaml(text: str) -> str:
    """YAML reads JSON, except for some tabs and for surrogate pairs.

    What `json.loads` returns would not do: it has lost the lines, and the last digit of 24.10.
    """
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    joined = _JSON_ESCAPE.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text)
    return joined.replace("\t", " ")


def _syntax_problem(error: yaml.MarkedYAMLError, lines: list[str]) -> Problem:
    found = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):  # libyaml reads ahead, to a limit of its own.
        return Problem(found + 1, _TOO_DEEP)
    hint = "Check the indentation, brackets and quotes, and quote text that holds `: ` or ` #`."
    if re.match(r" *\t", lines[found]):
        hint = "Indent with spaces, not tabs."
    elif lines[found].startswith("```"):
        hint = "Remove the Markdown fence."
    elif any(line.lstrip().startswith(("//", "/*")) for line in lines[: found + 1]):
        hint = "A comment starts with `#`, not `//` or `/*`."
    context = ""
    if error.context and error.context_mark and error.context_mark.line != found:
        context = f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return Problem(found + 1, f"not valid YAML or JSON: {error.problem}{context}. {hint}")


@dataclass(frozen=True, slots=True)
class _Extent:
    """The size of a node with its aliases expanded."""

    values: int
    characters: int
    depth: int


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Node, _Extent]] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> Node | None:
        root = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 1)
                if node.plain and node.value in ("", "~", "null"):
                    continue
                if root:
                    raise Problem(node.line, "a second document. Remove the `---` above it.")
                root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _TAGS:
            tag = event.tag.replace(_CORE, "!!")
            raise Problem(line, f"the tag {tag} is not supported. If it is text, quote it.")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(line, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(line, list(self._children(depth)))
        else:
            node = _mapping(line, self._children(depth))
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (node, _Extent(*size))
        self._deepest = max(deepest, self._deepest)
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _alias(self, name: str, line: int, depth: int) -> Node:
        if name not in self._anchors:
            raise Problem(line, f"*{name} has no complete &{name} above it. If text, quote it.")
        node, extent = self._anchors[name]
        self._count(line, extent.values, extent.characters, depth + extent.depth)
        return node

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Problem(line, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise Problem(
                line,
                f"past the limit of {MAX_VALUES:,} keys and values or {MAX_CHARACTERS:,} "
                "characters, with aliases expanded.",
            )


def _scalar(event: Any, line: int) -> Node:
    text = event.value
    if UNDECODABLE in text:
        raise Problem(line, "bytes that are not UTF-8 or UTF-16. Save the file as UTF-8.")
    if not event.style:
        # Pasted from a web page or a word processor, these would silently change the meaning.
        if re.fullmatch("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]", text):
            raise Problem(line, f'{text} is in curly quotes. Use straight ones: "{text[1:-1]}".')
        if re.search("^[\u00a0\u200b]|[\u00a0\u200b]$|:\u00a0", text):
            raise Problem(line, "a no-break or zero-width space. Use ordinary spaces.")
    return Node(line, text, event.tag in _RESOLVED_TAGS or not (event.style or event.tag))


def _mapping(line: int, children: Iterator[Node]) -> Node:
    entries: dict[str, Node] = {}
    key_lines: dict[str, int] = {}
    merged: list[Node] = []
    for key, value in zip(children, children, strict=True):
        if not isinstance(key.value, str):
            raise Problem(key.line, "a key must be text. If this is a {{ template }}, quote it.")
        if key.plain and key.value == "<<":
            merged += value.value if isinstance(value.value, list) else [value]
        elif key.value in entries:
            first = key_lines[key.value]
            raise Problem(key.line, f"key {key.value!r} repeats line {first}. Keep only one.")
        else:
            entries[key.value], key_lines[key.value] = value, key.line
    overridden: list[tuple[str, Node]] = []
    for source in merged:
        if not isinstance(source.value, dict):
            raise Problem(source.line, "`<<` takes a mapping or a list of mappings.")
        overridden += source.overridden
        for name, value in source.value.items():
            if entries.setdefault(name, value) is not value:
                overridden.append((name, value))
            key_lines.setdefault(name, source.key_lines[name])
    return Node(line, entries, key_lines=key_lines, overridden=tuple(overridden))

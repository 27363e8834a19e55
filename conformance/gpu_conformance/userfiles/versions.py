"""Finds the versions and tags in a values file that helm would print otherwise than typed."""

import re
from collections.abc import Iterator
from decimal import Decimal

from gpu_conformance.userfiles.scalars import resolve
from gpu_conformance.userfiles.tree import Node, Problem

_VERSION_KEY = re.compile(r"(version|tag)s?$", re.IGNORECASE)


def damaged_versions(node: Node, key: str = "") -> Iterator[Problem]:
    if isinstance(node.value, list):
        for item in node.value:
            yield from damaged_versions(item, key)
    elif isinstance(node.value, dict):
        for name, child in node.value.items():
            yield from damaged_versions(child, name)
        # In helm, a `<<` merge also overrides the keys that stand before it.
        for name, child in node.overridden:
            yield from damaged_versions(child, name)
    elif node.plain and (printed := _printed(node.value, key)) != node.value:
        advice = f'Put it in quotes: "{node.value}".'
        yield Problem(node.line, f"{key}: helm would print {node.value} as {printed}. {advice}")


def _printed(text: str, key: str) -> str:
    """What `{{ .Values.KEY }}` gives, if the key names a version."""
    value = resolve(text, octal=True)
    if isinstance(value, bool):
        # A longer key, such as `useTag`, is a switch.
        return str(value).lower() if _VERSION_KEY.fullmatch(key) else text
    if isinstance(value, int | float) and _VERSION_KEY.search(key):
        return _as_go_prints(float(value))
    return text


def _as_go_prints(number: float) -> str:
    """Helm makes a float64 of every number in a file."""
    shortest = Decimal(repr(number)).normalize()
    exponent = shortest.adjusted()
    if -4 <= exponent < 6:
        return f"{shortest:f}"
    return f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"

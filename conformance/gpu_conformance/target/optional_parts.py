"""Finds the values that make a chart render more objects, by trying each of its switches."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, leaves, nested
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.prepared import Target
from gpu_conformance.target.values import Values
from gpu_conformance.tools.commands import CommandFailed

NONE_FOUND = "needs optional parts: no switch of the chart adds an object, nor do `optional_values`"
_USUAL_SWITCHES = ("enabled", "enable", "create")
_ON_WHEN_FALSE = re.compile(r"disable|skip")
_IN_TEMPLATE = re.compile(rf"\.Values\.((?:\w+\.)*(?:{'|'.join(_USUAL_SWITCHES)}))\b")

# For each object: its kind, and all else that says where it lands and whom it binds.
Outline = tuple[tuple[str, str], ...]
# By name, the values that turn each one on.
Switches = dict[str, Obj]


class OptionalParts:
    def __init__(self, helm: Helm, declared: Obj, namespace: str, kubernetes: str) -> None:
        self._helm = helm
        self._namespace = namespace
        self._kubernetes = kubernetes
        self._renderings: dict[str, list[Obj] | None] = {}
        self._base = self._outline({}) or ()
        # Declared values that the chart refuses are not replaced: the refusal must be seen.
        self.are_declared = self._outline(declared) is None or self._adds(declared)
        switches = self._switches({})
        others = {name: on for name, on in switches.items() if not name.endswith(_USUAL_SWITCHES)}
        usual = {name: on for name, on in switches.items() if name not in others}
        single = usual | self._changing(others)
        every = self._every(switches)
        adding = [on for on in single.values() if self._adds(on)]
        # The declared values, and with them as many of the parts that were found as go together.
        self.all_on = self._together(declared, adding or [every] * self._adds(every))
        self.values = declared if self.are_declared else self.all_on
        # By name, renderings that each have another outline.
        self.variations = self._distinct(
            declared, single | {"all optional parts": self.all_on, "everything": every}
        )
        self.exist = self.are_declared or bool(adding) or self._adds(every) or self._are_on()
        self._renderings.clear()

    def _switches(self, on_top: Obj) -> Switches:
        try:
            values = self._helm.chart_values(on_top)
        except CommandFailed as failure:
            if failure.timed_out:
                raise
            raise InputError(f"cannot read the chart's values: {failure}") from failure
        off = [
            path for path, value in leaves(values) if value is bool(_ON_WHEN_FALSE.match(path[-1]))
        ]
        off += [
            path for path in _named_in_templates(self._helm.chart) if dig(values, *path) is None
        ]
        return {".".join(path): _turned_on(values, path) for path in off}

    def _changing(self, switches: Switches) -> Switches:
        """The switches that change what is rendered. Few do, so they are found by bisection."""
        if self._outline(merged({}, *switches.values())) == self._base or not switches:
            return {}
        if len(switches) == 1:
            return switches
        items, half = list(switches.items()), len(switches) // 2
        return self._changing(dict(items[:half])) | self._changing(dict(items[half:]))

    def _every(self, switches: Switches) -> Obj:
        """All switches. It looks again after each round: a subchart's show only once it is on."""
        values: Obj = {}
        tried: set[str] = set()
        while new := [on for name, on in switches.items() if name not in tried]:
            tried |= switches.keys()
            values = self._together(values, new)
            if any(self._helm.chart.glob("charts/*")):
                switches = self._switches(values)
        return values

    def _together(self, values: Obj, layers: list[Obj]) -> Obj:
        """Adds the layers, but for those with which the chart no longer renders."""
        if self._outline(whole := merged(values, *layers)) is not None:
            return whole
        if len(layers) <= 1:
            return values
        half = len(layers) // 2
        return self._together(self._together(values, layers[:half]), layers[half:])

    def _distinct(self, declared: Obj, candidates: Switches) -> dict[str, list[Obj]]:
        seen = {None, self._base, self._outline(declared)}
        kept = {}
        for name, values in candidates.items():
            if (outline := self._outline(values)) not in seen:
                seen.add(outline)
                kept[name] = self._objects(values) or []
        return kept

    def _adds(self, values: Obj) -> bool:
        return _has_more(self._outline(values) or (), self._base)

    def _are_on(self) -> bool:
        """Whether the values of every installation have turned some on already."""
        bare = _outline_of(self._render(replace(self._helm, values=Values()), {}))
        return bare is not None and _has_more(self._base, bare)

    def _outline(self, values: Obj) -> Outline | None:
        return _outline_of(self._objects(values))

    def _objects(self, values: Obj) -> list[Obj] | None:
        if (key := json.dumps(values, sort_keys=True)) not in self._renderings:
            self._renderings[key] = self._render(self._helm, values)
        return self._renderings[key]

    def _render(self, helm: Helm, values: Obj) -> list[Obj] | None:
        """None if the chart does not render."""
        try:
            text = helm.template(self._namespace, values, f"--kube-version={self._kubernetes}")
        except CommandFailed as failure:
            if failure.timed_out or not failure.output:
                raise
            return None
        return parse_manifest(text)


@cache
def optional_parts_of(target: Target, namespace: str, kubernetes: str) -> OptionalParts:
    return OptionalParts(target.helm, target.file.optional_values, namespace, kubernetes)


def values_named_in(chart: Path) -> set[FieldPath]:
    found = re.findall(r"\.Values\.(\w+(?:\.\w+)*)", _templates(chart))
    return {tuple(path.split(".")) for path in found}


def _named_in_templates(chart: Path) -> Iterator[FieldPath]:
    return (tuple(path.split(".")) for path in _IN_TEMPLATE.findall(_templates(chart)))


def _templates(chart: Path) -> str:
    files = sorted(filter(Path.is_file, chart.glob("templates/**/*")))
    return "\n".join(file.read_text(errors="replace") for file in files)


def _turned_on(values: Obj, path: FieldPath) -> Obj:
    """With the blocks around the switch on too, and with what a `create` needs to make anything."""
    layers = [nested(path, not dig(values, *path))]
    for depth in range(1, len(path)):
        if dig(values, *path[:depth], "enabled") is False:
            layers.append(nested((*path[:depth], "enabled"), True))
    if path[-1] == "create":
        for key, empty, filled in (
            ("name", "", re.sub("[^a-z0-9]", "-", "-".join(("chosen", *path[:-1])).lower())),
            ("data", "", "text"),
            ("data", {}, {"file": "text"}),
        ):
            if dig(values, *path[:-1], key) == empty:
                layers.append(nested((*path[:-1], key), filled))
    return merged({}, *layers)


def _outline_of(objects: list[Obj] | None) -> Outline | None:
    return None if objects is None else tuple(sorted((o["kind"], _place(o)) for o in objects))


def _place(obj: Obj) -> str:
    names = (dig(obj, "metadata", "name"), dig(obj, "metadata", "namespace"))
    return json.dumps([*names, obj.get("subjects")], default=str)


def _has_more(outline: Outline, base: Outline) -> bool:
    """Kinds are counted, since an object that is only renamed is no new part."""
    return bool(Counter(kind for kind, _ in outline) - Counter(kind for kind, _ in base))

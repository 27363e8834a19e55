"""Giving a live operator a value for each field of a CRD that the vendor's tables leave out."""

import json
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import effects
from gpu_conformance.checks.claims.fresh_install import departures
from gpu_conformance.checks.projection import projected, without_digests
from gpu_conformance.fleet.setting_tables import Area
from gpu_conformance.kube.api import INVALID, ApiError
from gpu_conformance.kube.kinds import NAMESPACE, SECRET
from gpu_conformance.kube.objects import Obj, dig, labels_of, merged
from gpu_conformance.kube.schemas import FieldPath, fields_of, leaves, nested, sample_of
from gpu_conformance.redaction.digests import digest
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.sweeps.settings import SettingsSweep
from gpu_conformance.scenario.sweeps.trials import TRACER

_SWEEP = "every field given"
_INVALID = "the API server refuses it"
# They change with each spec of the sweep.
_COUNTERS = (TRACER, "deprecated.daemonset.template.generation")
_SWITCHES = ("enabled", "enable")
# Deeper fields belong to Kubernetes' own types, which the operator only copies.
_DEEPEST = 4


@dataclass(frozen=True)
class _Field:
    path: FieldPath
    schema: Obj
    word: str

    def value_for(self, spec: Obj) -> Any:
        now = dig(spec, *self.path, default=self.schema.get("default"))
        if self.schema.get("type") == "boolean":
            return not now
        if choices := self.schema.get("enum"):
            return next((each for each in reversed(choices) if each != now), now)
        return _holding(self.word, self.schema)

    @property
    def is_traced(self) -> bool:
        return self.word in repr(self.value_for({}))


class FieldSweep:
    def __init__(self, release: Release, areas: Sequence[Area]) -> None:
        self._context, self._release = release.context, release
        self._sweeps = [SettingsSweep(release, area) for area in areas]
        self._trials, self._kind = self._sweeps[0].trials, self._sweeps[0].kind
        self._seen: list[Obj] = []
        self._salt = secrets.token_bytes(16)

    def play(self) -> Claim:
        """A field that shows in none of the operator's modes is inert."""
        first, *_ = self._sweeps
        self._release.supply(sorted({name for each in self._sweeps for name in each.inputs}))
        first.install({})
        installed, waiting = self._trials.spec(), self._untraced(first.schema)
        for sweep in self._sweeps:
            for base, tops in sweep.plain_specs(installed):
                by_base: dict[str, list[_Field]] = defaultdict(list)
                for each in (each for each in waiting if not tops or each.path[0] in tops):
                    on = (nested(path, True) for path in _off_around(each.path, first.schema, base))
                    by_base[json.dumps(merged(sweep.beside(each.path), *on))].append(each)
                for awake, fields in by_base.items():
                    self._play_on(merged(base, json.loads(awake)), fields, base)
                shown = set[str]().union(*map(effects.shown_in_cluster, self._seen))
                waiting = [each for each in waiting if self._name(each) not in shown]
        self._context.recorder.note(_SWEEP, self._seen)
        return effects.every_field_has_an_effect(_SWEEP)

    def _untraced(self, schema: Obj) -> list[_Field]:
        target, tables = self._context.target, self._context.vendor.tables
        known = [path for sweep in self._sweeps for path in sweep.traced_paths]
        found = []
        for number, (path, field) in enumerate(fields_of(schema)):
            is_known = any(path[: len(each)] == each for each in known)
            [(in_values, _)] = leaves(tables.as_values(nested(path, 0)))
            is_ignored = target.ignores(in_values) or tables.acts_unseen(path)
            has_no_choice = len(field.get("enum", ())) == 1
            if len(path) <= _DEEPEST and not (is_known or is_ignored or has_no_choice):
                found.append(_Field(path, field, str(31000 + number)))
        return found

    def _play_on(self, base: Obj, fields: list[_Field], plain: Obj) -> None:
        """Those that can hold a word go together. Nothing is learnt on a base that is refused."""
        self._base = base
        if self._outcome("a base", base):
            self._trials.restore(plain)
            return
        self._start_afresh()
        waiting = [[each for each in fields if each.is_traced]]
        waiting += [[each] for each in fields if not each.is_traced]
        for group in filter(None, waiting):
            trial = {"settings": self._words(group), "changes": self._changes_by(group)}
            is_invalid = trial["changes"] == [_INVALID]
            shown = set() if is_invalid else effects.shown_in_cluster(trial)
            if shown or not trial["changes"]:
                self._seen.append(trial)
            rest = [each for each in group if self._name(each) not in shown]
            if trial["changes"] and len(group) > 1:
                half = len(rest) // 2
                waiting += [rest] if shown else [rest[:half], rest[half:]]

    def _start_afresh(self) -> None:
        """What differs between two passes over the base says nothing of a field."""
        self._trials.restore(self._base)
        earlier = self._listing()
        self._trials.restore(self._base)
        self._before, self._told = self._listing(), set[str]()
        self._restless = {_place(text) for text in _differences(earlier, self._before)}

    def _changes_by(self, group: list[_Field]) -> list[str]:
        """What an earlier field brought may stay. So a change counts once, until a fresh start."""
        name, paths = ", ".join(self._words(group)), [each.path for each in group]
        values = [each.value_for(self._base) for each in group]
        # The operator's default for a switch is not in the schema, so both values get a turn.
        is_unset = values == [True] and dig(self._base, *paths[0]) is None
        for given in (values, [False])[: 1 + is_unset]:
            spec = merged(self._base, *map(nested, paths, given))
            changes = self._outcome(name, spec) or self._new_differences()
            if not changes and self._told:
                self._start_afresh()
            # A second pass shows that the first has ended.
            if changes := changes or self._outcome(name, spec, True) or self._new_differences():
                return changes
        return []

    def _outcome(self, name: str, spec: Obj, twice: bool = False) -> list[str]:
        """Why the spec went no further, if it did not."""
        try:
            faults = self._trials.attempt(name, spec, twice)
        except ApiError as error:
            if error.status not in INVALID:
                raise
            return [_INVALID]
        if not (faults or self._trials.is_refused()):
            return []
        if spec is not self._base:
            self._trials.restore(self._base)
        return ["the operator refuses it"]

    def _new_differences(self) -> list[str]:
        found = _differences(self._before, self._listing())
        new = [
            text for text in found if text not in self._told and _place(text) not in self._restless
        ]
        self._told.update(new)
        return new

    def _listing(self) -> Obj:
        context = self._context
        found = self._release.inventory.objects().items()
        made = {name: projected(obj) for name, obj in found if not context.vendor.is_config(obj)}
        for name, obj in found:
            if name in made:
                made[name]["metadata"]["annotations"] = obj["metadata"].get("annotations", {})
        nodes = {f"Node {name}": labels_of(node) for name, node in context.world.nodes().items()}
        own = context.run(context.api.find(NAMESPACE, context.target.file.namespace))
        nodes["the operator's Namespace"] = labels_of(own) if own else {}
        secret = ((name, obj) for name, obj in found if obj["kind"] == SECRET.name)
        contents = {f"{n} holds": digest(json.dumps(o.get("data")), self._salt) for n, o in secret}
        return dict(_without_counters(without_digests(made | nodes))) | contents

    def _words(self, group: list[_Field]) -> Obj:
        return {self._name(each): each.word if each.is_traced else None for each in group}

    def _name(self, field: _Field) -> str:
        return f"{'.'.join(field.path)} of the {self._kind.name}"


def _off_around(path: FieldPath, schema: Obj, spec: Obj) -> tuple[FieldPath, ...]:
    """What is inside a block is read only while that block is on."""
    around = [(*path[:depth], key) for depth in range(1, len(path)) for key in _SWITCHES]
    known = dict(fields_of(schema))
    return tuple(each for each in around if each in known and each != path and not dig(spec, *each))


def _holding(word: str, schema: Obj) -> Any:
    match schema.get("type"):
        case "string" if not schema.keys() & {"enum", "pattern", "format"}:
            return f"v{word}"
        case "integer" if schema.get("maximum", int(word)) >= int(word):
            return int(word)
        case "array":
            return [_holding(word, schema["items"])]
        case "object" if fields := schema.get("properties"):
            own = schema.get("required") or [k for k in fields if k in ("name", "key")]
            return {key: _holding(word, fields[key]) for key in own or [*fields][:1]}
        case "object":
            return {f"k{word}": _holding(word, schema.get("additionalProperties") or {})}
    return sample_of(schema)


def _differences(before: Obj, now: Obj) -> list[str]:
    added = (f"{name}: it is new, {now[name]}" for name in sorted(now.keys() - before.keys()))
    return [*departures(before, now), *added]


def _place(difference: str) -> str:
    return difference.partition(" is ")[0]


def _without_counters(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: _without_counters(each) for k, each in value.items() if k not in _COUNTERS}
    return value

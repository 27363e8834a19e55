"""Giving a live operator a value for each field of a CRD that the vendor's tables leave out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import effects
from gpu_conformance.checks.claims.fresh_install import departures, remains
from gpu_conformance.checks.projection import projected, without_digests
from gpu_conformance.fleet.setting_tables import Area
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.objects import Obj, dig, labels_of, merged
from gpu_conformance.kube.schemas import FieldPath, fields_of, leaves, nested, sample_of
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.sweeps.settings import SettingsSweep
from gpu_conformance.scenario.sweeps.trials import INVALID, TRACER

_SWEEP = "every field given"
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

    def play(self) -> Claim:
        """A field that shows in none of the operator's modes is inert."""
        first, *_ = self._sweeps
        first.install({})
        installed, waiting = self._trials.spec(), self._untraced(first.schema)
        for sweep in self._sweeps:
            for base, tops in sweep.plain_specs(installed):
                by_base: dict[tuple[FieldPath, ...], list[_Field]] = defaultdict(list)
                for each in (each for each in waiting if not tops or each.path[0] in tops):
                    by_base[_off_around(each.path, first.schema, base)].append(each)
                for switches, fields in by_base.items():
                    self._play_on(merged(base, *(nested(p, True) for p in switches)), fields, base)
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
            if len(path) <= _DEEPEST and not (is_known or is_ignored):
                found.append(_Field(path, field, str(31000 + number)))
        return found

    def _play_on(self, base: Obj, fields: list[_Field], plain: Obj) -> None:
        """Those that can hold a word go together. Nothing is learnt on a base that is refused."""
        if self._trials.attempt("a base", base, twice=True) or self._trials.is_refused():
            self._trials.restore(plain)
            return
        before = self._listing()
        waiting = [[each for each in fields if each.is_traced]]
        waiting += [[each] for each in fields if not each.is_traced]
        for group in filter(None, waiting):
            trial = self._attempt(base, before, group)
            shown = effects.shown_in_cluster(trial)
            rest = [each for each in group if self._name(each) not in shown]
            if shown or not trial["changes"]:
                self._seen.append(trial | {"settings": self._words(group)})
            if trial["changes"] and rest:
                half = len(rest) // 2
                waiting += [rest] if shown else [rest[:half], rest[half:]]
            # What a field has brought may stay, and must not be taken for the next one's.
            if trial["changes"]:
                self._trials.restore(base)
                before = self._listing()

    def _attempt(self, base: Obj, before: Obj, group: list[_Field]) -> Obj:
        values = [each.value_for(base) for each in group]
        # The operator's default for a switch is not in the schema, so both values get a turn.
        is_unset = values == [True] and dig(base, *group[0].path) is None
        for given in (values, [False])[: 1 + is_unset]:
            spec = merged(base, *map(nested, (each.path for each in group), given))
            if changes := self._changes(spec, before, ", ".join(self._words(group))):
                break
        return {"settings": self._words(group), "changes": changes}

    def _changes(self, spec: Obj, before: Obj, name: str) -> list[str]:
        try:
            faults = self._trials.attempt(name, spec, twice=True)
        except ApiError as error:
            if error.status not in INVALID:
                raise
            return ["the API server refuses it"]
        if faults or self._trials.is_refused():
            return ["the operator refuses it"]
        now = self._listing()
        added = [f"{text}: {now[text.partition(': ')[0]]}" for text in remains(before, now)]
        return [*departures(before, now), *added]

    def _listing(self) -> Obj:
        context = self._context
        found = self._release.inventory.objects().items()
        made = {name: projected(obj) for name, obj in found if not context.vendor.is_config(obj)}
        for name, obj in found:
            if name in made:
                made[name]["metadata"]["annotations"] = obj["metadata"].get("annotations", {})
        nodes = {f"Node {name}": labels_of(node) for name, node in context.world.nodes().items()}
        return dict(_without_tracer(without_digests(made | nodes)))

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


def _without_tracer(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_tracer(each) for key, each in value.items() if key != TRACER}
    return value

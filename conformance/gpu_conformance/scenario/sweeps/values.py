"""Changing, emptying and removing every value that the chart's `values.yaml` has."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import effects, renderings
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, leaves, nested
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.sweeps.dry_run import DryRun
from gpu_conformance.target.optional_parts import optional_parts_of, values_named_in

_CHANGED, _TAKEN_AWAY = "every value changed", "every value emptied and removed"
_SWITCHES = ("enabled", "enable", "create")


class ValueSweeps:
    def __init__(self, context: ScenarioContext) -> None:
        self._context, target = context, context.target
        own = target.helm.defaults()
        self._defaults = merged(own, {k: v for k, v in target.values.items() if k in own})
        self._all_on = optional_parts_of(target, NAMESPACE, context.kubernetes).all_on

    def changed(self) -> Claim:
        """A value may count only beside others, so one that shows nowhere gets further bases."""
        target = self._context.target
        self._render, self._trials = DryRun(self._context, asks_server=False).render, list[Obj]()
        self._bases: dict[str, list[list[int]]] = {}
        paths = [path for path, _ in leaves(self._defaults) if not target.ignores(path)]
        # All of one length, so that none is a part of another.
        self._words = {path: str(730000 + number) for number, path in enumerate(paths)}
        for base in (self._all_on, {}):
            traced = [p for p in paths if not isinstance(dig(self._defaults, *p), bool)]
            shown = self._try(traced, base)
            paths = [path for path in paths if path not in shown]
        paths = [p for p in paths if not any(self._try([p], base) for base in self._bases_for(p))]
        self._leave_out_unreached(paths)
        return effects.every_value_has_an_effect(self._note(_CHANGED, self._trials))

    def taken_away(self) -> Claim:
        """Block by block, and by halves where one value hides what the others do."""
        render, cases = DryRun(self._context).render, {}
        base = render(self._all_on)
        given = [(p, v) for p, v in leaves(self._defaults) if not isinstance(v, bool | None)]
        forms = {
            "removed": [(path, None) for path, _ in given],
            "emptied": [(path, type(value)()) for path, value in given if value],
        }
        rejected_anyway = renderings.rejections(self._context.state(), base)
        for form, changes in forms.items():
            waiting = [[*block] for _, block in groupby(changes, lambda each: each[0][0])]
            for group in waiting:
                case = render(self._all_on, *(nested(path, value) for path, value in group))
                is_rejected = renderings.rejections(self._context.state(), case) != rejected_anyway
                if len(group) > 1 and (is_rejected or not case["objects"]):
                    waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
                else:
                    first, last = (".".join(group[index][0]) for index in (0, -1))
                    name = first if first == last else f"{first} to {last}"
                    cases[f"{name} {form}"] = case | {"base": base, "setting": name}
        sweep = self._note(_TAKEN_AWAY, cases)
        return renderings.renderings_are_accepted(sweep, may_be_rejected=True)

    def _leave_out_unreached(self, inert: list[FieldPath]) -> None:
        """What a template names is behind a condition that no base meets. So is a whole block."""
        live = {path[0] for path in self._words if path not in inert}
        named = values_named_in(self._context.target.helm.chart)
        unreached = {
            ".".join(p) for p in inert if p in named or p[0] in {n[0] for n in named} - live
        }
        for trial in self._trials:
            trial["unreached"] = sorted(unreached & trial["settings"].keys())

    def _bases_for(self, path: FieldPath) -> Iterator[Obj]:
        """With the blocks around it on, and at last with each other switch near it flipped."""
        around = (path[:depth] for depth in range(1, len(path)))
        switches = [(*block, key) for block in around for key in _SWITCHES]
        off = [each for each in switches if each != path and dig(self._defaults, *each) is False]
        awake = merged({}, *(nested(each, True) for each in off))
        yield from (merged(self._all_on, awake), awake)
        near = {key: value for key, value in self._defaults.items() if key == path[0]}
        for other, value in leaves(near) if len(path) > 1 else ():
            if isinstance(value, bool) and other != path and other not in switches:
                yield merged(awake, nested(other, not value))

    def _try(self, paths: list[FieldPath], base: Obj) -> set[FieldPath]:
        """Returns those that show."""
        if (key := repr(base)) not in self._bases:
            self._bases[key] = [self._render(base)["objects"] for _ in range(2)]
        if not (paths and self._bases[key][0]):
            return set()
        now = merged(self._defaults, base)
        changes = (nested(path, _other(dig(now, *path), self._words[path])) for path in paths)
        objects = self._render(base, *changes)["objects"]
        if len(paths) > 1 and not objects:
            half = len(paths) // 2
            return self._try(paths[:half], base) | self._try(paths[half:], base)
        settings = {".".join(path): self._words[path] for path in paths}
        self._trials.append({"settings": settings, "objects": objects, "bases": self._bases[key]})
        shown = effects.shown_in_rendering(self._context.state(), self._trials[-1])
        return {path for path in paths if ".".join(path) in shown}

    def _note(self, sweep: str, seen: object) -> str:
        self._context.observe(f"helm template: {sweep}")
        self._context.recorder.note(sweep, seen)
        return sweep


def _other(now: Any, word: str) -> Any:
    """A value of the same shape that holds the word."""
    match now:
        case bool():
            return not now
        case int() | float():
            return int(word)
        case [dict() as first, *_]:
            return [*now, first | {"name": f"v{word}"}]
        case list():
            return [*now, f"v{word}"]
        case dict():
            return {f"k{word}": f"v{word}"}
    return f"v{word}"

"""Leaving out, emptying and switching each block of a resource's schema, on one live operator."""

import json
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from gpu_conformance.history import notes
from gpu_conformance.kube.api import INVALID, ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, blocks_of, leaves, nested, without
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.sweeps.settings import SettingsSweep
from gpu_conformance.scenario.sweeps.trials import Silence

# Deeper blocks are Kubernetes' own types, which the operator only copies.
_DEEPEST = 3


@dataclass(frozen=True)
class Variant:
    name: str
    path: FieldPath
    spec: Obj


class BlockSweep:
    def __init__(self, context: ScenarioContext, settings: SettingsSweep) -> None:
        self._context = context
        self._settings = settings
        self._trials = settings.trials
        self._cases: dict[str, list[str]] = {}

    def play(self, part: int, parts: int) -> None:
        self._settings.install({})
        for base, tops in self._settings.plain_specs(self._trials.spec()):
            if own := [*batches(variants(self._settings.schema, base, tops))][part::parts]:
                self._trials.restore(base)
                self._play_batches(base, deque(own))
        if not self._cases and part:
            raise Unavailable("needs more blocks than the earlier parts of this sweep take")
        seen: Obj = {name: {"crashes": [], "waits": []} for name in self._cases}
        for name, texts in self._cases.items():
            for text in texts:
                seen[name]["waits" if isinstance(text, Silence) else "crashes"].append(str(text))
        self._context.recorder.note(notes.SPEC_TRIALS, seen)

    def _play_batches(self, base: Obj, waiting: deque[list[Variant]]) -> None:
        trials, previous = self._trials, "the plain spec"
        # By fault, the batch that first showed it, in case no one variant shows it again.
        first_seen: dict[str, str] = {}
        while waiting:
            batch = waiting.popleft()
            name, spec = ", ".join(each.name for each in batch), _combined(base, batch)
            try:
                faults = trials.attempt(name, spec, twice=_switches_on(base, spec))
                is_accepted = True
            except ApiError as error:
                if error.status not in INVALID:
                    raise
                faults, is_accepted = [], False
            if has_stopped := bool(faults or trials.is_refused()):
                late = trials.restore(base)
                faults = faults or late
            first_seen = dict.fromkeys(faults, name) | first_seen
            if len(batch) > 1 and (has_stopped or not is_accepted):
                waiting.extendleft([batch[len(batch) // 2 :], batch[: len(batch) // 2]])
            elif is_accepted:
                self._cases |= {each.name: self._cases.get(each.name, []) for each in batch}
                if faults:
                    # Another controller may crash on one variant while the next is on its way.
                    is_silent = all(isinstance(each, Silence) for each in faults)
                    is_own = is_silent or trials.attempt(name, spec, twice=True, linger=True)
                    self._cases.setdefault(name if is_own else previous, []).extend(faults)
                    trials.restore(base)
                previous = name
        self._context.await_reaction_time()
        first_seen = dict.fromkeys(trials.new_crashes(), previous) | first_seen
        told = {fault for faults in self._cases.values() for fault in faults}
        for fault in first_seen.keys() - told:
            self._cases.setdefault(first_seen[fault], []).append(fault)


def _switches_on(base: Obj, spec: Obj) -> bool:
    """Whether the spec enables more, so that DaemonSets may appear after the first answer."""
    on = (path for path, value in leaves(spec) if path[-1].startswith("enable") and value)
    return not all(dig(base, *path) for path in on)


def batches(found: Iterable[Variant]) -> Iterator[list[Variant]]:
    """Inner blocks of different operands are tried together, as a pass may take seconds.

    A whole operand's block is tried alone: without its image it is refused, which hides the rest.
    """
    inner: dict[str, list[Variant]] = defaultdict(list)
    for each in found:
        if len(each.path) == 1:
            yield [each]
        else:
            inner[each.path[0]].append(each)
    for batch in zip_longest(*inner.values()):
        yield list(filter(None, batch))


def _combined(base: Obj, batch: list[Variant]) -> Obj:
    tops = {each.path[0]: each.spec.get(each.path[0]) for each in batch}
    return {key: value for key, value in (base | tops).items() if value is not None}


def variants(schema: Obj, base: Obj, tops: list[str]) -> Iterator[Variant]:
    """Each differs from the base and from the others."""
    seen = {json.dumps(base, sort_keys=True)}
    blocks = dict(blocks_of(schema))
    switches = {path: _switches(block) for path, block in blocks.items()}
    maps = [
        (key,) for key, value in base.items() if isinstance(value, dict) and (key,) not in blocks
    ]
    for path in (*blocks, *maps):
        if len(path) > _DEEPEST or (tops and path[0] not in tops):
            continue
        # What is inside a block is read only while that block is on.
        above = (path[:length] for length in range(1, len(path)))
        awake = merged(base, *(nested((*p, key), True) for p in above for key in switches[p]))
        lacking = without(awake, [".".join(path)])
        forms = {"left out": lacking, "empty": merged(lacking, nested(path, {}))}
        if own := switches.get(path):
            is_on = bool(dig(base, *path, own[0]))
            on, flipped = (nested(path, dict.fromkeys(own, each)) for each in (True, not is_on))
            forms["on, and otherwise empty"] = merged(lacking, on)
            forms["off" if is_on else "on"] = merged(awake, flipped)
        for form, spec in forms.items():
            if (text := json.dumps(spec, sort_keys=True)) not in seen:
                seen.add(text)
                yield Variant(f"{'.'.join(path)} {form}", path, spec)


def _switches(block: Obj) -> list[str]:
    fields = block["properties"]
    named = [k for k, v in fields.items() if k.startswith("enable") and v.get("type") == "boolean"]
    return ["enabled"] if "enabled" in fields else named

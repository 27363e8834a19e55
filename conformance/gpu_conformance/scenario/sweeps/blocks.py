"""Leaving out, emptying and switching each block of a resource's schema, on one live operator.

Each variant carries an annotation of its own. The operator has answered when that is on all the
resource's DaemonSets, or when its status refuses the spec.
"""

import copy
import itertools
import json
from collections.abc import Iterator
from typing import Any, cast

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_deleting,
    merged,
    uid_of,
)
from gpu_conformance.kube.schemas import FieldPath, blocks_of, nested
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.scenario.sweeps.settings import SettingsSweep
from gpu_conformance.scenario.timeouts import Within

_TRACER = "gpu-conformance/variant"
_JSON_PATCH = "application/json-patch+json"
_INVALID = (400, 422)
# Deeper ones are Kubernetes' own types.
_DEEPEST = 3
_ABSENT = object()


class BlockSweep:
    def __init__(self, scene: Scene, settings: SettingsSweep) -> None:
        self._scene = scene
        self._settings = settings
        self._tables = tables(scene.dialect)
        self._tracer = self._tables.tracer_path(settings.kind)
        self._numbers = itertools.count()
        self._cases: dict[str, list[str]] = {}

    def play(self) -> str:
        self._settings.install()
        installed = self._settings.resource()["spec"]
        # Every second marking is the fuller one of its mode.
        for marking in self._settings.markings[1::2]:
            self._play_variants(merged(installed, marking.fields), marking.blocks)
        return note_cases(self._scene.recorder, "absent blocks", self._cases)

    def _play_variants(self, base: Obj, blocks: list[str]) -> None:
        self._restore(base)
        previous = "the full spec"
        for name, spec in variants(self._settings.schema, base, blocks):
            if (faults := self._try(name, spec)) is None:
                continue
            if faults:
                # A pass that has answered one variant may crash only while the next is on its way.
                self._restore(base)
                if not self._try(name, spec, linger=True):
                    self._cases.setdefault(previous, []).extend(faults)
                    faults = []
            self._cases.setdefault(name, []).extend(faults)
            if faults or self._tables.refuses(self._settings.resource()):
                self._restore(base)
            previous = name
        self._cases.setdefault(previous, []).extend(self._crashes_in_reaction_time())

    def _restore(self, base: Obj) -> None:
        """The second answer shows that no pass is still at work on an earlier spec."""
        for _ in range(2):
            tracer = self._write("the full spec", base)
            if obstacle := self._await_answer(tracer, "startup", may_refuse=False):
                raise Blocked(f"the operator does not take up the full spec: {obstacle}")
        self._scene.conduct.read_log()

    def _try(self, name: str, spec: Obj, linger: bool = False) -> list[str] | None:
        """What went wrong; None if the schema does not accept the variant."""
        crashes = self._scene.conduct.crashes
        known = len(crashes)
        try:
            tracer = self._write(name, spec)
        except ApiError as error:
            if error.status not in _INVALID:
                raise
            return None
        silence = self._await_answer(tracer, "step", may_refuse=True) if tracer else None
        if len(crashes) == known and (linger or not tracer):
            self._crashes_in_reaction_time()
        return list(dict.fromkeys(crashes[known:])) or ([silence] if silence else [])

    def _crashes_in_reaction_time(self) -> list[str]:
        conduct = self._scene.conduct
        known = len(conduct.crashes)
        self._scene.dwell()
        conduct.read_log()
        return list(dict.fromkeys(conduct.crashes[known:]))

    def _write(self, name: str, spec: Obj) -> str | None:
        """Returns its tracer. A variant that lacks the tracer's own block must go without."""
        scene, kind = self._scene, self._settings.kind
        can_trace = dig(spec, *self._tracer[:-1])
        tracer = str(next(self._numbers)) if can_trace else None
        if tracer:
            spec = merged(spec, nested(self._tracer, {_TRACER: tracer}))
        scene.act(f"give the {kind.name} {name}")
        patch = cast(Obj, [{"op": "replace", "path": "/spec", "value": spec}])
        scene.write(kind, scene.api.patch(kind, self._settings.resource(), patch, "", _JSON_PATCH))
        return tracer

    def _await_answer(self, tracer: str | None, within: Within, may_refuse: bool) -> str | None:
        conduct = self._scene.conduct
        known = len(conduct.crashes)

        def obstacle(state: State) -> str | None:
            conduct.read_log()
            resource = state.world.all(self._settings.kind)[0]
            refuses = self._tables.refuses(resource)
            if may_refuse and (refuses or len(conduct.crashes) > known):
                return None
            traced = [
                annotations_of(each["spec"]["template"]).get(_TRACER) == tracer
                for each in operands.managed(state)
                if controller_of(each)["uid"] == uid_of(resource) and not is_deleting(each)
            ]
            if traced and all(traced) and not refuses:
                return None
            return "its status refuses it" if refuses else "it is neither carried out nor refused"

        return self._scene.await_operator(obstacle, within)


def variants(schema: Obj, base: Obj, tops: list[str]) -> Iterator[tuple[str, Obj]]:
    """Each differs from the base and from the others."""
    seen = {json.dumps(base, sort_keys=True)}
    switches = {path for path, block in blocks_of(schema) if "enabled" in block["properties"]}
    for path, _ in blocks_of(schema):
        if len(path) > _DEEPEST or (tops and path[0] not in tops):
            continue
        forms: dict[str, Any] = {"left out": _ABSENT, "empty": {}}
        if path in switches:
            present = dig(base, *path, default={})
            forms["on, and otherwise empty"] = {"enabled": True}
            forms["off" if present.get("enabled") else "on"] = present | {
                "enabled": not present.get("enabled")
            }
        # What is inside a block is read only while that block is on.
        above = (path[:length] for length in range(1, len(path)))
        awake = merged(base, *(nested(p, {"enabled": True}) for p in above if p in switches))
        for form, value in forms.items():
            spec = _with(awake, path, value)
            if (text := json.dumps(spec, sort_keys=True)) not in seen:
                seen.add(text)
                yield f"{'.'.join(path)} {form}", spec


def _with(base: Obj, path: FieldPath, value: Any) -> Obj:
    spec = block = copy.deepcopy(base)
    if value is _ABSENT and dig(base, *path) is None:
        return spec
    for key in path[:-1]:
        block = block.setdefault(key, {})
    if value is _ABSENT:
        del block[path[-1]]
    else:
        block[path[-1]] = value
    return spec

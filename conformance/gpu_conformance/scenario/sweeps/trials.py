"""Giving a live resource one spec after another, and seeing what the operator makes of each.

Each spec carries an annotation of its own. The operator has answered when that is on all the
resource's DaemonSets, or when its status refuses the spec.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import cast

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import State
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_deleting,
    merged,
    uid_of,
)
from gpu_conformance.kube.schemas import nested
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.scenario.timeouts import Within

_TRACER = "gpu-conformance/variant"
_JSON_PATCH = "application/json-patch+json"
_REFUSED = "its status refuses it"


class Trials:
    def __init__(self, scene: Scene, kind: Kind) -> None:
        self._scene = scene
        self._kind = kind
        self._tables = tables(scene.dialect)
        self._tracer = self._tables.tracer_path(kind)
        self._numbers = itertools.count()
        self._crashes_told = 0

    def resource(self) -> Obj:
        if not (found := self._scene.recorder.world().all(self._kind)):
            raise Blocked(f"there is no {self._kind.name}")
        return found[0]

    def is_refused(self) -> bool:
        return self._tables.refuses(self.resource())

    def new_crashes(self) -> list[str]:
        """Those since the last call."""
        conduct = self._scene.conduct
        conduct.read_log()
        told, self._crashes_told = self._crashes_told, len(conduct.crashes)
        return list(dict.fromkeys(conduct.crashes[told:]))

    def write(self, name: str, spec: Obj) -> None:
        scene, kind = self._scene, self._kind
        scene.act(f"give the {kind.name} {name}")
        patch = cast(Obj, [{"op": "replace", "path": "/spec", "value": spec}])
        scene.write(kind, scene.api.patch(kind, self.resource(), patch, "", _JSON_PATCH))

    def restore(self, spec: Obj) -> list[str]:
        """Returns the crashes that came meanwhile, which are the earlier spec's."""
        if obstacle := self._ask("a spec that worked", spec, "startup", may_fail=False):
            raise Blocked(f"the operator does not take up even a plain spec: {obstacle}")
        return self.new_crashes()

    def attempt(self, name: str, spec: Obj, twice: bool = False, linger: bool = False) -> list[str]:
        """Crashes, or else silence. A spec that lacks the tracer's own block must go without.

        A second answer shows that the first pass has ended.
        """
        silence = None
        if can_trace := bool(dig(spec, *self._tracer[:-1])):
            for _ in range(1 + twice):
                silence = silence or self._ask(name, spec, "step", may_fail=True)
        else:
            self.write(name, spec)
        if not (crashes := self.new_crashes()) and (linger or not can_trace):
            self._scene.dwell()
            crashes = self.new_crashes()
        return crashes or ([silence] if silence else [])

    def isolate(
        self, parts: Sequence[str], spec_with: Callable[[list[str]], Obj]
    ) -> dict[str, str]:
        """Which of the parts stop the operator, and how. It finds them by halves."""
        sound: list[str] = []
        culprits: dict[str, str] = {}

        def sift(group: Sequence[str]) -> None:
            spec, name = spec_with([*sound, *group]), f"{len(group)} more settings"
            faults = self.attempt(name, spec)
            if not faults and not self.is_refused():
                sound.extend(group)
                return
            self.restore(spec_with(sound))
            if len(group) == 1:
                culprits[group[0]] = faults[0] if faults else _REFUSED
            else:
                sift(group[: len(group) // 2])
                sift(group[len(group) // 2 :])

        self.restore(spec_with([]))
        sift(parts)
        return culprits

    def _ask(self, name: str, spec: Obj, within: Within, may_fail: bool) -> str | None:
        conduct, tracer = self._scene.conduct, str(next(self._numbers))
        self.write(name, merged(spec, nested(self._tracer, {_TRACER: tracer})))

        def obstacle(state: State) -> str | None:
            conduct.read_log()
            resource = state.world.all(self._kind)[0]
            refuses = self._tables.refuses(resource)
            if may_fail and (refuses or len(conduct.crashes) > self._crashes_told):
                return None
            traced = [
                annotations_of(each["spec"]["template"]).get(_TRACER) == tracer
                for each in operands.managed(state)
                if controller_of(each)["uid"] == uid_of(resource) and not is_deleting(each)
            ]
            if traced and all(traced) and not refuses:
                return None
            return _REFUSED if refuses else "it is neither carried out nor refused"

        return self._scene.await_operator(obstacle, within)

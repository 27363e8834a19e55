"""Giving all settings of an area their marks: at install, again later, and then none."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from gpu_conformance.checks import claims
from gpu_conformance.dialects.tables import Area, Marking, tables
from gpu_conformance.kube.objects import Obj, merged
from gpu_conformance.kube.schemas import leaves, nested, without
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Scene
from gpu_conformance.scenario.sweeps.trials import Trials


class SettingsSweep:
    """Iterating installs, and then changes everything; each time it yields the marks."""

    def __init__(self, scene: Scene, release: Release, area: Area) -> None:
        dialect, target = scene.dialect, scene.target
        self._kind = dialect.driver_kind if area == "pools" else dialect.policy_kind
        self.schema = target.spec_schema(self._kind)
        self._markings = tables(dialect).markings(area, self.schema, target.helm.defaults())
        self.trials = Trials(scene, self._kind)
        self._scene = scene
        self._release = release
        # Settings that stop the operator, and how. Left in, one would hide all the others.
        self._culprits: dict[str, str] = {}

    def __iter__(self) -> Iterator[list[Obj]]:
        self._release.supply(*(name for each in self._markings for name in each.inputs))
        for marking in self._markings:
            give = self._install if marking is self._markings[0] else self._change
            give(without(marking.fields, self._culprits))
            self._take_out_culprits(marking)
            yield self._marks(marking)

    def plain_specs(self) -> Iterator[tuple[Obj, list[str]]]:
        """Installs. For each mode: a spec with all operands on, and the blocks that count."""
        self._install({})
        installed = self.trials.resource()["spec"]
        for marking in self._markings[1::2]:
            plain = without(marking.fields, marking.optional)
            yield (
                merged(installed, *(nested(p, v) for p, v in leaves(plain) if v != {})),
                marking.blocks,
            )

    def remove(self) -> list[Obj]:
        """Returns the marks that should now be gone. The images stay, as they are required."""
        optional = [path for marking in self._markings for path in marking.optional]
        self.trials.write("no optional setting", without(self.trials.resource()["spec"], optional))
        return [asdict(mark) for marking in self._markings for mark in marking.marks]

    def _install(self, fields: Obj) -> None:
        scene, release = self._scene, self._release
        in_pools = self._kind == scene.dialect.driver_kind
        release.install({} if in_pools else fields, driver_pools=in_pools, auto_upgrade=False)
        scene.given([claims.gpu_nodes_are_noticed()], "startup")
        if in_pools:
            Driver(scene, "pools", {}, release.settings, fields)

    def _change(self, fields: Obj) -> None:
        scene, kind = self._scene, self._kind
        scene.act("change every setting")
        scene.write(kind, scene.api.patch(kind, self.trials.resource(), {"spec": fields}))

    def _take_out_culprits(self, marking: Marking) -> None:
        self._scene.dwell()
        if not (self.trials.new_crashes() or self.trials.is_refused()):
            return
        full = self.trials.resource()["spec"]
        parts = [path for path in marking.optional if path not in self._culprits]
        self._culprits |= self.trials.isolate(
            parts, lambda kept: without(full, [path for path in parts if path not in kept])
        )
        self.trials.write("every setting that it can bear", without(full, self._culprits))

    def _marks(self, marking: Marking) -> list[Obj]:
        return [
            asdict(replace(mark, stops=self._culprits.get(mark.setting, "")))
            for mark in marking.marks
        ]

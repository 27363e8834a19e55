"""Giving all settings of an area their marks: at install, again later, and then none."""

from collections.abc import Iterator
from dataclasses import asdict

from gpu_conformance.checks import claims
from gpu_conformance.dialects.tables import Area, Marking, tables
from gpu_conformance.kube.objects import Obj
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Blocked, Scene


class SettingsSweep:
    """Iterating installs, and then changes everything; each time it yields the marks."""

    def __init__(self, scene: Scene, release: Release, area: Area) -> None:
        dialect, target = scene.dialect, scene.target
        self.kind = dialect.driver_kind if area == "pools" else dialect.policy_kind
        self.schema = target.spec_schema(self.kind)
        self.markings = tables(dialect).markings(area, self.schema, target.helm.defaults())
        self._scene = scene
        self._release = release

    def __iter__(self) -> Iterator[list[Obj]]:
        first, *later = self.markings
        self.install()
        yield _as_data(first)
        for marking in later:
            self.change("change every setting", marking.fields)
            yield _as_data(marking)

    def install(self) -> None:
        scene, release, fields = self._scene, self._release, self.markings[0].fields
        release.supply(*(name for each in self.markings for name in each.inputs))
        in_pools = self.kind == scene.dialect.driver_kind
        release.install({} if in_pools else fields, driver_pools=in_pools, auto_upgrade=False)
        scene.given([claims.gpu_nodes_are_noticed()], "startup")
        if in_pools:
            Driver(scene, "pools", {}, release.settings, fields)

    def remove(self) -> list[Obj]:
        """Returns the marks that should now be gone. The images stay, as they are required."""
        self.change("remove every optional setting", self.markings[-1].removal)
        return [mark for marking in self.markings for mark in _as_data(marking)]

    def resource(self) -> Obj:
        if not (found := self._scene.recorder.world().all(self.kind)):
            raise Blocked(f"there is no {self.kind.name}")
        return found[0]

    def change(self, text: str, fields: Obj) -> None:
        scene = self._scene
        scene.act(text)
        scene.write(self.kind, scene.api.patch(self.kind, self.resource(), {"spec": fields}))


def _as_data(marking: Marking) -> list[Obj]:
    return list(map(asdict, marking.marks))

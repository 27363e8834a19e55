"""The `sweep` fixture. Most sweeps return the name of a note, for `no_case_failed`."""

from functools import cached_property

from gpu_conformance.dialects.tables import Area
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Scene
from gpu_conformance.scenario.sweeps import outages, rights
from gpu_conformance.scenario.sweeps.blocks import BlockSweep
from gpu_conformance.scenario.sweeps.chart import ChartSweeps
from gpu_conformance.scenario.sweeps.settings import SettingsSweep


class Sweeps:
    def __init__(self, scene: Scene, release: Release) -> None:
        self._scene = scene
        self._release = release

    @cached_property
    def chart(self) -> ChartSweeps:
        return ChartSweeps(self._scene)

    def settings(self, area: Area) -> SettingsSweep:
        return SettingsSweep(self._scene, self._release, area)

    def absent_blocks(self, area: Area) -> str:
        return BlockSweep(self._scene, self.settings(area)).play()

    def outages(self, driver: str | None = None) -> None:
        outages.play(self._scene, driver)

    def rights(self) -> str:
        return rights.review(self._scene, self._release)

"""Gives each setting of an area a value that can be traced: at install, later, and then none."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from gpu_conformance.checks import claims
from gpu_conformance.fleet.model import Role
from gpu_conformance.fleet.setting_tables import Area, TracedSettings
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, leaves, nested, without
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.sweeps.trials import Trials


class SettingsSweep:
    """Iterating installs, and then changes everything; each time it yields the settings."""

    def __init__(self, release: Release, area: Area) -> None:
        self._context = context = release.context
        self._release, self._operator = release, Operator(release)
        self._role: Role = "driver" if area == "pools" else "main"
        self.kind = context.vendor.kind(self._role)
        self.schema = context.target.spec_schema(self.kind)
        defaults = context.target.helm.defaults()
        self._rounds = context.vendor.tables.traced_settings(area, self.schema, defaults)
        self.trials = Trials(context, self._operator, self._role)
        # Settings that stop the operator, and how. Left in, one would hide all the others.
        self._culprits: dict[str, str] = {}

    def __iter__(self) -> Iterator[list[Obj]]:
        self._release.supply(self.inputs)
        for traced in self._rounds:
            fields = without(traced.fields, self._culprits)
            if traced is self._rounds[0]:
                self.install(fields)
            else:
                self.trials.write("a new value for every setting", fields, merge=True)
            self._take_out_culprits(traced)
            yield self._marks(traced)

    @property
    def traced_paths(self) -> set[FieldPath]:
        """Those of all that it sets."""
        optional = {tuple(path.split(".")) for each in self._rounds for path in each.optional}
        return optional | {path for each in self._rounds for path, _ in leaves(each.fields)}

    @property
    def inputs(self) -> list[str]:
        return [name for each in self._rounds for name in each.inputs]

    def beside(self, path: FieldPath) -> Obj:
        """What it sets in the same inner block, such as the name of a ConfigMap to choose from."""
        block = dig(self._rounds[-1].fields, *path[:-1]) if self._rounds and path[1:] else None
        return nested(path[:-1], block) if block and "image" not in block else {}

    def plain_specs(self, installed: Obj) -> Iterator[tuple[Obj, list[str]]]:
        """For each mode: that spec with all operands on, and the blocks that count."""
        for traced in self._rounds[1::2]:
            plain = without(traced.fields, traced.optional)
            yield (
                merged(installed, *(nested(p, v) for p, v in leaves(plain) if v != {})),
                traced.blocks,
            )

    def remove(self) -> list[Obj]:
        """Returns the settings that should now be gone. The images stay, as they are required."""
        optional = [path for traced in self._rounds for path in traced.optional]
        self.trials.write("no optional setting", without(self.trials.spec(), optional))
        return [asdict(mark) for traced in self._rounds for mark in traced.marks]

    def install(self, fields: Obj) -> None:
        context, release = self._context, self._release
        in_pools = self._role == "driver"
        values = {} if in_pools else context.vendor.tables.as_values(fields)
        release.install(values, driver_pools=bool(in_pools), auto_upgrade=False)
        context.given([claims.gpu_nodes_are_noticed()], "startup")
        if in_pools:
            self._operator.create_driver({}, fields=fields)

    def _take_out_culprits(self, traced: TracedSettings) -> None:
        self._context.await_reaction_time()
        if not (self.trials.new_crashes() or self.trials.is_refused()):
            return
        full = self.trials.spec()
        parts = [path for path in traced.optional if path not in self._culprits]
        self._culprits |= self.trials.isolate(
            parts, lambda kept: without(full, [path for path in parts if path not in kept])
        )
        self.trials.write("every setting that it can bear", without(full, self._culprits))

    def _marks(self, traced: TracedSettings) -> list[Obj]:
        return [
            asdict(replace(mark, stops=self._culprits.get(mark.setting, "")))
            for mark in traced.marks
        ]

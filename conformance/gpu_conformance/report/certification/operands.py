"""Which operands a run judged, by the recorded policy, and which of them core needs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from gpu_conformance.checks.plan import Plan
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import PARTITION_MANAGER
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.entries import History
from gpu_conformance.history.files import read_history
from gpu_conformance.history.world import World
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.survey import DAMAGE

# This requirement's scenarios keep the user's choice of operands. Others change it.
_PLACEMENT = "SCHED-001"


@dataclass
class Operands:
    # All that the vendor's API has.
    known: list[str] = field(default_factory=list)
    enabled: set[str] = field(default_factory=set)
    # Enabled, and with a node to run on.
    placed: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, outcome: Outcome, release: Release) -> "Operands":
        played = [
            each
            for each in Plan.read(outcome.evidence).scenarios
            if each.selected and each.name in release.scenarios
        ]
        placing = [e for e in played if _PLACEMENT in release.scenarios[e.name].requirements]
        found = cls()
        for scenario in placing or played:
            with suppress(*DAMAGE):
                found._take_in(read_history(scenario.path(outcome.evidence)))
        return found

    def judged(self) -> list[str]:
        return [name for name in self.known if name in self.placed]

    def shortfalls(self, run: RunFacts) -> Iterator[str]:
        """A run that does not say what its chart enables is taken to need every operand."""
        defaults = run.chart_defaults
        # Only some GPUs can be partitioned, and core does not ask for those.
        had = self.placed | (self.enabled & {PARTITION_MANAGER})
        needed = defaults.operands if defaults else self.known
        which = "that the chart enables by default" if defaults else "of a default installation"
        if lacking := [name for name in needed if name not in had]:
            yield f"{', '.join(lacking)}: not judged, but core needs every operand {which}"
        for feature in defaults.features if defaults else ():
            if feature not in run.features:
                yield f"{feature}: on by default in the chart, so the target file must declare it"

    def _take_in(self, history: History) -> None:
        vendor, world = vendor_named(history.header.dialect), World()
        self.known = list(dict.fromkeys([*self.known, *vendor.operands]))
        ends = {each.end for each in history.expectations()}
        for entry in history.in_order():
            world.apply(entry)
            if entry.n in ends:
                fleet = Fleet(world, vendor)
                self.enabled.update(name for each in fleet.in_force() for name in each.operands)
                self.placed.update(each.component for each in fleet.wanted if each.nodes)

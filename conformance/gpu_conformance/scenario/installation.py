"""The `installation` fixture: the operator that a cluster has, which is only looked at.

A backend that owns its cluster has none, so there the fixture first installs one.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from gpu_conformance.checks import claims, operands
from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.checks.claim import (
    SPAN_CHECKERS,
    STATE_CHECKERS,
    Claim,
    NotArisen,
    Span,
    State,
)
from gpu_conformance.checks.unrest import Inapplicable, Unrest
from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.existing.backend import Existing
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import is_ready
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario import probing, watching
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.facts import note_facts, note_gpus
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Scene


class Installation:
    def __init__(
        self,
        scene: Scene,
        machines: Sequence[MachineState],
        requirements: Mapping[str, Requirement],
    ) -> None:
        # How long a status should take to follow a change, and how long it may.
        self.status_times = scene.timeouts.deadlines["status"], scene.timeouts.deadlines["step"]
        self._scene = scene
        self._machines = machines
        self._requirements = requirements

    def look(self) -> float:
        """Returns the time by the server's clock."""
        scene, backend = self._scene, self._scene.backend
        if not isinstance(backend, Existing):
            workstation = backend.workstation if isinstance(backend, Embedded) else None
            Cluster(scene, [workstation] if workstation else self._machines)
        if not isinstance(backend, Existing) or backend.survey.installs:
            Operator(scene, Release(scene)).install()
            scene.await_operator(self._unsettled, "startup")
        scene.act("look at the cluster")
        now = scene.run(scene.api.server_time())
        note_gpus(scene)
        if aside := Unrest.of(scene.state(), now).aside:
            note_facts(scene, {"set aside": "; ".join(f"{n}: {why}" for n, why in aside.items())})
        return now

    def probe(self, now: float) -> probing.Probed:
        return probing.probe(self._scene, now)

    def record(self, seconds: float | None, until_settled: bool) -> float:
        """Returns when told to stop, with the time by the server's clock."""
        scene = self._scene
        note_gpus(scene)
        scene.act("start watching")
        history = scene.recorder.history()
        self._start = history.of_type("action")[-1].n
        watching.record(scene, seconds, until_settled)
        scene.act("stop watching")
        return scene.run(scene.api.server_time())

    def check(self, requirement: str, *made: Claim) -> None:
        """Expects the claims, or skips the requirement if they apply to nothing on this cluster."""
        scene, feature = self._scene, self._requirements[requirement].feature
        if feature and feature not in scene.target.offers() | scene.backend.capabilities:
            self.skip(requirement, f"needs {feature}, which this target lacks")
            return
        for claim in made:
            if lack := self._lack(claim):
                self.skip(requirement, lack)
            elif claim.checker in SPAN_CHECKERS:
                scene.expect(requirement, "throughout", claim)
            else:
                scene.expect(requirement, "eventually", claim)

    def has_seen(self, claim: Claim) -> bool:
        """Whether there is anything that the claim applies to."""
        return self._lack(claim) is None

    def await_drivers(self, version: str) -> None:
        """For as long as the upgrade advances: each node gets a deadline of its own."""

        def waiting(state: State) -> int:
            pods = operands.pods_of(state, DRIVER)
            return sum(
                not any(is_ready(p) and state.dialect.runs_driver(p, version) for p in pods[node])
                for node in operands.driver_nodes(state)
            )

        def stall(most: int, state: State) -> str | None:
            return "no further node is done" if waiting(state) > most else None

        for most in reversed(range(waiting(self._scene.state()))):
            if self._scene.await_operator(partial(stall, most), "startup"):
                return

    def skip(self, requirement: str, reason: str) -> None:
        self._scene.skip(requirement, reason)

    def _lack(self, claim: Claim) -> str | None:
        try:
            if claim.checker in SPAN_CHECKERS:
                list(SPAN_CHECKERS[claim.checker](self._span(), **claim.arguments))
            else:
                list(STATE_CHECKERS[claim.checker](self._scene.state(), **claim.arguments))
        except NotArisen as reason:
            return str(reason) if isinstance(reason, Inapplicable) else None
        return None

    def _span(self) -> Span:
        entries, before = self._scene.recorder.history().entries, World()
        for entry in entries[: self._start]:
            before.apply(entry)
        return Span(before, entries[self._start :], self._scene.dialect)

    def _unsettled(self, state: State) -> str | None:
        """The status plays no part, because it is what will be judged."""
        running = STATE_CHECKERS[claims.counts_are_right().checker]
        try:
            return next((problem.text for problem in running(state)), None)
        except NotArisen as reason:
            return str(reason)

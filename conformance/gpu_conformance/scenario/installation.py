"""The `installation` fixture: the operator that a cluster has, which is only looked at.

A backend that owns its cluster has none, so there the fixture first installs one.
"""

from collections.abc import Mapping
from functools import partial

from gpu_conformance.checks import claims
from gpu_conformance.checks.as_found import claims_as_found
from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.checks.claim import Claim, NoSubject, NotArisen, Span, State
from gpu_conformance.checks.claims.upgrade import not_upgraded
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.cluster.topology import Nodes
from gpu_conformance.history.entries import Mode
from gpu_conformance.history.world import World
from gpu_conformance.scenario import probing, watching
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.facts import note_facts, note_gpus
from gpu_conformance.scenario.given_nodes import cluster_for
from gpu_conformance.scenario.release import Release


class Installation:
    def __init__(
        self,
        context: ScenarioContext,
        topology: Nodes | None,
        requirements: Mapping[str, Requirement],
    ) -> None:
        # How long a status should take to follow a change, and how long it may.
        self.status_times = context.timeouts.deadlines["status"], context.timeouts.deadlines["step"]
        self._context = context
        self._topology = topology
        self._requirements = requirements

    def look(self) -> float:
        """Returns the time by the server's clock."""
        context, backend = self._context, self._context.backend
        if backend.own_nodes is None:
            if backend.workstation and "nvml" in context.vendor.promises:
                Cluster(context, [backend.workstation])
            else:
                cluster_for(context, self._topology)
        if not backend.has_operator:
            Release(context).install()
            # The status plays no part in this wait, because it is what will be judged.
            context.await_operator(claims.counts_are_right().obstacle, "startup")
            # An operand that has just started may go on to apply a default partitioning.
            context.await_reaction_time()
            context.await_operator(_repartition_under_way, "step")
            # A repartition restarts the operands that it has paused.
            context.await_operator(claims.counts_are_right().obstacle, "step")
        context.observe("look at the cluster")
        now = context.run(context.api.server_time())
        note_gpus(context)
        if aside := NodeExclusions.of(context.state(), now).aside:
            note_facts(context, {"set aside": "; ".join(f"{n}: {why}" for n, why in aside.items())})
        return now

    def probe(self, now: float) -> probing.Probed:
        return probing.probe(self._context, now)

    def record(self, seconds: float | None, until_settled: bool) -> float:
        """Returns when told to stop, with the time by the server's clock."""
        context = self._context
        note_gpus(context)
        context.observe("start watching")
        history = context.recorder.history()
        self._start = history.of_type("action")[-1].n
        watching.record(context, seconds, until_settled)
        context.observe("stop watching")
        return context.run(context.api.server_time())

    def check_as_found(self) -> None:
        for requirement, claim in claims_as_found(self.look()).items():
            if requirement in self._requirements:
                self.check(requirement, claim)

    def check(self, requirement: str, *made: Claim) -> None:
        """Expects the claims, or skips the requirement if they apply to nothing on this cluster."""
        context, feature = self._context, self._requirements[requirement].feature
        if feature and feature not in context.target.offers() | context.backend.capabilities:
            self.skip(requirement, f"needs {feature}, which this target lacks")
            return
        for claim in () if context.is_meaningless(requirement) else made:
            if lack := self._lack(claim):
                self.skip(requirement, lack)
            else:
                mode: Mode = "eventually" if claim.is_about_state else "throughout"
                context.expect(requirement, mode, claim)

    def has_seen(self, claim: Claim) -> bool:
        """Whether there is anything that the claim applies to."""
        return self._lack(claim) is None

    def await_drivers(self, version: str) -> None:
        """For as long as the upgrade advances: each node gets a deadline of its own."""

        def stall(most: int, state: State) -> str | None:
            return "no further node is done" if len(not_upgraded(state, version)) > most else None

        for most in reversed(range(len(not_upgraded(self._context.state(), version)))):
            if self._context.await_operator(partial(stall, most), "startup"):
                return

    def skip(self, requirement: str, reason: str) -> None:
        self._context.skip(requirement, reason)

    def _lack(self, claim: Claim) -> str | None:
        try:
            list(claim.problems(self._context.state() if claim.is_about_state else self._span()))
        except NotArisen as reason:
            return str(reason) if isinstance(reason, NoSubject) else None
        return None

    def _span(self) -> Span:
        entries, start = self._context.recorder.history().entries, self._start
        return Span(World.after(entries[:start]), entries[start:], self._context.vendor)


def _repartition_under_way(state: State) -> str | None:
    busy = (n.name for n in state.gpu_nodes if n.partitioning == "pending" or n.is_paused)
    return next((f"{name} is being repartitioned" for name in busy), None)

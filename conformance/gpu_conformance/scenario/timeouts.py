"""Every wait that concerns the operator, in seconds of a healthy cluster."""

from dataclasses import dataclass
from typing import Literal

from gpu_conformance.checks.clock import LONGEST_PAUSE, USUAL_PAUSE
from gpu_conformance.checks.reactions import SHORTEST_HOLD
from gpu_conformance.target.file import Timing

Within = Literal["status", "step", "startup"]

_SHORTEST_STATUS_DEADLINE = 3.0
_CLUSTER_SECONDS = 60.0
# A target's times are for a small cluster. Each grows in proportion beyond so many nodes.
_NODES_PER_DEADLINE, _NODES_PER_REACTION = 10, 100


@dataclass(frozen=True)
class Timeouts:
    # How long a claim must last before silence means anything.
    reaction: float
    deadlines: dict[Within, float]
    # For what is up to Kubernetes and the harness alone, in plain seconds.
    cluster: float

    @property
    def pause(self) -> float:
        """Between two rounds of the canary. They cost CPU time, and three suffice for a hold."""
        return min(max(USUAL_PAUSE, self.reaction / 3), LONGEST_PAUSE)

    @classmethod
    def of(cls, timing: Timing, scale: float, slowness: float, nodes: int = 0) -> "Timeouts":
        """`scale` is the user's, for a slow operator; `slowness` the backend's, for slow nodes."""
        declared = max(timing.reaction_seconds, SHORTEST_HOLD)
        reaction = declared * scale * max(1, nodes / _NODES_PER_REACTION)
        size = max(1, nodes / _NODES_PER_DEADLINE)
        step = max(timing.deadline_seconds * scale * size, 2 * reaction) * slowness
        deadlines: dict[Within, float] = {
            "status": max(2 * reaction, _SHORTEST_STATUS_DEADLINE * scale),
            "step": step,
            "startup": step + timing.startup_seconds * scale * slowness,
        }
        return cls(reaction, deadlines, _CLUSTER_SECONDS * slowness * size)

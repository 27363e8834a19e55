"""Every wait that concerns the operator, in seconds of a healthy cluster."""

from dataclasses import dataclass
from typing import Literal

from gpu_conformance.target.file import Timing

Within = Literal["status", "step", "startup"]

_SHORTEST_STATUS_DEADLINE = 3.0


@dataclass(frozen=True)
class Timeouts:
    # How long a claim must last before silence means anything.
    reaction: float
    deadlines: dict[Within, float]

    @classmethod
    def of(cls, timing: Timing, scale: float, slowness: float) -> "Timeouts":
        """`scale` is the user's, for a slow operator; `slowness` the backend's, for slow nodes."""
        reaction = timing.reaction_seconds * scale
        step = max(timing.deadline_seconds * scale, 2 * reaction) * slowness
        deadlines: dict[Within, float] = {
            "status": max(2 * reaction, _SHORTEST_STATUS_DEADLINE * scale),
            "step": step,
            "startup": step + timing.startup_seconds * scale * slowness,
        }
        return cls(reaction, deadlines)

"""Time that counts: only that during which the canary showed the cluster keeping up.

Holds and deadlines run on this clock, so a stalled or starved cluster can neither make an
operator miss a deadline nor make its silence look like good behaviour.
"""

from collections.abc import Iterable

from gpu_conformance.history.entries import Entry

# A round of the canary vouches for at most this much of the pause before it...
LONGEST_PAUSE = 1.0
# ...and for none of it, if it took longer than this.
SLOWEST_ROUND = 2.0


class HealthyClock:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._stretches: list[tuple[float, float]] = []
        self.last_beat = 0.0
        for beat in (entry for entry in entries if entry.type == "beat"):
            began = beat.data["began"]
            if beat.t - began <= SLOWEST_ROUND * beat.data.get("slowness", 1):
                self._stretches.append((max(self.last_beat, began - LONGEST_PAUSE), began))
            self.last_beat = beat.t

    def between(self, start: float, end: float = float("inf")) -> float:
        return sum(max(0.0, min(last, end) - max(first, start)) for first, last in self._stretches)

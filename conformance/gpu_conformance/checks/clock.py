"""Time that counts: only that during which the canary showed the cluster keeping up.

Holds and deadlines run on this clock, so a stalled or starved cluster can neither make an
operator miss a deadline nor make its silence look like good behaviour.
"""

import math
from collections.abc import Iterable

from gpu_conformance.history.entries import Entry

# A round of the canary vouches for at most this much of the pause before it...
LONGEST_PAUSE = 1.0
# ...in full if it is this quick, and else in proportion: an operator's many requests are slowed
# as the canary's are...
BRISK_ROUND = 0.2
# ...and for none of it, if it took longer than this.
SLOWEST_ROUND = 2.0


class HealthyClock:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self._stretches: list[tuple[float, float, float]] = []
        self.last_beat = 0.0
        # What a second was worth at the last round that vouched for any.
        self.pace = 1.0
        for beat in (entry for entry in entries if entry.type == "beat"):
            began = beat.data["began"]
            took, brisk = beat.t - began, beat.data.get("brisk", math.inf)
            if took <= SLOWEST_ROUND * beat.data.get("slowness", 1):
                self.pace = brisk / took if took > brisk else 1.0
                first = max(self.last_beat, began - LONGEST_PAUSE)
                self._stretches.append((first, began, self.pace))
            self.last_beat = beat.t

    def between(self, start: float, end: float = math.inf) -> float:
        return sum(
            pace * max(0.0, min(last, end) - max(first, start))
            for first, last, pace in self._stretches
        )

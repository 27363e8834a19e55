"""Time that counts: that in which the cluster kept up with the canary, and the operator could run.

Holds and deadlines run on this clock, so a stalled or starved machine can neither make an
operator miss a deadline nor make its silence look like good behaviour.
"""

import bisect
import math
from collections.abc import Iterable

from gpu_conformance.history.entries import Entry

# A round of the canary makes this much of the pause before it count, or more for a slow operator...
USUAL_PAUSE, LONGEST_PAUSE = 1.0, 2.0
# ...in full if it is this quick, and else in proportion: an operator's many requests are slowed
# as the canary's are...
BRISK_ROUND = 0.2
# ...and for none of it, if it took longer than this.
SLOWEST_ROUND = 2.0
# An operator that can run for less of the time than this may miss the renewal of its lease.
_LEAST_SHARE = 0.1


def shows_starvation(beat: Entry) -> bool:
    return not _is_in_time(beat) or beat.data.get("share", 1.0) < _LEAST_SHARE


def _is_in_time(beat: Entry) -> bool:
    return bool(beat.t - beat.data["began"] <= SLOWEST_ROUND * beat.data.get("slowness", 1))


class HealthyClock:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._starts: list[float] = []
        # For each stretch: its length, its pace, and the healthy time before it.
        self._stretches: list[tuple[float, float, float]] = []
        self._total = 0.0
        self.last_beat = 0.0
        # How much of each second counted at the last round that was not too slow.
        self.pace = 1.0
        for entry in entries:
            if entry.type == "beat":
                self.add(entry)

    def add(self, beat: Entry) -> None:
        began = beat.data["began"]
        took, brisk = beat.t - began, beat.data.get("brisk", math.inf)
        if _is_in_time(beat):
            self.pace = min(brisk / took if took > brisk else 1.0, beat.data.get("share", 1.0))
            pause = min(beat.data.get("pause", USUAL_PAUSE), LONGEST_PAUSE)
            first = max(self.last_beat, began - pause)
            if began > first:
                self._starts.append(first)
                self._stretches.append((began - first, self.pace, self._total))
                self._total += self.pace * (began - first)
        self.last_beat = beat.t

    def between(self, start: float, end: float = math.inf) -> float:
        # Rounded, or a difference of long sums could miss a hold that was just kept.
        return max(0.0, round(self._until(end) - self._until(start), 9))

    def _until(self, t: float) -> float:
        if (index := bisect.bisect(self._starts, t) - 1) < 0:
            return 0.0
        length, pace, before = self._stretches[index]
        return before + pace * min(length, t - self._starts[index])

"""How often a wait evaluates its condition."""

import time

from gpu_conformance.history.recorder import Recorder

# An evaluation costs more with more objects, so the pause between two grows with them.
_SECONDS_PER_OBJECT = 0.002
_FREE_OBJECTS = 150
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.25, 10.0


class Pace:
    """No verdict depends on it: the judge sees every recorded state."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._began = self._next = time.monotonic()

    def allows_a_look(self) -> bool:
        """Whether an evaluation is due. The first always is, and in a small cluster each is."""
        if (now := time.monotonic()) < self._next:
            return False
        pause = _SECONDS_PER_OBJECT * (self._recorder.objects() - _FREE_OBJECTS)
        # A short wait is not drawn out to more than twice its length.
        self._next = now + min(pause, _LONGEST_SECONDS, now - self._began + _SHORTEST_SECONDS)
        return True

"""Running the canary, so that the time which a scenario waits counts. See `checks.clock`."""

import time
from collections.abc import Callable

from gpu_conformance.checks.clock import BRISK_ROUND, HealthyClock
from gpu_conformance.checks.reactions import ReactionTimer
from gpu_conformance.cluster.base import Backend
from gpu_conformance.errors import HarnessError
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.scenario.timeouts import Timeouts

LOOK_SECONDS = 0.03
# On a machine so busy that this many seconds yield one healthy second, we give up.
_WORST_STARVATION = 20


class Timekeeper:
    def __init__(self, backend: Backend, recorder: Recorder, timeouts: Timeouts) -> None:
        self.clock, self.pause = HealthyClock(), 0.9 * timeouts.pause
        # The part of the time since the last call in which the operator's processes could run.
        self.operators_share: Callable[[], float] = lambda: 1.0
        self._backend, self._recorder, self._timeouts = backend, recorder, timeouts
        # The timer, and the number of entries that it has been given so far.
        self._timer, self._timed = ReactionTimer(recorder.history().header), 0

    @property
    def operator_owes_an_answer(self) -> bool:
        return self._caught_up_timer().owes_an_answer

    def pass_time(self, began: float) -> bool:
        """Lets a moment go by; returns whether the canary is due."""
        time.sleep(LOOK_SECONDS)
        return self._recorder.now() - max(began, self.clock.last_beat) >= self.pause

    def beat(self) -> Entry:
        began = self._recorder.now()
        self._backend.client.run(self._backend.canary.go_round())
        self._recorder.await_connected()
        # Time may count only once the recorder has caught up with the canary's own pod.
        self._recorder.await_pod(self._backend.canary.version)
        self._recorder.catch_up_on_requests()
        slowness, share = self._backend.slowness, round(self.operators_share(), 3)
        limits = {"slowness": slowness, "brisk": BRISK_ROUND * slowness}
        beat = self._recorder.add(
            "beat", began=began, share=share, pause=self._timeouts.pause, **limits
        )
        self.clock.add(beat)
        return beat

    def check_starvation(self, began: float, seconds: float) -> None:
        waited = self._recorder.now() - began
        if waited > _WORST_STARVATION * seconds + self._timeouts.cluster:
            healthy = self.clock.between(began)
            text = f"the cluster kept up, and the operator could run, for only {healthy:.0f} s"
            raise HarnessError(f"{text} of {waited:.0f} s")

    def is_silence_to_be_timed(self) -> bool:
        """Whether to run the canary now, so that the operator's silence counts as time."""
        since, reaction = self._caught_up_timer().silent_since, self._timeouts.reaction
        if since is None or self.clock.between(since) >= reaction:
            return False
        unvouched = self._recorder.now() - max(since, self.clock.last_beat)
        return unvouched >= self.pause or self.has_lasted(since, reaction)

    def _caught_up_timer(self) -> ReactionTimer:
        for entry in self._recorder.entries_from(self._timed):
            self._timer.see(entry)
            self._timed += 1
        return self._timer

    def has_lasted(self, since: float | None, hold: float) -> bool:
        """Whether a beat now would complete the hold."""
        if since is None:
            return False
        clock = self.clock
        unvouched = self._recorder.now() - max(since, clock.last_beat)
        return clock.between(since) + clock.pace * unvouched >= hold

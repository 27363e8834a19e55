"""Letting the recorder run while an administrator changes the cluster."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.found_upgrades import TOLERANCE
from gpu_conformance.checks.clock import USUAL_PAUSE
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.scenario.context import ScenarioContext


def record(context: ScenarioContext, seconds: float | None, until_settled: bool) -> None:
    began, clock = time.monotonic(), context.run(context.api.server_time())
    quiet_seconds = context.timeouts.deadlines["status"] + TOLERANCE
    asked, has_changed, quiet_since = _asked_for(context.state()), False, began
    with _stop_requests() as stops:
        print("Recording. Make your change now; Ctrl-C ends it.", file=sys.stderr, flush=True)
        while not stops and (seconds is None or time.monotonic() - began < seconds):
            time.sleep(0.8 * USUAL_PAUSE)
            context.check_cluster()
            if until_settled:
                state, now = context.state(), time.monotonic()
                earlier, asked = asked, _asked_for(state)
                is_new = any(earlier.get(key, value) != value for key, value in asked.items())
                has_changed |= is_new
                if is_new or not has_changed or not _is_at_rest(state, clock + now - began):
                    quiet_since = now
                elif now - quiet_since >= quiet_seconds:
                    break


def _asked_for(state: State) -> dict[str, str | None]:
    versions = {each.uid: each.version for each in state.configs}
    return versions | {name: node.asked_partitioning for name, node in state.nodes.items()}


def _is_at_rest(state: State, now: float) -> bool:
    is_ready = any(each.ready is not False for each in state.in_force())
    return is_ready and not NodeExclusions.of(state, now).busy


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Here a signal is the usual way to end, and must not cut the history short."""
    received: list[int] = []
    earlier = {
        number: signal.signal(number, lambda caught, frame: received.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)

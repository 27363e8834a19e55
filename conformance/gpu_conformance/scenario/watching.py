"""Letting the recorder run while an administrator changes the cluster."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.watched import TOLERANCE
from gpu_conformance.checks.clock import LONGEST_PAUSE
from gpu_conformance.checks.unrest import Unrest
from gpu_conformance.dialects.live import live
from gpu_conformance.kube.objects import labels_of, uid_of
from gpu_conformance.scenario.scene import Scene


def record(scene: Scene, seconds: float | None, until_settled: bool) -> None:
    began, clock = time.monotonic(), scene.run(scene.api.server_time())
    quiet_seconds = scene.timeouts.deadlines["status"] + TOLERANCE
    asked, has_changed, quiet_since = _asked_for(scene.state()), False, began
    with _stop_requests() as stops:
        print("Recording. Make your change now; Ctrl-C ends it.", file=sys.stderr, flush=True)
        while not stops and (seconds is None or time.monotonic() - began < seconds):
            time.sleep(0.8 * LONGEST_PAUSE)
            scene.check_cluster()
            if until_settled:
                state, now = scene.state(), time.monotonic()
                earlier, asked = asked, _asked_for(state)
                is_new = any(earlier.get(key, value) != value for key, value in asked.items())
                has_changed |= is_new
                if is_new or not has_changed or not _is_at_rest(state, clock + now - began):
                    quiet_since = now
                elif now - quiet_since >= quiet_seconds:
                    break


def _asked_for(state: State) -> dict[str, str | None]:
    dialect, world = state.dialect, state.world
    resources = (*world.all(dialect.policy_kind), *world.all(dialect.driver_kind))
    versions = {uid_of(each): live(dialect).driver_version(each) for each in resources}
    return versions | {
        name: labels_of(node).get(dialect.partitioning_label)
        for name, node in world.nodes().items()
    }


def _is_at_rest(state: State, now: float) -> bool:
    policy = state.dialect.policy(state.world)
    return bool(policy and state.dialect.says_ready(policy)) and not Unrest.of(state, now).busy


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

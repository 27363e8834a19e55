"""Listing the objects of every kind that have appeared, to see which of them fail to go."""

import time
from collections.abc import Collection

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.dialects.base import MADE_BY_SCENARIO
from gpu_conformance.kube.objects import labels_of, name_of, namespace_of
from gpu_conformance.node.machine import HARNESS_NAMESPACE
from gpu_conformance.scenario.scene import Scene

# Nodes are the scenario's. Leader election leaves its Lease to expire, by convention.
_NEVER_COUNTED = ("Node", "CSINode", "Lease")
# Kubernetes gives these new names whenever their owner changes.
_RENAMED = ("Pod", "ControllerRevision", "ReplicaSet")
_LISTING_PAUSE = 0.5


class Inventory:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._earlier: set[str] | None = None

    def take(self) -> None:
        """What is there now may stay."""
        self._scene.act("list all objects")
        self._earlier = self._list(_RENAMED)

    def leftovers(self) -> str:
        """Waits for all else to go. Returns the name of the note that says what did not."""
        left: set[str] = set()
        listed_at = 0.0

        def look() -> set[str]:
            if self._earlier is None:
                return self._list(())
            return self._list(_RENAMED) - self._earlier

        def obstacle(state: State) -> str | None:
            nonlocal left, listed_at
            if time.monotonic() - listed_at > _LISTING_PAUSE:
                left, listed_at = look(), time.monotonic()
            return "objects are left" if left else None

        self._scene.await_operator(obstacle, "step")
        cases = {"all kinds": [], **{each: ["it is still there"] for each in sorted(left)}}
        return note_cases(self._scene.recorder, "leftovers", cases)

    def _list(self, left_out: Collection[str]) -> set[str]:
        return {
            f"{kind.name} {'/'.join(filter(None, (namespace_of(obj), name_of(obj))))}"
            for kind, obj in self._scene.run(self._scene.backend.baseline.additions())
            if kind.name not in (*_NEVER_COUNTED, *left_out)
            and namespace_of(obj) != HARNESS_NAMESPACE
            and MADE_BY_SCENARIO not in labels_of(obj)
        }

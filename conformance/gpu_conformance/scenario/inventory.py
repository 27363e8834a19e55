"""Listing the objects of every kind that have appeared since the scenario began."""

import time
from functools import lru_cache

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims.cleanup import no_object_is_left
from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.kube.kinds import CRD, Kind
from gpu_conformance.kube.objects import Obj, key_of, labels_of, name_of, namespace_of
from gpu_conformance.node.machine import HARNESS_NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext

# Nodes are the scenario's. Leader election leaves its Lease to expire, by convention.
_NEVER_COUNTED = ("Node", "CSINode", "Lease")
# Kubernetes gives these new names whenever their owner changes.
_RENAMED = ("Pod", "ControllerRevision", "ReplicaSet")
_LISTINGS_PER_SECOND = 2


class Inventory:
    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._may_stay: set[str] = set()
        self._left_out: tuple[str, ...] = _NEVER_COUNTED

    def take(self) -> None:
        """What is there now may stay."""
        self._context.observe("list all objects")
        self._left_out += _RENAMED
        self._may_stay = self._list()

    def leftovers(self) -> Claim:
        """Waits for all else to go, notes what is there, and returns the claim that none is."""
        listed = lru_cache(maxsize=1)(lambda _: self._list())

        def present() -> set[str]:
            return listed(int(time.monotonic() * _LISTINGS_PER_SECOND))

        self._context.await_operator(
            lambda _: min(present() - self._may_stay, default=None), "step"
        )
        return self._note("objects", [f"all but {', '.join(self._left_out)}"], present())

    def objects(self) -> dict[str, Obj]:
        """In full, all that have appeared and that keep their names."""
        context, found = self._context, self._additions((*_NEVER_COUNTED, *_RENAMED))
        titles = {_title(k, obj) for k, obj in found if "generateName" not in obj["metadata"]}
        kinds = {kind for kind, _ in found}
        listed = {_title(k, obj): obj for k in kinds for obj in context.run(context.api.list(k))}
        return {title: listed[title] for title in titles & listed.keys()}

    def own_crds(self) -> Claim:
        """Notes the CRDs of the operator's own group, and returns the claim that none is there."""
        context, group = self._context, self._context.vendor.kind().group
        own = [name_of(crd) for crd in context.target.crds() if crd["spec"]["group"] == group]
        present = set(map(name_of, context.run(context.api.list(CRD))))
        return self._note("CRDs", own, {f"CRD {name}" for name in own if name in present})

    def _note(self, name: str, kinds: list[str], present: set[str]) -> Claim:
        note = {"kinds": kinds, "present": sorted(present), "may_stay": sorted(self._may_stay)}
        self._context.recorder.note(f"listed {name}", note)
        return no_object_is_left(f"listed {name}")

    def _list(self) -> set[str]:
        return {_title(kind, obj) for kind, obj in self._additions(self._left_out)}

    def _additions(self, left_out: tuple[str, ...]) -> list[tuple[Kind, Obj]]:
        """Each has only its metadata."""
        return [
            (kind, obj)
            for kind, obj in self._context.run(self._context.backend.baseline.additions())
            if kind.name not in left_out
            and namespace_of(obj) != HARNESS_NAMESPACE
            and MADE_BY_SCENARIO not in labels_of(obj)
        ]


def _title(kind: Kind, obj: Obj) -> str:
    return f"{kind.name} {'/'.join(filter(None, key_of(obj)))}"

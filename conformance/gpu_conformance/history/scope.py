"""How much of someone else's cluster goes into the evidence, which gets passed around."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, namespace_of


@dataclass(frozen=True)
class Scope:
    # Namespaced objects are recorded in these alone.
    namespaces: Sequence[str]
    # Namespaces that hold only the run's objects. "" stands for cluster-wide objects.
    own: Collection[str] = ()

    def is_foreign(self, obj: Obj) -> bool:
        return obj["kind"] == NODE.name or namespace_of(obj) not in self.own

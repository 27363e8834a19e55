"""Dividing a run's memory among the programs of its control planes."""

from dataclasses import dataclass

_MIB = 2**20
# The least memory that one worker needs, with all its processes.
WORKER_BYTES = 1024 * _MIB
# The rest is for Python, the operator, and the files that the programs map.
_FOR_CONTROL_PLANES = 0.5
# Garbage, as a percentage of the live heap. Less than the first costs much CPU time.
_USUAL_GOGC, _MOST_GOGC, _LEAST_GOGC = 110, 300, 25


@dataclass(frozen=True)
class _Heap:
    """A program's live heap in MiB, with an operator whose pods are as large as NVIDIA's."""

    base: float
    per_node: float
    heeds_limit: bool = True

    def bytes_for(self, nodes: int) -> float:
        return (self.base + self.per_node * nodes) * _MIB


_HEAPS = {
    # The pinned etcd was built before Go had GOMEMLIMIT. Its collections are cheap.
    "etcd": _Heap(50, 0.5, heeds_limit=False),
    "kube-apiserver": _Heap(150, 2.5),
    "kube-controller-manager": _Heap(30, 0.5),
    "kube-scheduler": _Heap(10, 0.3),
}


@dataclass(frozen=True)
class MemoryBudget:
    """`limit` is the bytes that the whole run may have, and `nodes` its largest cluster."""

    limit: int
    workers: int = 1
    nodes: int = 0

    def go_settings(self, program: str) -> dict[str, str]:
        heap = _HEAPS[program]
        live = heap.bytes_for(self.nodes)
        all_live = self.workers * sum(each.bytes_for(self.nodes) for each in _HEAPS.values())
        share = self.limit * _FOR_CONTROL_PLANES * live / all_live
        # A small heap is collected rarely, which saves much CPU time for little memory.
        gogc = max(_USUAL_GOGC, _MOST_GOGC * heap.bytes_for(0) / live)
        if not heap.heeds_limit:
            gogc = min(_USUAL_GOGC, max(_LEAST_GOGC, 100 * (share / live - 1)))
        return {
            "GOGC": str(round(gogc)),
            # Under a limit near its live heap, a program would do little but collect.
            "GOMEMLIMIT": str(int(max(share, 1.5 * live))),
            # Before Go 1.16, freed memory otherwise stays resident.
            "GODEBUG": "madvdontneed=1",
        }

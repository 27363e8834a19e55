"""What a node's GPUs amount to under a MIG strategy."""

from collections import Counter
from dataclasses import dataclass, field

from gpu_conformance.node.gpus import Gpu, MigInstance


@dataclass(frozen=True)
class Offer:
    """One extended resource."""

    # Follows the model's name in the product label.
    suffix: str
    count: int
    memory_mib: int


@dataclass(frozen=True)
class Inventory:
    # What the `gpu.*` labels describe, and how many of the resource `gpu` there are.
    described: Offer
    allocatable: int
    # Under the `mixed` strategy, by profile.
    instances: dict[str, Offer] = field(default_factory=dict)


def take_inventory(gpus: list[Gpu], strategy: str) -> Inventory:
    all_whole = Offer("", len(gpus), gpus[0].memory_mib)
    whole = sum(gpu.instances is None for gpu in gpus)
    if strategy == "none" or whole == len(gpus):
        return Inventory(all_whole, len(gpus))
    found = Counter[MigInstance](each for gpu in gpus for each in gpu.instances or ())
    offers = {
        each.profile: Offer(f"-MIG-{each.profile}", count, each.memory_mib)
        for each, count in found.items()
    }
    if strategy == "mixed":
        return Inventory(all_whole, whole, offers)
    if len(offers) != 1 or not all(gpu.instances for gpu in gpus):
        return Inventory(Offer("-MIG-INVALID", 0, 0), 0)
    [only] = offers.values()
    return Inventory(only, only.count)

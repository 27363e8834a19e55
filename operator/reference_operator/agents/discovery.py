"""Feature discovery: node labels that describe the GPUs.

It writes the node itself and is never paused, so the product label is there in every state.
"""

from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from reference_operator import names
from reference_operator.agents import node, sharing
from reference_operator.agents.inventory import take_inventory

TROUBLE = "-ERROR"
_SHARED = "-SHARED"
_LONGEST_LABEL = 63


async def run(container: Container) -> None:
    await publish(container)
    await container.ready()
    async for _ in container.changes:
        await publish(container)


async def publish(container: Container) -> None:
    gpus = await node.visible_gpus(container)
    present = {k: v for k, v in labels_of(container.node()).items() if names.is_discovered(k)}
    wanted = describe(gpus, container.env["MIG_STRATEGY"]) if gpus else in_trouble(present)
    wanted |= shared(wanted[names.PRODUCT], sharing.in_force(container)) if gpus else {}
    await node.set_labels(container, dict.fromkeys(present) | wanted)


def shared(product: str, how: sharing.Sharing) -> dict[str, str]:
    if how.replicas == 1:
        return {}
    return {
        names.PRODUCT: product if how.is_renamed else _fit(product, _SHARED),
        names.GPU + ".replicas": str(how.replicas),
        names.GPU + ".sharing-strategy": how.way,
        names.PREFIX + "mps.capable": str(how.way == "mps").lower(),
    }


def describe(gpus: list[Gpu], strategy: str) -> dict[str, str]:
    first, inventory = gpus[0], take_inventory(gpus, strategy)
    labels = {
        names.GPU + ".compute.major": str(first.compute[0]),
        names.GPU + ".compute.minor": str(first.compute[1]),
        names.MIG_CAPABLE: str(bool(first.profiles)).lower(),
    }
    if strategy != "none":
        labels[names.PREFIX + "mig.strategy"] = strategy
    offers = {f"mig-{profile}": offer for profile, offer in inventory.instances.items()}
    for resource, offer in {"gpu": inventory.described, **offers}.items():
        labels |= {
            f"{names.PREFIX}{resource}.product": _fit(first.name.replace(" ", "-"), offer.suffix),
            f"{names.PREFIX}{resource}.count": str(offer.count),
            f"{names.PREFIX}{resource}.memory": str(offer.memory_mib),
        }
    return labels


def in_trouble(present: dict[str, str]) -> dict[str, str]:
    """With no device in sight, the node's own label is our memory of the model."""
    if names.PRODUCT not in present:
        return {}
    model = present[names.PRODUCT].removesuffix(TROUBLE).removesuffix(_SHARED).partition("-MIG-")[0]
    kept = {k: v for k, v in present.items() if not k.startswith(names.PREFIX + "mig-")}
    return kept | {names.PRODUCT: _fit(model, TROUBLE), names.COUNT: "0"}


def _fit(model: str, suffix: str) -> str:
    return model[: _LONGEST_LABEL - len(suffix)] + suffix

"""NVIDIA's MIG configurations, and what a node advertises under each strategy."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from gpu_conformance.fleet.gpu_labels import Advertised, Partitioning
from gpu_conformance.node.gpus import Layout
from gpu_conformance.vendors.nvidia import keys


def product(gpu_name: str) -> str:
    """As feature discovery makes a label's value of it."""
    return "-".join(re.sub(r"[^-\w. ]", "", gpu_name, flags=re.ASCII).split())


def config_name(partitioning: Partitioning, profiles: Mapping[str, int]) -> str:
    if partitioning in ("smallest", "largest"):
        return "all-" + _by_size(profiles)[0 if partitioning == "smallest" else -1]
    names = {"whole": "all-disabled", "balanced": "all-balanced", "unknown": "all-9g.999gb"}
    return names[partitioning]


def layout(config: str, profiles: Mapping[str, int]) -> Layout:
    """Raises KeyError for a configuration that this GPU does not have."""
    if config == "all-disabled":
        return None
    if config == "all-enabled" and profiles:
        return []
    if config == "all-balanced":
        smallest = {name.partition(".")[0]: name for name in reversed(_by_size(profiles))}
        return [smallest["1g"], smallest["1g"], smallest["2g"], smallest["3g"]]
    profile = config.removeprefix("all-")
    if profiles and profile == f"{_by_size(profiles)[0]}.me":
        # One instance has all the media engines.
        return [profile.replace(".me", "+me")]
    return [profile] * profiles[profile]


def resource_of(profile: str) -> str:
    return f"{keys.PREFIX}mig-{profile.replace('+', '.')}"


def advertised(gpu_name: str, layouts: Sequence[Layout], strategy: str) -> Advertised:
    whole = sum(each is None for each in layouts)
    instances = Counter(profile.replace("+", ".") for each in layouts for profile in each or ())
    name = product(gpu_name)
    labels = {keys.PRODUCT: name, keys.GPU + ".count": str(len(layouts))}
    if strategy == "none" or whole == len(layouts):
        return Advertised(labels, {keys.GPU: len(layouts)}, layouts)
    if strategy == "mixed":
        resources = {keys.GPU: whole} if whole else {}
        for profile, count in instances.items():
            resource = resource_of(profile)
            labels |= {
                f"{resource}.count": str(count),
                f"{resource}.product": f"{name}-MIG-{profile}",
            }
            resources[resource] = count
        return Advertised(labels, resources, layouts)
    if whole or len(instances) != 1 or not all(layouts):
        labels = {keys.PRODUCT: f"{name}-MIG-INVALID", keys.GPU + ".count": "0"}
        return Advertised(labels, {}, layouts)
    [(profile, count)] = instances.items()
    labels = {keys.PRODUCT: f"{name}-MIG-{profile}", keys.GPU + ".count": str(count)}
    return Advertised(labels, {keys.GPU: count}, layouts)


def _by_size(profiles: Mapping[str, int]) -> list[str]:
    def size(profile: str) -> tuple[int, int]:
        slices, _, memory = profile.partition("g.")
        return int(slices), int(memory.removesuffix("gb"))

    return sorted(profiles, key=size)

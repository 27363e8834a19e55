"""The device plugin's configuration for sharing GPUs, and what a node then advertises."""

from dataclasses import replace

import yaml

from gpu_conformance.fleet.gpu_labels import Advertised, Sharing
from gpu_conformance.kube.objects import dig
from gpu_conformance.vendors.nvidia import keys

_BLOCKS = {"time-slicing": "timeSlicing", "mps": "mps"}


def written(sharing: Sharing | None) -> str:
    if sharing is None:
        return "version: v1\n"
    resources = [{"name": keys.GPU, "replicas": sharing.replicas}]
    block = {"renameByDefault": sharing.renamed, "resources": resources}
    return yaml.safe_dump({"version": "v1", "sharing": {_BLOCKS[sharing.way]: block}})


def read(text: str) -> Sharing | None:
    """As far as it is about whole GPUs, or about instances under the `single` strategy."""
    config = yaml.safe_load(text)
    for way, name in _BLOCKS.items():
        block = dig(config, "sharing", name, default={})
        for each in block.get("resources", ()):
            if each["name"] in (keys.GPU, "gpu"):
                return Sharing(each["replicas"], way, bool(block.get("renameByDefault")))
    return None


def advertised(alone: Advertised, sharing: Sharing | None) -> Advertised:
    if sharing is None or keys.GPU not in alone.resources:
        details = {keys.GPU + ".replicas": "1", keys.GPU + ".sharing-strategy": "none"}
        return replace(alone, details=details if keys.GPU in alone.resources else {})
    resources = dict(alone.resources)
    resources[keys.GPU + ".shared" * sharing.renamed] = resources.pop(keys.GPU) * sharing.replicas
    labels = {
        keys.PRODUCT: f"{alone.labels[keys.PRODUCT]}{'' if sharing.renamed else '-SHARED'}",
        keys.GPU + ".replicas": str(sharing.replicas),
        keys.GPU + ".sharing-strategy": sharing.way,
        **({keys.PREFIX + "mps.capable": "true"} if sharing.way == "mps" else {}),
    }
    return replace(alone, labels={**alone.labels, **labels}, resources=resources)

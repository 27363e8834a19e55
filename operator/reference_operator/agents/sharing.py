"""The entry of the device plugin's ConfigMap that says how this node's GPUs are shared."""

from dataclasses import dataclass

import yaml

from gpu_conformance.kube.objects import dig, labels_of
from gpu_conformance.node.container import Container
from reference_operator import names

_WAYS = {"timeSlicing": "time-slicing", "mps": "mps"}


@dataclass(frozen=True)
class Sharing:
    way: str = "none"
    replicas: int = 1
    # The replicas are the resource `gpu.shared`.
    is_renamed: bool = False


def in_force(container: Container) -> Sharing:
    """It is read each time, so an edit needs no restart."""
    text = container.mounted(f"/config/{entry_name(container)}")
    return parse(text) if text else Sharing()


def entry_name(container: Container) -> str:
    default = container.env.get("DEFAULT_CONFIG", "default")
    return labels_of(container.node()).get(names.PLUGIN_CONFIG, default)


def parse(text: str) -> Sharing:
    config = yaml.safe_load(text)
    for key, way in _WAYS.items():
        block = dig(config, "sharing", key, default={}) if isinstance(config, dict) else {}
        for each in block.get("resources", ()):
            if each["name"] == names.GPU:
                return Sharing(way, each["replicas"], bool(block.get("renameByDefault")))
    return Sharing()

"""Reading YAML as Kubernetes does."""

import yaml

from gpu_conformance.kube.objects import Obj


class ManifestLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Dates and a bare `=` are text to Kubernetes."""


for _tag in ("timestamp", "value"):
    ManifestLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", ManifestLoader.construct_scalar)


def parse_manifest(text: str) -> list[Obj]:
    objects: list[Obj] = []
    for document in filter(None, yaml.load_all(text, ManifestLoader)):
        is_list = str(document.get("kind")).endswith("List") and "items" in document
        objects += document["items"] or () if is_list else [document]
    return objects

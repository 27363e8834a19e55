"""Leaving out the admission webhooks that only a model or an idle container would serve.

Run as a program, it is helm's post-renderer, and its arguments name the webhooks.
"""

import json
import sys
from collections.abc import Collection

from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, dig, has_labels, name_of

_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def unserved(rendered: list[Obj], operator_image: str) -> list[str]:
    """The webhooks whose Service leads to a workload that does not run the operator's image."""
    selectors = {name_of(o): dig(o, "spec", "selector") for o in rendered if o["kind"] == "Service"}
    found = (dig(obj, "spec", "template") for obj in rendered)
    templates = [
        each for each in found if dig(each, "metadata") and dig(each, "spec", "containers")
    ]

    def is_unserved(webhook: Obj) -> bool:
        selector = selectors.get(dig(webhook, "clientConfig", "service", "name"))
        behind = [each for each in templates if selector and has_labels(each, selector)]
        images = [c["image"] for each in behind for c in each["spec"]["containers"]]
        return bool(images) and operator_image not in images

    configurations = (obj for obj in rendered if obj["kind"] in _KINDS)
    return [w["name"] for o in configurations for w in o.get("webhooks") or () if is_unserved(w)]


def without(objects: list[Obj], names: Collection[str]) -> list[Obj]:
    return [
        obj | {"webhooks": [w for w in obj.get("webhooks") or () if w["name"] not in names]}
        if obj["kind"] in _KINDS
        else obj
        for obj in objects
    ]


if __name__ == "__main__":
    kept = without(parse_manifest(sys.stdin.buffer.read().decode()), sys.argv[1:])
    sys.stdout.buffer.write(
        "\n---\n".join(json.dumps(o, ensure_ascii=False) for o in kept).encode()
    )

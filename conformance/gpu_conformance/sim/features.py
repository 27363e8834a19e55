"""The labels that real agents hand to Node Feature Discovery: feature files and NodeFeatures."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, dig, labels_of, name_of
from gpu_conformance.node.machine import NFD
from gpu_conformance.sim.host import HostTree

NODE_FEATURE = Kind("nfd.k8s-sigs.io/v1alpha1", "NodeFeature", "nodefeatures", True)
FEATURE_FILES = "/etc/kubernetes/node-feature-discovery/features.d"
_NAME = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]*[a-z0-9])?)/{_NAME}", re.ASCII)
_VALUE = re.compile(f"({_NAME})?", re.ASCII)
_RESERVED = re.compile(r"(?!(.*\.)?(feature|profile)\.node\.)(.*\.)?kubernetes\.io")


def node_of_feature(node_feature: Obj) -> str:
    return labels_of(node_feature).get("nfd.node.kubernetes.io/node-name", "")


def published(host: HostTree, node_features: Iterable[Obj]) -> dict[str, str]:
    """Without those that Node Feature Discovery refuses."""
    given = dict(_in_files(host))
    for each in sorted(node_features, key=name_of):
        given |= dig(each, "spec", "labels", default={})
    named = ((key if "/" in key else NFD + key, value) for key, value in given.items())
    return {
        key: value
        for key, value in named
        if (found := _KEY.fullmatch(key))
        and not _RESERVED.fullmatch(found[1])
        and _VALUE.fullmatch(value)
    }


def _in_files(host: HostTree) -> Iterator[tuple[str, str]]:
    names = (path.name for path in host.folder(FEATURE_FILES).iterdir())
    for name in sorted(each for each in names if not each.startswith(".")):
        # Its agent may be replacing it.
        with suppress(OSError):
            text = host.path(f"{FEATURE_FILES}/{name}").read_text(errors="replace")
            for line in (each.strip() for each in text.splitlines()):
                key, has_value, value = line.partition("=")
                if key and not key.startswith("#"):
                    yield key, value if has_value else "true"

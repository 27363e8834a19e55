"""The objects that a chart takes for granted: a target's `install_first`, and `--apply`."""

from pathlib import Path

import yaml

from gpu_conformance.errors import InputError
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.userfiles.text import read_text

# The rest, as in what `kubectl get` prints, belongs to the cluster that the object came from.
_GIVEN = ("name", "namespace", "labels", "annotations")


def read_objects(path: Path) -> list[Obj]:
    return objects_in(read_text(path), str(path))


def objects_in(text: str, source: str) -> list[Obj]:
    try:
        if not (objects := parse_manifest(text)):
            raise InputError(f"{source} has no object")
        if all(
            o.get("apiVersion") and o.get("kind") and dig(o, "metadata", "name") for o in objects
        ):
            return list(map(as_given, objects))
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None
    except AttributeError:
        pass
    raise InputError(f"{source}: each document must be an object with apiVersion, kind and a name")


def as_given(obj: Obj) -> Obj:
    metadata = {key: value for key, value in obj["metadata"].items() if key in _GIVEN}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}

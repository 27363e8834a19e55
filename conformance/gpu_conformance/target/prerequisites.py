"""The objects of a target's `install_first`, which its chart takes for granted."""

from pathlib import Path

import yaml

from gpu_conformance.errors import InputError
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.userfiles.text import read_text


def read_objects(path: Path) -> list[Obj]:
    try:
        objects = parse_manifest(read_text(path))
        if all(
            o.get("apiVersion") and o.get("kind") and dig(o, "metadata", "name") for o in objects
        ):
            return objects
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    except AttributeError:
        pass
    raise InputError(f"{path}: each document must be an object with apiVersion, kind and a name")

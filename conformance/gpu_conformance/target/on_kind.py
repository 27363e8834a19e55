"""Making a target ready for kind: pinned to a real node, with its image in Docker."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gpu_conformance.cluster.kind.config import PLACEMENT
from gpu_conformance.cluster.kind.target_images import TargetImages
from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import nested
from gpu_conformance.target import docker_images, programs
from gpu_conformance.target.images import Image, looks_like_a_path, resolve_image
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools.docker import ensure_image


def prepare_for_kind(target: Target, base_image: str) -> TargetImages:
    """Adds the pin to the target's values, and pulls what the build will need."""
    if "@" in target.image_name:
        raise InputError(
            f"the chart names its image by digest ({target.image_name}), and kind can give an "
            "image only a tag: choose one with --set, and name the image with --operator-image"
        )
    pin = pin_operator(target)
    simulated = target.programs_without_image()
    if target.runs_in_image():
        source = target.options.operator_image or target.image_name
        target.image = _fetch(source)
        mounts = programs.mounts(target.options.operator_mounts)
        build = partial(docker_images.adopt, source, mounts)
    else:
        dockerfile = _dockerfile(target, simulated.python_path)
        ensure_image(base_image, "--base-image")
        build = partial(docker_images.build, dockerfile, base_image, simulated.plant)
    stand_ins = {
        pattern.replace("{version}", version)
        for pattern in target.file.kind.stand_in_images
        for version in target.file.driver_versions
    }
    return TargetImages(
        build, not target.runs_in_image(), target.image_name, sorted(stand_ins), pin, simulated
    )


def pin_operator(target: Target) -> Obj:
    """Places the operator on the real node. Returns the values that this changes."""
    values = target.helm.values
    pin: Obj = {}
    for path in dict.fromkeys(target.file.kind.pin):
        own = dig(target.values, *path.split("."), "tolerations", default=[])
        # A file could only replace the user's own tolerations, but `--set` can add to them.
        layer: Obj = {} if own else {"tolerations": []}
        layer["nodeSelector"] = PLACEMENT["nodeSelector"]
        key = f"{path}.tolerations".removeprefix(".")
        values = values.overlaid(nested(path, layer)).with_settings(
            *(
                f"{key}[{index}].{name}={value}"
                for index, toleration in enumerate(PLACEMENT["tolerations"], len(own))
                for name, value in toleration.items()
            )
        )
        placement = PLACEMENT | {"tolerations": [*own, *PLACEMENT["tolerations"]]}
        pin = merged(pin, nested(path, placement))
    target.helm, target.values = replace(target.helm, values=values), merged(target.values, pin)
    return pin


def _fetch(source: str) -> Image:
    if Path(source).expanduser().exists() or looks_like_a_path(source):
        return resolve_image(source)
    # Docker holds it, so there is no root filesystem here.
    return Image(source, Path(), ensure_image(source, "--operator-image"), {}, (), (), "/")


def _dockerfile(target: Target, python_path: list[Path]) -> Path:
    candidates = [folder / "Dockerfile" for folder in python_path]
    if found := next((path for path in candidates if path.is_file()), None):
        return found
    raise InputError(
        f"on kind the operator runs as a pod, but '{target.file.name}' is a local program with no "
        "Dockerfile in its `python_path`: give --operator-image"
    )

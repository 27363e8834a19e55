"""What kind needs of this machine."""

import shutil
from dataclasses import dataclass

from gpu_conformance.errors import InputError
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION, available
from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.tools.docker import docker

PROGRAMS = ("kind", "helm", "kubectl", "kustomize")

# Each is built for amd64 and arm64.
_NODE_IMAGES = {
    "1.30.13": "397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648",
    "1.31.14": "6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b",
    "1.32.11": "5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
    "1.33.7": "d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040",
    "1.34.3": "08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48",
}


@dataclass(frozen=True)
class Lack:
    what: str
    remedy: str


def lacks() -> list[Lack]:
    """Empty if kind can run here. Downloads nothing."""
    missing = [
        Lack(f"{name} is not on PATH", f"Install {name}, for example with Homebrew or conda.")
        for name in PROGRAMS
        if not available(name)
    ]
    return [*filter(None, [_docker_lack()]), *missing]


def node_image(kubernetes_version: str | None) -> str:
    wanted = kubernetes_version or DEFAULT_KUBERNETES_VERSION
    for version, digest in _NODE_IMAGES.items():
        if is_version(version, wanted):
            return f"kindest/node:v{version}@sha256:{digest}"
    raise InputError(
        f"kind has no pinned image for Kubernetes {wanted}. Choose one of "
        f"{', '.join(_NODE_IMAGES)} (the last number may be left out), or give --kind-image."
    )


def is_version(actual: str, wanted: str) -> bool:
    """`wanted` is a minor or a patch version."""
    have, want = (each.strip().removeprefix("v").split(".") for each in (actual, wanted))
    return len(want) >= 2 and have[: len(want)] == want


def _docker_lack() -> Lack | None:
    if not shutil.which("docker"):
        return Lack("docker is not on PATH", "Install Docker Engine or Docker Desktop.")
    try:
        docker("version", "--format={{.Server.Version}}", timeout=30)
    except CommandFailed as failure:
        cause = failure.output or str(failure)
        remedy = "Start Docker, or point DOCKER_HOST or the Docker context at one that runs."
        if "permission denied" in cause.lower():
            remedy = "Add your user to the group `docker`, and log in again."
        return Lack(f"Docker does not answer: {cause}", remedy)
    return None

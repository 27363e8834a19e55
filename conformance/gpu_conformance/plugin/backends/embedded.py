"""`--backend embedded`."""

import os

import pytest

from gpu_conformance.cluster import control_plane
from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools import prefetch

REPEATED = ("gpus",)
_MOST_WORKERS = 4


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--gpus",
        choices=("auto", "fake", "real"),
        help="auto (the default) uses real GPUs where there are some; real insists on them",
    )


def default_workers(config: pytest.Config) -> int:
    """Each worker has a control plane of its own, and spends much of its time in holds."""
    return min((os.cpu_count() or 1) + 1, _MOST_WORKERS)


def make_backend(config: pytest.Config, target: Target) -> Backend:
    version = config.option.kubernetes_version
    prefetch(control_plane.PROGRAMS, version)
    prefetch(("kubectl", "kustomize"))
    return Embedded(target.programs(), version, config.option.gpus or "auto")

"""Finds the programs that the harness runs: in the user's folder, else pinned, else on PATH."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.tools import cache, pins
from gpu_conformance.tools.pins import DEFAULT_KUBERNETES_VERSION, KUBERNETES_VERSIONS

__all__ = [
    "DEFAULT_KUBERNETES_VERSION",
    "KUBERNETES_VERSIONS",
    "available",
    "cached",
    "prefetch",
    "program",
]


def program(name: str, kubernetes_version: str | None = None) -> Path:
    """The program's path. The first call for a pinned program downloads it."""
    source = _source(name, kubernetes_version)
    if source is None:
        raise InputError(
            f"{name} has no pinned build for {pins.host_subdir()} and is not on PATH. "
            "Install it, or put it in a folder and name that in GPU_CONFORMANCE_BIN."
        )
    return (
        source
        if isinstance(source, Path)
        else cache.ensure(source) / "bin" / (source.binary or name)
    )


def prefetch(names: Iterable[str], kubernetes_version: str | None = None) -> None:
    """Download now, so that no deadline runs while a program is still on its way."""
    for name in names:
        program(name, kubernetes_version)


def available(name: str, kubernetes_version: str | None = None) -> bool:
    """Whether the program is here or can be downloaded. Downloads nothing."""
    return _source(name, kubernetes_version) is not None


def cached(name: str, kubernetes_version: str | None = None) -> bool:
    """Whether `program` would answer without the network."""
    source = _source(name, kubernetes_version)
    return cache.is_intact(source) if isinstance(source, pins.Pin) else source is not None


def _source(name: str, kubernetes_version: str | None) -> Path | pins.Pin | None:
    if name not in pins.PROGRAMS:
        raise HarnessError(f"{name} is not one of {', '.join(sorted(pins.PROGRAMS))}")
    return _supplied(name) or pins.pin_for(name, kubernetes_version) or _on_path(name)


def _supplied(name: str) -> Path | None:
    chosen = os.environ.get("GPU_CONFORMANCE_BIN")
    if not chosen:
        return None
    path = Path(chosen).expanduser().absolute() / name
    if not path.parent.is_dir():
        raise InputError(f"GPU_CONFORMANCE_BIN names {chosen}, which is not a folder.")
    if not path.is_file():
        return None
    if not os.access(path, os.X_OK):
        raise InputError(f"{path} (from GPU_CONFORMANCE_BIN) is not executable: chmod +x it.")
    return path


def _on_path(name: str) -> Path | None:
    found = shutil.which(name)
    return Path(found).absolute() if found else None

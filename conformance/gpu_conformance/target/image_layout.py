"""Reads an unpacked `docker save` archive or OCI layout into a root filesystem and settings."""

import hashlib
import json
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpu_conformance.target.image_layers import BadArchive, inside, unpack

_MAX_INDEX_DEPTH = 8


def host_platform() -> str:
    machine = platform.machine().lower()
    return "linux/" + {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def is_layout(folder: Path) -> bool:
    return (folder / "oci-layout").is_file() or (folder / "manifest.json").is_file()


def assemble(layout: Path, rootfs: Path) -> dict[str, Any]:
    """Fills `rootfs`. Returns the fields of an `Image`, with the image's id as its digest."""
    if not is_layout(layout):
        raise BadArchive(
            "it holds neither manifest.json nor oci-layout. Make it with `docker save`, or, if "
            "it holds a root filesystem, unpack it and name the folder"
        )
    try:
        config_file, layers = _choose(layout)
        config = json.loads(config_file.read_bytes())
        rootfs.mkdir()
        for layer, digest in zip(layers, config["rootfs"]["diff_ids"] or [], strict=True):
            if unpack(layer, rootfs) != digest:
                raise BadArchive(f"the layer {digest} is damaged: its content has another hash")
        settings = config.get("config") or {}
        return {
            "digest": f"sha256:{hashlib.sha256(config_file.read_bytes()).hexdigest()}",
            "env": dict(entry.partition("=")[::2] for entry in settings.get("Env") or []),
            "entrypoint": settings.get("Entrypoint") or [],
            "cmd": settings.get("Cmd") or [],
            "workdir": settings.get("WorkingDir") or "/",
        }
    except (FileNotFoundError, IsADirectoryError) as error:
        raise BadArchive(f"it lacks the file {Path(error.filename).name}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadArchive(f"its manifest or configuration is malformed ({error!r})") from error


def _choose(layout: Path) -> tuple[Path, list[Path]]:
    if (layout / "oci-layout").is_file():
        images = dict(_oci_images(layout, inside(layout, "index.json"), 0))
    else:
        images = {
            inside(layout, entry["Config"]): [inside(layout, n) for n in entry["Layers"] or []]
            for entry in json.loads(inside(layout, "manifest.json").read_bytes())
        }
    platforms = {config: _platform(config) for config in images}
    fitting = [config for config in images if platforms[config] in (host_platform(), None)]
    if len(fitting) > 1:
        raise BadArchive(f"it holds {len(fitting)} images. Save only the operator's")
    if not fitting:
        found = ", ".join(sorted(map(str, platforms.values()))) or "none"
        raise BadArchive(f"it has no image for {host_platform()} (found: {found})")
    return fitting[0], images[fitting[0]]


def _platform(config_file: Path) -> str | None:
    config = json.loads(config_file.read_bytes())
    architecture = config.get("architecture")
    return f"{config.get('os') or 'linux'}/{architecture}" if architecture else None


def _oci_images(layout: Path, file: Path, depth: int) -> Iterator[tuple[Path, list[Path]]]:
    def blob(descriptor: dict[str, str]) -> Path:
        return inside(layout, "blobs/" + descriptor["digest"].replace(":", "/"))

    if depth > _MAX_INDEX_DEPTH:
        raise BadArchive(f"its indexes nest deeper than {_MAX_INDEX_DEPTH}")
    document = json.loads(file.read_bytes())
    if "manifests" in document:
        # Docker lists every platform of an image, but saves only those that it has pulled.
        for child in filter(Path.is_file, map(blob, document["manifests"])):
            yield from _oci_images(layout, child, depth + 1)
    elif blob(document["config"]).is_file():
        yield blob(document["config"]), [blob(layer) for layer in document["layers"] or []]

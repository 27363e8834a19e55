"""Turns a registry reference, an image archive or a folder into a root filesystem to run."""

import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_conformance.errors import InputError
from gpu_conformance.paths import cache_dir
from gpu_conformance.target.image_digest import file_digest, folder_digest
from gpu_conformance.target.image_layers import BadArchive, unpack
from gpu_conformance.target.image_layout import assemble, host_platform, is_layout
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import CommandFailed, local_env, run
from gpu_conformance.tools.store import fill_once

_PULL_SECONDS = 1800
_LOOKS_LIKE_A_PATH = re.compile(r"^[./~]|^[^:]*\.(tar|tgz|tar\.\w+)$")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


@dataclass(frozen=True)
class Image:
    """`digest` is the registry's, an archive's image id, or the hash of a folder's content."""

    reference: str
    rootfs: Path
    digest: str
    env: dict[str, str]
    entrypoint: tuple[str, ...]
    cmd: tuple[str, ...]
    workdir: str


def resolve_image(ref: str) -> Image:
    """A path that exists wins over a registry reference. Never write to the `rootfs`."""
    if not ref.strip():
        raise InputError("The image reference is empty. Name an image, an archive or a folder.")
    path = (Path(ref).expanduser() if ref.startswith("~/") else Path(ref)).absolute()
    try:
        if path.is_file():
            return _cached(ref, file_digest(path), lambda folder: _from_archive(path, folder))
        if path.is_dir() and is_layout(path):
            return _cached(ref, folder_digest(path), lambda to: assemble(path, to / "rootfs"))
        if path.is_dir():
            return Image(ref, path.resolve(), folder_digest(path), {}, (), (), "/")
        if looks_like_a_path(ref):
            raise InputError(f"The image {ref} does not exist. Looked for {path}.")
        name, _, digest = ref.partition("@")
        digest = digest or _crane(ref, "digest", "--", ref).strip()
        if not _DIGEST.fullmatch(digest):
            raise InputError(f"The image {ref} needs `sha256:` and 64 hex digits after its `@`.")
        return _cached(ref, digest, lambda folder: _from_registry(name, digest, folder))
    except (BadArchive, OSError) as error:
        raise InputError(f"Cannot use the image {ref}: {error}.") from error


def looks_like_a_path(ref: str) -> bool:
    return bool(_LOOKS_LIKE_A_PATH.search(ref))


def _cached(ref: str, key: str, build: Callable[[Path], dict[str, Any]]) -> Image:
    folder = cache_dir() / "images" / re.sub("[:/]", "-", f"{key}-{host_platform()}")

    def is_intact() -> bool:
        try:
            record = json.loads((folder / "image.json").read_bytes())
            return bool(record["listing"] == folder_digest(folder / "rootfs", sizes_only=True))
        except (OSError, ValueError, LookupError, TypeError):
            return False

    def fill(partial: Path) -> None:
        partial.chmod(0o700)  # The image may have come with the user's credentials.
        record = build(partial)
        shutil.rmtree(partial / "layout", ignore_errors=True)
        record["listing"] = folder_digest(partial / "rootfs", sizes_only=True)
        (partial / "image.json").write_text(json.dumps(record, indent=2))

    fill_once(folder, is_intact, fill)
    record = json.loads((folder / "image.json").read_bytes())
    return Image(
        reference=ref,
        rootfs=folder / "rootfs",
        digest=record["digest"],
        env=record["env"],
        entrypoint=tuple(record["entrypoint"]),
        cmd=tuple(record["cmd"]),
        workdir=record["workdir"],
    )


def _from_archive(archive: Path, folder: Path) -> dict[str, Any]:
    unpack(archive, folder / "layout")
    return assemble(folder / "layout", folder / "rootfs")


def _from_registry(name: str, digest: str, folder: Path) -> dict[str, Any]:
    print(f"Pulling {name} ({digest[:19]})", file=sys.stderr, flush=True)
    # By digest, in case the tag has moved since it was looked up.
    pull = ("pull", "--format=oci", f"--platform={host_platform()}", "--", f"{name}@{digest}")
    _crane(name, *pull, str(folder / "layout"), timeout=_PULL_SECONDS)
    return assemble(folder / "layout", folder / "rootfs") | {"digest": digest}


def _crane(ref: str, *arguments: str, timeout: float = 120) -> str:
    try:
        return run([program("crane"), *arguments], env=local_env(), timeout=timeout)
    except CommandFailed as error:
        cause = str(error) if error.timed_out else error.output.rpartition("Error: ")[2]
        remedy = "Check the reference and the network, or name an image archive or a folder."
        if re.search("UNAUTHORIZED|DENIED|status code 40[13]", cause):
            remedy = "Check the reference, and log in with `docker login` or `crane auth login`."
        elif "no space left" in cause:
            remedy = "Free some disk space, or name another folder in GPU_CONFORMANCE_CACHE."
        raise InputError(f"Cannot pull the image {ref}: {cause}\n{remedy}") from None

"""Keeps each pin unpacked in the cache, and notices when its files have changed."""

import errno
import hashlib
import json
import os
import shutil
from functools import partial
from pathlib import Path

from gpu_conformance.errors import HarnessError
from gpu_conformance.paths import cache_dir
from gpu_conformance.tools.pins import Pin
from gpu_conformance.tools.store import fill_once

_MANIFEST = "manifest.json"


def ensure(pin: Pin) -> Path:
    """The pin's folder, downloaded if it is missing or damaged."""
    fill_once(_folder(pin), partial(is_intact, pin), partial(_install, pin))
    return _folder(pin)


def is_intact(pin: Pin) -> bool:
    folder = _folder(pin)
    try:
        files = json.loads((folder / _MANIFEST).read_bytes())
        return all(os.access(folder / "bin" / name, os.X_OK) for name in pin.files) and all(
            _unchanged(folder / name, **facts) for name, facts in files.items()
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def _folder(pin: Pin) -> Path:
    key = hashlib.sha256("".join(p.sha256 for p in pin.packages).encode()).hexdigest()
    return cache_dir() / "tools" / f"{pin.packages[0].name}-{key[:8]}"


def _unchanged(path: Path, size: int, mtime: int, sha256: str) -> bool:
    # Hashing is for files that were written since, or copied from another machine.
    status = path.stat()
    return status.st_size == size and (status.st_mtime == mtime or _sha256(path) == sha256)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _install(pin: Pin, folder: Path) -> None:
    # Imported here because rattler and rich would slow every run with a filled cache.
    from gpu_conformance.tools.download import download

    scratch = folder / "scratch"
    scratch.mkdir()
    (folder / "bin").mkdir()
    for package in pin.packages:
        archive, unpacked = scratch / package.file, scratch / package.name
        download(package, archive)
        _extract(archive, unpacked)
        for path in [*(unpacked / "bin" / n for n in pin.files), *unpacked.glob("lib/*.so*")]:
            if os.path.lexists(path):
                (folder / path.parent.name).mkdir(exist_ok=True)
                path.rename(folder / path.relative_to(unpacked))
    shutil.rmtree(scratch)
    for name in pin.files:
        if not (folder / "bin" / name).is_file():
            raise HarnessError(f"{pin.packages[0].file} holds no bin/{name}")
    files = {str(path.relative_to(folder)): _seal(path) for path in sorted(folder.glob("*/*"))}
    (folder / _MANIFEST).write_text(json.dumps(files, indent=2))


def _seal(path: Path) -> dict[str, int | str]:
    # A fixed time in the past: any later write differs from it, and tar and cp -a keep it.
    mtime = 1_000_000_000
    os.utime(path, (mtime, mtime))
    with path.open("rb") as file:
        os.fsync(file.fileno())
    return {"size": path.stat().st_size, "mtime": mtime, "sha256": _sha256(path)}


def _extract(archive: Path, folder: Path) -> None:
    from rattler.package_streaming import extract, extract_tar_bz2

    try:
        if archive.suffix == ".conda":
            extract(archive, folder)
        else:
            with archive.open("rb") as file:  # Despite its annotations, it takes no paths.
                extract_tar_bz2(file, str(folder))  # type: ignore[arg-type]
    except Exception as error:
        # rattler reports no errno, so ask the disk whether it was the cause.
        if shutil.disk_usage(archive).free < 2**20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise HarnessError(f"Cannot unpack {archive.name}: {error}") from error

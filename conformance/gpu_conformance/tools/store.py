"""Fills a folder of the cache so that readers see all of it or none, whoever else is filling."""

import errno
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from gpu_conformance.errors import InputError


def fill_once(folder: Path, is_intact: Callable[[], bool], fill: Callable[[Path], None]) -> None:
    """Unless the folder is intact, have `fill` make it elsewhere, and move it into place."""
    if is_intact():  # Before the lock, which a read-only cache cannot take.
        return
    partial = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if is_intact():
                return
            _remove(partial)  # Left by a run that was killed.
            partial.mkdir()
            try:
                fill(partial)
                _remove(folder)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = "Free some disk space" if full else "Make it writable"
        raise InputError(
            f"Cannot write {folder.name} to the cache {folder.parent}: {error.strerror or error}. "
            f"{remedy}, or name another folder in GPU_CONFORMANCE_CACHE."
        ) from error


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()

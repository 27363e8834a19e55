"""Hashes a folder by what it holds, not by where it is, who owns it or when it was written."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def folder_digest(folder: Path, *, sizes_only: bool = False) -> str:
    """`sizes_only` opens no file: enough to notice one that is missing or cut short."""
    digest = hashlib.sha256()
    for name, entry in _walk(str(folder), ""):
        status = entry.stat(follow_symlinks=False)
        if entry.is_symlink():
            content = f"link {Path(entry).readlink()}"
        elif stat.S_ISREG(status.st_mode):
            kind = "program" if status.st_mode & stat.S_IXUSR else "file"
            content = f"{kind} {status.st_size if sizes_only else file_digest(Path(entry))}"
        else:
            content = "folder" if entry.is_dir() else "special"
        digest.update(os.fsencode(f"{name}\0{content}\0"))
    return f"sha256:{digest.hexdigest()}"


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in sorted(os.scandir(folder), key=lambda each: each.name):
        yield prefix + entry.name, entry
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{prefix}{entry.name}/")

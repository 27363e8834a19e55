"""Applies tar layers to a folder as if that folder were `/`, so nothing lands outside it."""

import bz2
import gzip
import hashlib
import lzma
import os
import shutil
import sys
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from gpu_conformance.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_MAX_LINKS = 40
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    # A zstd stream may begin with a skippable frame, as those of pzstd do.
    **{(0x184D2A50 + n).to_bytes(4, "little"): zstd.open for n in range(16)},
}
_DAMAGE = (
    tarfile.TarError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
    zstd.ZstdError,
    ValueError,
)


class BadArchive(InputError):
    """Says what is wrong. The caller adds which image or chart it was."""


def unpack(archive: Path, root: Path, *, links: bool = True) -> str:
    """Lays the archive over `root`, and returns the digest of the uncompressed tar."""
    root.mkdir(exist_ok=True)
    layer = _Layer(root)
    try:
        with _decompressed(archive) as file:
            stream = _Hashing(file)
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", bufsize=2**16) as tar:
                for member in tar:
                    if links or not (member.issym() or member.islnk()):
                        layer.add(member, tar)
            while stream.read(2**16):
                pass
    except _DAMAGE as error:
        raise BadArchive(f"it is damaged or not a tar archive ({error})") from error
    except (NotADirectoryError, FileExistsError) as error:
        raise BadArchive("it puts an entry below a file") from error
    return f"sha256:{stream.hash.hexdigest()}"


def inside(root: Path, name: str | PurePosixPath) -> Path:
    """Where `name` leads when `root` is `/`. No part of the result is a link."""
    here, pending, links = root, str(name).split("/"), 0
    while pending:
        part = pending.pop(0)
        if part == "..":
            here = here if here == root else here.parent
        elif part in ("", ".") or not (here / part).is_symlink():
            here /= part
        elif (links := links + 1) > _MAX_LINKS:
            raise BadArchive(f"{name} leads into a loop of symbolic links")
        else:
            target = (here / part).readlink()
            pending[:0] = str(target).split("/")
            here = root if target.is_absolute() else here
    return here


def _decompressed(archive: Path) -> IO[bytes]:
    with archive.open("rb") as file:
        head = file.read(8)
    opener = next((each for magic, each in _OPENERS.items() if head.startswith(magic)), open)
    return cast(IO[bytes], opener(archive, "rb"))


class _Hashing:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.hash = hashlib.sha256()

    def read(self, size: int) -> bytes:
        data = self._file.read(size)
        self.hash.update(data)
        return data


class _Layer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._written: set[Path] = set()

    def add(self, member: tarfile.TarInfo, tar: tarfile.TarFile) -> None:
        path = self._locate(member.name)
        if path == self._root:
            return
        if path.name == _OPAQUE:
            self._written.update(path.parents)
            self._hide(path.parent)
        elif path.name.startswith(_WHITEOUT):
            hidden = path.name.removeprefix(_WHITEOUT)
            if hidden in ("", ".", ".."):
                raise BadArchive(f"the whiteout {member.name!r} names no entry")
            self._hide(path.with_name(hidden))
        else:
            self._write(path, member, tar)
            self._written.update((path, *path.parents))

    def _locate(self, name: str) -> Path:
        """The last part is not followed: an entry replaces a link, never writes through it."""
        path = PurePosixPath("/", name)
        if ".." in path.parts:
            raise BadArchive(f"the entry {name!r} points outside the archive")
        return inside(self._root, path.parent) / path.name

    def _hide(self, path: Path) -> None:
        """A whiteout hides lower layers only, wherever it stands in its own."""
        if path not in self._written:
            _remove(path)
        elif _is_folder(path):
            for child in list(path.iterdir()):
                self._hide(child)

    def _write(self, path: Path, member: tarfile.TarInfo, tar: tarfile.TarFile) -> None:
        # The owner can always read and delete; nobody else can write; setuid is dropped.
        mode = member.mode & 0o755 | 0o600
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (member.isdir() and _is_folder(path)):
            _remove(path)
        if member.isdir():
            path.mkdir(exist_ok=True)
            path.chmod(mode | 0o700)
        elif member.issym():
            path.symlink_to(member.linkname)
        elif member.islnk():
            original = self._locate(member.linkname)
            if _is_folder(original) or not os.path.lexists(original):
                raise BadArchive(f"{member.name!r} is a hard link to no file in the archive")
            os.link(original, path, follow_symlinks=False)
        elif member.isreg() and (content := tar.extractfile(member)):
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(mode)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()

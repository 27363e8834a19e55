"""A container's `host_files`, as the files of a folder."""

import os
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from urllib.parse import quote, unquote

from gpu_conformance.node.changes import Changes

# On a real node, containers share it where their pods mount the host's folder of that name.
HOST_FOLDER = Path("/run/gpu-conformance")
_SUFFIX = ".txt"


class FolderFiles(MutableMapping[str, str]):
    def __init__(self, folder: Path, changes: Changes) -> None:
        self._folder = folder
        self._changes = changes

    def __getitem__(self, name: str) -> str:
        try:
            return self._path(name).read_bytes().decode(errors="replace")
        except FileNotFoundError:
            raise KeyError(name) from None

    def __setitem__(self, name: str, text: str) -> None:
        # Another container must never read half of it.
        draft = self._path(name).with_name(f".{os.urandom(8).hex()}")
        draft.write_text(text)
        draft.replace(self._path(name))
        self._changes.announce()

    def __delitem__(self, name: str) -> None:
        try:
            self._path(name).unlink()
        except FileNotFoundError:
            raise KeyError(name) from None
        self._changes.announce()

    def __iter__(self) -> Iterator[str]:
        return (unquote(path.stem) for path in self._folder.glob(f"*{_SUFFIX}"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _path(self, name: str) -> Path:
        return self._folder / (quote(name, safe="") + _SUFFIX)

"""A simulated machine's files: one tree in the cluster's folder, which all its pods share."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from gpu_conformance.node.changes import Changes
from gpu_conformance.node.host_files import HOST_FOLDER, FolderFiles

DEVICE_PLUGINS = "/var/lib/kubelet/device-plugins"
_LOST_IN_A_REBOOT = ("/run", "/tmp", "/dev", "/proc", "/sys", DEVICE_PLUGINS)
_MOST_LINKS = 40


def within(root: Path, name: str) -> Path:
    """The path that `name` means with `root` as its root. A container's link never leads out."""
    parts: list[str] = []
    pending, links = name.split("/"), 0
    while pending:
        part = pending.pop(0)
        if part == "..":
            del parts[-1:]
        elif part in ("", "."):
            continue
        elif not (path := root.joinpath(*parts, part)).is_symlink():
            parts.append(part)
        elif (links := links + 1) > _MOST_LINKS:
            raise OSError(f"{name} leads into a loop of symbolic links")
        else:
            pending[:0] = str(target := path.readlink()).split("/")
            parts = [] if target.is_absolute() else parts
    return root.joinpath(*parts)


def short_path(stack: ExitStack, path: Path) -> str:
    """Another name for it until `stack` closes. A socket's address holds only 107 characters."""
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    stack.callback(os.close, descriptor)
    return f"/proc/self/fd/{descriptor}"


class HostTree:
    """Nothing is made on disk before it is needed, since most nodes run only models."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_mounted = False

    def path(self, name: str) -> Path:
        return within(self._root, name) if self._is_mounted else self._root / name.lstrip("/")

    def folder(self, name: str) -> Path:
        """For a sandbox to mount, or for a program of the node to serve in."""
        if not self._is_mounted:
            for each in ("run", "var"):
                (self._root / each).mkdir(parents=True, exist_ok=True)
            (self._root / "var/run").symlink_to("../run")
            self._is_mounted = True
        (path := self.path(name)).mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: str, content: str | bytes) -> Path:
        """In place, so that a container that has mounted the file sees the change."""
        self.folder(str(Path(name).parent))
        path = self.path(name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def link(self, name: str, target: str) -> None:
        path = self.folder(str(Path(name).parent)) / Path(name).name
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def remove(self, name: str) -> None:
        if (path := self.path(name)).is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)

    def reboot(self) -> None:
        for name in _LOST_IN_A_REBOOT:
            self.remove(name)


class HostFiles(FolderFiles):
    """A name that begins with /run/ is that file of the tree. Others share a folder there."""

    def __init__(self, tree: HostTree, changes: Changes) -> None:
        super().__init__(tree.path(str(HOST_FOLDER)), changes)
        self._tree = tree

    def __setitem__(self, name: str, text: str) -> None:
        self._path(name).parent.mkdir(parents=True, exist_ok=True)
        super().__setitem__(name, text)

    def __iter__(self) -> Iterator[str]:
        yield from super().__iter__()
        run = self._tree.path("/run")
        files = (p for p in run.rglob("*") if p.parent != self._folder and not p.is_symlink())
        yield from (f"/run/{path.relative_to(run)}" for path in files if path.is_file())

    def _path(self, name: str) -> Path:
        own = name if name.startswith("/run/") else f"{HOST_FOLDER}/{super()._path(name).name}"
        return self._tree.path(own)

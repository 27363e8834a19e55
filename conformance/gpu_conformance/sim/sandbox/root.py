"""Plans a sandbox's file tree as bubblewrap arguments, without writing to the image.

A mount needs something to be mounted on. Where a read-only folder lacks that, the folder is
rebuilt in memory from its entries. Unlike an overlay, this needs no particular kernel.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gpu_conformance.errors import InputError

_MAX_LINKS = 40
_PRIVATE = {"proc": "--proc", "dev": "--dev", "tmp": "--tmpfs"}
# Where programs are used to making files. Each entry of such a folder takes a mount of its own.
_WRITABLE = ("/", "/etc", "/run", "/var", "/var/lib", "/var/log", "/var/tmp")
_KERNELS_PROC = ".proc"


@dataclass(frozen=True)
class Mount:
    source: Path
    destination: str
    writable: bool = False


@dataclass
class _Entry:
    """A path in the sandbox. It shows `source`, except for what `children` lay over it."""

    source: Path | None
    writable: bool = False
    mounted: bool = False
    private: str | None = None
    # A folder of the image in which new files can be made.
    takes_files: bool = False
    children: dict[str, "_Entry"] = field(default_factory=dict)

    def child(self, name: str) -> "_Entry":
        if name in self.children:
            return self.children[name]
        return _Entry(self.source / name if self.has(name) and self.source else None, self.writable)

    def has(self, name: str) -> bool:
        return self.source is not None and os.path.lexists(self.source / name)

    @property
    def is_file(self) -> bool:
        return self.source is not None and not self.source.is_dir()


def is_new_in_proc(mount: Mount) -> bool:
    """The kernel's /proc takes no new entry, and some kernels lack /proc/modules."""
    path = Path(mount.destination)
    return path.parent == Path("/proc") and not path.exists()


def root_arguments(
    rootfs: Path, mounts: Sequence[Mount], workdir: str, writable: bool = False
) -> list[str]:
    if not rootfs.is_dir():
        raise InputError(f"The image's root filesystem {rootfs} is not a folder.")
    root = _Entry(rootfs.resolve(), mounted=True)
    for name, option in _PRIVATE.items():
        root.children[name] = _Entry(None, writable=True, private=option)
    links = _proc_of_links(root, mounts) if any(map(is_new_in_proc, mounts)) else []
    for folder in (*_WRITABLE, workdir) if writable else ():
        entry = _reach(root, folder)
        entry.takes_files = not entry.is_file
    # Outer mounts first, or they would hide the inner ones.
    for mount in sorted(mounts, key=lambda each: len(_resolve(root, each.destination))):
        _lay(root, mount)
    _reach(root, workdir)  # A container runtime makes a missing working directory too.
    return [*_arguments(root, PurePosixPath("/")), *links]


def _proc_of_links(root: _Entry, mounts: Sequence[Mount]) -> list[str]:
    """Makes /proc a plain folder that links to the kernel's entries, except to processes."""
    root.children[_KERNELS_PROC] = root.children["proc"]
    root.children["proc"] = _Entry(None, writable=True, private="--tmpfs")
    laid = {mount.destination for mount in mounts}
    kept = (p for p in Path("/proc").iterdir() if not (p.name.isdigit() or str(p) in laid))
    return [word for p in kept for word in ("--symlink", f"/{_KERNELS_PROC}/{p.name}", str(p))]


def _lay(root: _Entry, mount: Mount) -> None:
    what = f"Cannot mount {mount.source} at {mount.destination}"
    if not mount.source.exists():
        raise InputError(f"{what}: the source does not exist.")
    if not mount.destination.startswith("/") or not _resolve(root, mount.destination):
        raise InputError(f"{what}: the destination must be an absolute path below /.")
    entry = _reach(root, mount.destination)
    if entry.source and entry.is_file == mount.source.is_dir():
        kind = "file" if entry.is_file else "folder"
        raise InputError(f"{what}: the destination is a {kind}, so the source must be one too.")
    entry.source, entry.writable = mount.source.resolve(), mount.writable
    entry.mounted, entry.private, entry.takes_files = True, None, False
    entry.children.clear()


def _reach(root: _Entry, path: str) -> _Entry:
    entry = root
    for name in _resolve(root, path):
        if entry.is_file:
            raise InputError(f"Cannot make {path} in the image: a file stands in the way.")
        entry = entry.children.setdefault(name, entry.child(name))
    return entry


def _resolve(root: _Entry, path: str) -> list[str]:
    """The path's parts, with links followed as the sandboxed program would follow them."""
    trail: list[tuple[str, _Entry]] = []
    pending, links = path.split("/"), 0
    while pending:
        name = pending.pop(0)
        if name == "..":
            del trail[-1:]
        elif name not in ("", "."):
            entry = (trail[-1][1] if trail else root).child(name)
            if not (entry.source and entry.source.is_symlink()):
                trail.append((name, entry))
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise InputError(f"{path} leads into a loop of symbolic links in the image.")
            target = entry.source.readlink()
            pending[:0] = str(target).split("/")
            if target.is_absolute():
                trail.clear()
    return [name for name, _ in trail]


def _arguments(entry: _Entry, path: PurePosixPath, shown: bool = False) -> Iterator[str]:
    """`shown`: a mount further up already shows the entry's source here."""
    lacking = any(not entry.has(name) for name in entry.children)
    is_fixed = entry.source is not None and not entry.writable
    rebuilt = not path.name or (is_fixed and (lacking or entry.takes_files))
    if entry.private:
        yield from (entry.private, str(path))
        # Bubblewrap leaves the kernel's settings writable, which root needs no capability for.
        yield from ("--ro-bind", "/proc/sys", str(path / "sys")) * (entry.private == "--proc")
    elif entry.source is None:
        yield from ("--dir", str(path))
    elif rebuilt:
        if path.name:  # The root is in memory already.
            yield from ("--tmpfs", str(path))
        for source in sorted(entry.source.iterdir()):
            if source.name in entry.children:
                continue
            if source.is_symlink():
                yield from ("--symlink", str(source.readlink()), str(path / source.name))
            else:
                yield from ("--ro-bind", str(source), str(path / source.name))
    elif entry.mounted or not shown:
        yield from ("--bind" if entry.writable else "--ro-bind", str(entry.source), str(path))
    for name, child in entry.children.items():
        yield from _arguments(child, path / name, shown=not rebuilt)
    if rebuilt and not entry.takes_files:
        yield from ("--remount-ro", str(path))

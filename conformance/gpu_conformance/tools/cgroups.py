"""How much memory this process and its children may use."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

# Past memory.high the kernel throttles. In v1, memory.stat also knows of ancestors out of sight.
_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes", "memory.stat")
_LIMIT = re.compile(r"^(?:hierarchical_memory_limit )?(\d+)$", re.MULTILINE)
_MOUNT = re.compile(r"^(?:\S+ ){3}(\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$", re.MULTILINE)


def memory_limit(process: Path = Path("/proc/self")) -> int:
    """In bytes: the least of the machine's memory and the limits of all cgroups around us."""
    limits = [psutil.virtual_memory().total]
    for folder in _memory_cgroups(process):
        for name in _LIMIT_FILES:
            limits += map(int, _LIMIT.findall(_text(folder / name)))
    return min(limits)


def _memory_cgroups(process: Path) -> Iterator[Path]:
    memberships = (line.split(":", 2) for line in _text(process / "cgroup").splitlines())
    paths = {name: path for _, names, path in memberships for name in names.split(",")}
    for root, mount_point, version, options in _MOUNT.findall(_text(process / "mountinfo")):
        if version == "cgroup" and "memory" not in options.split(","):
            continue
        own = PurePosixPath(paths.get("memory" if version == "cgroup" else "", "/"))
        # A container has only its own part of the hierarchy mounted.
        root = _unescaped(root)
        below = own.relative_to(root) if own.is_relative_to(root) else PurePosixPath()
        for each in (below, *below.parents):
            yield Path(_unescaped(mount_point), each)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(errors="surrogateescape")
    return ""

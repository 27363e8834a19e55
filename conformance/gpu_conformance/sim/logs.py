"""Containers' output, with the time of each line, in one file per cluster."""

import time
from pathlib import Path

# An operator that floods its log must not fill the disk.
_MOST_BYTES = 32 * 1024 * 1024
_LONGEST_LINE = 4000


def log_file(folder: Path) -> Path:
    return folder / "containers.log"


class ContainerLog:
    """Lines read `<seconds since the epoch> <pod>/<container> <text>`."""

    def __init__(self, folder: Path, source: str) -> None:
        self._path = log_file(folder)
        self._source = source

    def write(self, text: str) -> None:
        prefix = f"{time.time():.3f} {self._source} "
        with self._path.open("a", encoding="utf-8") as log:
            if log.tell() < _MOST_BYTES:
                log.writelines(f"{prefix}{line[:_LONGEST_LINE]}\n" for line in text.splitlines())
                if log.tell() >= _MOST_BYTES:
                    log.write(f"{prefix}(the log is full; the rest is dropped)\n")

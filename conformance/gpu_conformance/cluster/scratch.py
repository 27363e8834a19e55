"""Temporary folders that say whether their run is alive, so that `clean` can tell.

The run holds a lock on a file in the folder. The kernel drops it however the run ends.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PREFIX = "gpu-conformance-"
_LOCK = ".run"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name,
        Path(name, _LOCK + "-unlocked").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).rename(Path(name, _LOCK))
        yield Path(name)


def remove_abandoned() -> list[Path]:
    """A folder that has no lock file is not known to be ours, and stays."""
    folders = sorted(filter(_is_abandoned, Path(tempfile.gettempdir()).glob(_PREFIX + "*")))
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    return [folder for folder in folders if not folder.exists()]


def _is_abandoned(folder: Path) -> bool:
    try:
        if folder.is_symlink() or folder.stat().st_uid != os.getuid():
            return False
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True

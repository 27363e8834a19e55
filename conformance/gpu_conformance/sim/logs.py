"""Containers' output, with the time of each line, in one file per cluster."""

import asyncio
import os
import time
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

# An operator that floods its log must not fill the disk.
_MOST_BYTES = 32 * 1024 * 1024
# Beyond that only reports of crashes are kept, which a verdict rests on.
_ROOM_FOR_CRASHES = 1024 * 1024
# How Go and Python begin to report a crash, and controller-runtime one that it has recovered.
TRACEBACK = "Traceback (most recent call last)"
# How the simulator reports a bug in an agent that it runs as a coroutine.
AGENT_CRASH = "The agent crashed: "
_CRASH_BEGINNINGS = (
    "panic: ",
    "fatal error: ",
    TRACEBACK,
    f"  + Exception Group {TRACEBACK}",
    AGENT_CRASH,
)
# How the kubelet begins to report a change in a probe's outcome.
PROBE_FAILS, PROBE_PASSES = "The kubelet sees a failure of the ", "The kubelet sees a pass of the "
_RECOVERED = "Observed a panic"
_LONGEST_LINE = 4000


def log_file(folder: Path) -> Path:
    return folder / "containers.log"


def reports_crash(line: str) -> bool:
    return line.startswith(_CRASH_BEGINNINGS) or _RECOVERED in line


def agent_crash(error: Exception) -> str:
    """One line for the verdict, and then the traceback."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f" ({Path(frame.filename).name}, line {frame.lineno})"
    headline = f"{AGENT_CRASH}{type(error).__name__}: {error}{place}"
    return "\n".join([headline, *traceback.format_exception(error)])


class ContainerLog:
    """Lines read `<seconds since the epoch> <pod>/<container> <text>`."""

    def __init__(self, folder: Path, source: str) -> None:
        self._path = log_file(folder)
        self._source = source

    def write(self, text: str) -> None:
        prefix = f"{time.time():.3f} {self._source} "
        with self._path.open("a", encoding="utf-8") as log:
            if log.tell() >= _MOST_BYTES + _ROOM_FOR_CRASHES:
                return
            was_full = log.tell() >= _MOST_BYTES
            lines = (line for line in text.splitlines() if not was_full or reports_crash(line))
            log.writelines(f"{prefix}{line[:_LONGEST_LINE]}\n" for line in lines)
            if not was_full and log.tell() >= _MOST_BYTES:
                log.write(f"{prefix}(the log is full; from here on only crashes are kept)\n")

    @asynccontextmanager
    async def pipe(self) -> AsyncIterator[IO[bytes]]:
        """For a process to write to."""
        read_end, write_end = os.pipe()
        os.set_blocking(read_end, False)
        unfinished = b""

        def pump() -> None:
            nonlocal unfinished
            with suppress(BlockingIOError):
                lines, _, rest = (unfinished + os.read(read_end, 1 << 16)).rpartition(b"\n")
                unfinished = rest[: 1 << 16]
                self.write(lines.decode(errors="replace"))

        asyncio.get_running_loop().add_reader(read_end, pump)
        with os.fdopen(write_end, "wb") as output:
            try:
                yield output
            finally:
                asyncio.get_running_loop().remove_reader(read_end)
                pump()
                self.write(unfinished.decode(errors="replace"))
                os.close(read_end)

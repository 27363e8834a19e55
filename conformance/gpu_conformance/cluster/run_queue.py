"""For how much of the time some processes could run, by the Linux scheduler's accounts."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_RUNNABLE, _STOPPED = "R", "T"


@dataclass(frozen=True)
class Thread:
    state: str = ""
    # Seconds on a CPU, and seconds in which it was ready for one and got none.
    ran: float = 0.0
    waited: float = 0.0

    def held_up(self, earlier: "Thread", seconds: float) -> float:
        """The kernel adds a wait to its accounts only when the wait ends."""
        is_still_waiting = self.state == earlier.state == _RUNNABLE and self.ran == earlier.ran
        if self.state == _STOPPED or is_still_waiting:
            return seconds
        return min(seconds, self.waited - earlier.waited)


class RunQueue:
    def __init__(self) -> None:
        self._threads: dict[str, Thread] = {}
        self._read_at = time.monotonic()

    def share(self, pids: Iterable[int]) -> float:
        """The part of the time since the last call in which no thread was kept from running."""
        earlier, since = self._threads, self._read_at
        self._threads = {name: each for pid in pids for name, each in _threads_of(pid)}
        self._read_at = time.monotonic()
        seconds = self._read_at - since
        held_up = (
            t.held_up(earlier.get(name, Thread()), seconds) for name, t in self._threads.items()
        )
        return 1 - max([0, *held_up]) / seconds


def _threads_of(pid: int) -> Iterator[tuple[str, Thread]]:
    # A process or a thread may end at any time.
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                state = (task / "stat").read_bytes().rpartition(b")")[2].split()[0].decode()
                ran, waited, _ = map(int, (task / "schedstat").read_text().split())
                yield task.name, Thread(state, ran / 1e9, waited / 1e9)

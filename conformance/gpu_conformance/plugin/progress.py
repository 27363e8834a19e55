"""Saying what is going on whenever the output has been silent for a while. Lines are plain."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pytest

from gpu_conformance.report.text import one_line, some

_FIRST_SECONDS = 5
_AGAIN_SECONDS = 30


class Progress:
    def __init__(self, config: pytest.Config) -> None:
        # A copy, because pytest captures the original during a test.
        self._output = os.dup(2)
        self._doing: dict[str, float] = {}
        self._due = 0.0
        self._line_is_open = False
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tick, daemon=True)
        if config.option.verbose >= 0 and not config.option.pause_on_failure:
            self._thread.start()
        config.add_cleanup(self._stop)

    @contextmanager
    def step(self, what: str) -> Iterator[None]:
        self._begin(what, _FIRST_SECONDS)
        try:
            yield
        finally:
            del self._doing[what]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._line_is_open = True
        self._begin(nodeid.rpartition("::")[2], _AGAIN_SECONDS)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._doing.pop(nodeid.rpartition("::")[2], None)

    def pytest_sessionfinish(self) -> None:
        self._stopped.set()

    def _begin(self, what: str, silence: float) -> None:
        self._due = time.monotonic() + silence
        self._doing[what] = time.monotonic()

    def _tick(self) -> None:
        while not self._stopped.wait(1):
            now, doing = time.monotonic(), self._doing.copy()
            if doing and now >= self._due:
                steps = some([f"{what} ({now - since:.0f} s)" for what, since in doing.items()])
                line = "\n" * self._line_is_open + f"still at: {one_line(steps)}\n"
                with suppress(OSError):
                    os.write(self._output, line.encode())
                self._due, self._line_is_open = now + _AGAIN_SECONDS, False

    def _stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()
        os.close(self._output)

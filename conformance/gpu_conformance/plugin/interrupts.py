"""Ctrl-C and SIGTERM end every process's scenario, so that the report so far can be written."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

import pytest

from gpu_conformance.plugin.remote import is_remote
from gpu_conformance.plugin.run import CHANNEL_INPUT

# How long workers get to undo their changes and stop their clusters.
_WIND_DOWN_SECONDS = 120
# A signal to the process group may also be passed on by a parent, such as make.
_ECHO_SECONDS = 2.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    def __init__(self, config: pytest.Config) -> None:
        self._is_worker = hasattr(config, "workerinput")
        self._first: float | None = None
        self._workers: dict[Any, Callable[[], None]] = {}
        self._earlier = {number: signal.signal(number, self._on_signal) for number in _SIGNALS}

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        """Raises once only: a worker gets the signal from the terminal and from the controller."""
        if self._first is None:
            self._first = time.monotonic()
            raise KeyboardInterrupt
        if not self._is_worker and time.monotonic() - self._first > _ECHO_SECONDS:
            raise KeyboardInterrupt

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if is_remote(node.gateway.spec):
            self._workers[node] = lambda: node.workerinput[CHANNEL_INPUT].send("interrupt")
        else:
            asked = node.gateway.remote_exec("import os; channel.send(os.getpid())")
            self._workers[node] = partial(os.kill, asked.receive(), signal.SIGINT)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """Left to xdist, workers would play on, and be killed 10 s later."""
        running = [node for node in self._workers if not node.channel.isclosed()]
        # Its subclasses are pytest's own ways to stop, as after -x.
        if excinfo.type is KeyboardInterrupt:
            self._first = self._first or time.monotonic()
            for node in running:
                with suppress(OSError):
                    self._workers[node]()
        give_up = time.monotonic() + _WIND_DOWN_SECONDS
        with suppress(KeyboardInterrupt):
            for node in running:
                node.shutdown()
                with suppress(Exception):
                    node.channel.waitclose(max(0, give_up - time.monotonic()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """From here on there is only tidying up, which one signal must not cut short."""
        self._first = self._first or time.monotonic()

    def pytest_unconfigure(self) -> None:
        if not self._is_worker:
            for number, handler in self._earlier.items():
                signal.signal(number, handler)

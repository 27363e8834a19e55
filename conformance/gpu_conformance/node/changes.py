"""Waking everything that waits on a node whenever something about the node changes."""

import asyncio
from collections.abc import AsyncIterator, Callable


class Changes:
    def __init__(self) -> None:
        self._next = asyncio.Event()
        self._waiting: dict[asyncio.Future[None], Callable[[], object]] = {}

    def announce(self) -> None:
        """Call it after the change."""
        self._next.set()
        self._next = asyncio.Event()
        # Each waiter's condition is tested here, which is far cheaper than waking its task.
        for woken, holds in self._waiting.items():
            try:
                if not woken.done() and holds():
                    woken.set_result(None)
            except Exception as error:
                woken.set_exception(error)

    async def __aiter__(self) -> AsyncIterator[None]:
        """Yields now, and again after any change, even one made while the caller was busy."""
        while True:
            upcoming = self._next
            yield
            await upcoming.wait()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            woken = asyncio.get_running_loop().create_future()
            self._waiting[woken] = holds
            try:
                await woken
            finally:
                del self._waiting[woken]

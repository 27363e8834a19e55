"""Waking everything that waits on a node whenever something about the node changes."""

import asyncio
from collections.abc import AsyncIterator, Callable


class Changes:
    def __init__(self) -> None:
        self._next = asyncio.Event()

    def announce(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[None]:
        """Yields now, and again after any change, even one made while the caller was busy."""
        while True:
            upcoming = self._next
            yield
            await upcoming.wait()

    async def until(self, holds: Callable[[], object]) -> None:
        while not holds():
            await self._next.wait()

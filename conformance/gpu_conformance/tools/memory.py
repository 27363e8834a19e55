"""Python's collector, tuned for a process that keeps millions of small containers."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 50_000


def collect_garbage_rarely() -> None:
    """JSON has no cycles, yet by default each 700 of its containers start a search for some."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


@contextmanager
def collecting_no_garbage() -> Iterator[None]:
    """For a history that is read, used and dropped: each search would go through all of it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

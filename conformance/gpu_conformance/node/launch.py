"""Runs `package.module:function` as a program, after planting the defects that were asked for."""

import os
import signal
import sys
from collections.abc import Iterable

from gpu_conformance.node.container import load_entry_point

PLANT_VARIABLE = "GPU_CONFORMANCE_PLANT"


def plant(overrides: Iterable[str]) -> None:
    for override in overrides:
        load_entry_point(override)()


def plant_from_environment() -> None:
    plant(os.environ.get(PLANT_VARIABLE, "").split())


if __name__ == "__main__":
    # A container's first process gets no signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
    plant_from_environment()
    load_entry_point(sys.argv.pop(1))()

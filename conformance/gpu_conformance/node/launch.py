"""Runs `package.module:function` as a program, after planting the defects that were asked for."""

import os
import sys
from collections.abc import Iterable

from gpu_conformance.node.container import load_entry_point

PLANT_VARIABLE = "GPU_CONFORMANCE_PLANT"


def plant(overrides: Iterable[str]) -> None:
    for override in overrides:
        load_entry_point(override)()


if __name__ == "__main__":
    plant(os.environ.get(PLANT_VARIABLE, "").split())
    load_entry_point(sys.argv.pop(1))()

"""From options to a backend. Each module here serves the `--backend` of its name."""

import importlib
import pkgutil
from collections.abc import Sequence
from functools import cache
from typing import Protocol, cast

import pytest

from gpu_conformance.cluster import control_plane
from gpu_conformance.cluster.base import Backend
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools import available


class BackendModule(Protocol):
    # Its options that belong in the command that repeats a verdict.
    REPEATED: Sequence[str]

    def add_options(self, group: pytest.OptionGroup) -> None: ...

    def default_workers(self, config: pytest.Config) -> int: ...

    def make_backend(self, config: pytest.Config, target: Target) -> Backend:
        """Fetches what it needs, and starts nothing. Raises InputError if it cannot work here."""


@cache
def modules() -> dict[str, BackendModule]:
    return {
        each.name: cast(BackendModule, importlib.import_module(f"{__name__}.{each.name}"))
        for each in pkgutil.iter_modules(__path__)
    }


def chosen(config: pytest.Config) -> BackendModule:
    return modules()[chosen_name(config)]


def chosen_name(config: pytest.Config) -> str:
    can_embed = all(map(available, control_plane.PROGRAMS))
    return str(config.option.backend or ("embedded" if can_embed else "kind"))

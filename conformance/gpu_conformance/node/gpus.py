"""The small interface through which node agents reach GPUs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


class GpuError(Exception):
    """The driver or a GPU refused."""


@dataclass(frozen=True)
class MigInstance:
    profile: str
    memory_mib: int


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_mib: int
    compute: tuple[int, int]
    # The most instances of each MIG profile; empty on a GPU without MIG.
    profiles: Mapping[str, int]
    # None while MIG mode is off.
    instances: tuple[MigInstance, ...] | None = None
    # The numbers of the errors (XIDs) that the driver has reported of it.
    errors: tuple[int, ...] = ()


Layout = Sequence[str] | None
"""A GPU's MIG instances by profile; None for MIG mode off."""


class Gpus(Protocol):
    async def read(self) -> list[Gpu]:
        """The devices that the driver shows now; there may be none."""

    async def partition(self, layouts: Sequence[Layout]) -> None:
        """Gives each device, in the order of `read`, its layout."""

"""A vendor's API, translated into the neutral terms that suites and checkers use."""

from gpu_conformance.dialects.base import Dialect
from gpu_conformance.dialects.nvidia import Nvidia
from gpu_conformance.errors import InputError

DIALECTS: dict[str, Dialect] = {"nvidia": Nvidia()}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise InputError(f"unknown dialect '{name}'; there is: {', '.join(DIALECTS)}")
    return DIALECTS[name]

"""Replacing one function of a module or class."""

from collections.abc import Callable
from typing import Any


def around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """The decorated function takes the original as its first argument."""

    def install(override: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments: override(original, *arguments))

    return install


def always(owner: object, name: str, value: object) -> None:
    around(owner, name)(lambda *arguments: value)

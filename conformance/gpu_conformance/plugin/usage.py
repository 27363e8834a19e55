"""Turning bad input into pytest's usage error, which has status 4."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from gpu_conformance.errors import HarnessError, InputError

_ADDED_TWICE = re.compile(
    r"(option dest .* already used by|option names|conflicting option strings?:) "
    r"\W*?(?P<option>--[\w-]+)"
)


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except (InputError, HarnessError, OSError) as error:
        raise pytest.UsageError(str(error)) from None


@contextmanager
def refusing_option_clashes() -> Iterator[None]:
    try:
        yield
    except (ValueError, argparse.ArgumentError) as error:
        refuse_option_clash(error)
        raise


def refuse_option_clash(error: BaseException) -> None:
    """If the error is pytest's or argparse's about an option that was added twice."""
    if found := _ADDED_TWICE.search(str(error)):
        raise pytest.UsageError(
            f"gpu-conformance and a conftest.py or another plugin both define {found['option']}: "
            "rename that one, or keep the scenarios in a folder that it does not apply to"
        ) from None

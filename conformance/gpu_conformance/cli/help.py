"""The help of the commands that take `run`'s options. pytest's own would bury them."""

import argparse
from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import pytest

from gpu_conformance.plugin import options

_OF_PYTEST = (
    "pytest's options work too, such as -m quick, -k EXPRESSION, -n WORKERS, --tx HOST, -q, -x,\n"
    "--lf, --sw, --pdb and --alluredir DIR, and pytest-kind's --kubeconfig FILE, --kind-image REF\n"
    "and --keep-cluster. --help-pytest lists them all."
)


def is_asked(arguments: Sequence[str]) -> bool:
    return not {"-h", "--help"}.isdisjoint(arguments)


def print_help(usage: str, description: str, example: str) -> int:
    parser = argparse.ArgumentParser(
        usage=f"gpu-conformance {usage}",
        description=f"{description}\n\nExample: {example}",
        epilog=_OF_PYTEST,
        add_help=False,
        formatter_class=partial(
            argparse.RawDescriptionHelpFormatter, max_help_position=32, width=100
        ),
    )

    def getgroup(*_: str) -> Any:
        return SimpleNamespace(addoption=parser.add_argument)

    options.add_options(cast(pytest.Parser, SimpleNamespace(getgroup=getgroup)))
    parser.print_help()
    return 0

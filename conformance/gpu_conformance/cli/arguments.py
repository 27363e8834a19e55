"""Options of a command that hands all the others on to pytest."""

import argparse
import textwrap
from typing import NoReturn

from gpu_conformance.errors import InputError

_THE_REST = "Every other option is that of `run`, such as --target, --chart and --backend."


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, example: str) -> None:
        super().__init__(
            f"gpu-conformance {command}",
            description=textwrap.fill(description),
            epilog=f"Example: {example}\n\n{textwrap.fill(_THE_REST)}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

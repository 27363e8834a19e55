"""Options of a command that hands all the others on to pytest."""

import argparse
from typing import NoReturn

from gpu_conformance.errors import InputError

_THE_REST = "Every other option is that of `run`, such as --target, --chart and --backend."


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            f"gpu-conformance {command}",
            description=description,
            epilog=_THE_REST,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

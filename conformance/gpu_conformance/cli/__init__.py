"""The `gpu-conformance` command. Each subcommand is imported only when it is called."""

import sys

from cyclopts import App

from gpu_conformance.errors import HarnessError, InputError

# As pytest's, for a usage error.
_BAD_INPUT = 4

_COMMANDS = {
    "run": "Play the suites, and judge the operator. Takes the options of `pytest suites/`.",
    "judge": "Judge a report's evidence again, with no cluster.",
    "selftest": "Show that every requirement fails on a planted defect.",
}


def main() -> None:
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except (InputError, HarnessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT)


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["run"]:
        from gpu_conformance.cli.run import run

        # Its options are pytest's to parse.
        return run(*arguments[1:])
    app = App(name="gpu-conformance", help="Multi-node conformance tests for GPU operators.")
    for name, summary in _COMMANDS.items():
        app.command(f"gpu_conformance.cli.{name}:{name}", name=name, help=summary)
    return int(app(arguments) or 0)

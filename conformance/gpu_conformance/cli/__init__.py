"""The `gpu-conformance` command. Each subcommand is imported only when it is called."""

import difflib
import importlib
import os
import sys
from importlib.metadata import version

from gpu_conformance.errors import HarnessError, InputError

# The same exit statuses as pytest's.
_INTERRUPTED = 2
_BAD_INPUT = 4

# `cli/NAME.py` has a function of the same name, unless `_ELSEWHERE` says otherwise.
_COMMANDS = {
    "run": "Play the suites, and judge the operator. Takes the options of `pytest suites/`.",
    "explore": "Search for sequences of events that break a rule. Takes the options of `run`.",
    "watch": "Record a real upgrade or repartition, then judge it. Takes the options of `run`.",
    "up": "Keep a cluster with fake GPUs and the operator running, until Ctrl-C.",
    "inspect": "Judge what kubectl printed of a cluster, with no cluster.",
    "snapshot": "Save a cluster for `inspect` and `rehearse`. It only reads.",
    "rehearse": "Upgrade a twin of a snapshot's cluster, and say what happened.",
    "list": "List the requirements.",
    "explain": "Say what a requirement claims, on what ground, and how it is tested.",
    "judge": "Judge a report's evidence again, with no cluster.",
    "merge": "Make one report of the reports of `run --shard`.",
    "compare": "Show what regressed and what was fixed between reports.",
    "baseline": "Print a known-failures file that covers a report's failures.",
    "certify": "Play the suites, say which profiles they certify, and write one zip file.",
    "verify": "Check a bundle's hashes, and judge its evidence again.",
    "schema": "Print the JSON Schema of report.json.",
    "doctor": "Say what each backend needs and lacks here, with the remedy.",
    "compare-gpu": "Hold the stand-in for NVML against this machine's GPUs.",
    "fetch": "Download every program that a run may need into the cache.",
    "clean": "Undo what a killed run left behind.",
    "selftest": "Show that every requirement fails on a planted defect.",
}
_ELSEWHERE = {
    "list": "catalogue:list_requirements",
    "explain": "catalogue:explain",
    "compare-gpu": "compare_gpu:compare_gpu",
}
# Their options are pytest's to parse.
_TAKE_RAW_ARGUMENTS = ("run", "explore", "watch", "up", "certify", "rehearse")


def main() -> None:
    try:
        sys.exit(_dispatch(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        # As under `| head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_INTERRUPTED)
    except (InputError, HarnessError, OSError) as error:
        from gpu_conformance.report.text import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
    except MemoryError:
        # Python's own status would be 1, which means that the operator failed.
        print("error: out of memory", file=sys.stderr)
        sys.exit(_BAD_INPUT)


def _dispatch(arguments: list[str]) -> int:
    name = arguments[0] if arguments else "--help"
    if name not in _COMMANDS and not name.startswith("-"):
        close = difflib.get_close_matches(name, _COMMANDS) or _COMMANDS
        raise InputError(f"no command '{name}'; try {', '.join(close)}")
    if name in _TAKE_RAW_ARGUMENTS:
        command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return int(command(*arguments[1:]))

    from cyclopts import App, CycloptsError

    app = App(
        name="gpu-conformance",
        help="Multi-node conformance tests for GPU operators.",
        version=lambda: version("gpu-operator-conformance"),
    )
    for order, (each, summary) in enumerate(_COMMANDS.items()):
        where = _ELSEWHERE.get(each, f"{each}:{each}")
        # The command's own help is its docstring, which has an example.
        listed = None if each == name else summary
        app.command(f"{__name__}.{where}", name=each, help=listed, sort_key=order)
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        # It has been shown. Its own status would be 1, which means that the operator failed.
        return _BAD_INPUT

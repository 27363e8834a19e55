"""`rehearse`: upgrading a twin of a snapshot's cluster."""

from pathlib import Path

from gpu_conformance.cli.arguments import Parser
from gpu_conformance.cli.run import play
from gpu_conformance.history.dumps.snapshots import read_snapshot

_SCENARIOS = Path(__file__).with_name("rehearsal.py")


def rehearse(*arguments: str) -> int:
    parser = Parser(
        "rehearse",
        "Build a twin of a snapshot's cluster, upgrade it to --chart with the snapshot's values "
        "and --values on top, and say what happened. --from-chart and --from-operator-image give "
        "the present release where the snapshot cannot.",
        example="gpu-conformance rehearse prod.snapshot --chart NEW_CHART --values new.yaml",
    )
    parser.add_argument("snapshot", type=Path, help="a file of `gpu-conformance snapshot`")
    parser.add_argument("--all-nodes", action="store_true", help="not only a few of each kind")
    # Only there can it be told from the value of one of pytest's options.
    if arguments[:1] and arguments[0].startswith("-") and not {"-h", "--help"} & set(arguments):
        parser.error("name the snapshot first")
    own, for_run = parser.parse_known_args(arguments)
    read_snapshot(path := own.snapshot.expanduser())
    plugin = ("-p", "gpu_conformance.plugin.rehearsal", f"--rehearsed-snapshot={path}")
    size = ("--all-nodes", "-n0") if own.all_nodes else ("-n2",)
    return play([*plugin, *size, *for_run, str(_SCENARIOS)])

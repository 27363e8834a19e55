"""`up`: a cluster to look around in. It is one scenario, which waits instead of ending."""

from pathlib import Path

import pytest

from gpu_conformance.cli.arguments import Parser
from gpu_conformance.cli.run import OutcomeListener, play
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.errors import HarnessError

_SCENARIO = Path(__file__).with_name("up_scenario.py")


class _Listener(OutcomeListener):
    def __init__(self, topology: str) -> None:
        self._topology = topology

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if config.option.backend == "existing":
            raise pytest.UsageError("up makes a cluster of its own: choose embedded or kind")

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        item.add_marker(pytest.mark.topology(self._topology))


def up(*arguments: str) -> int:
    parser = Parser(
        "up",
        "Start a cluster with fake GPUs, install the operator, and print the kubeconfig. "
        "Ctrl-C removes it all.",
        example="gpu-conformance up --topology two-gpus",
    )
    parser.add_argument(
        "--topology", metavar="NAME|FILE", default="three-gpus", help="default: three-gpus"
    )
    own, for_run = parser.parse_known_args(arguments)
    file = Path(own.topology).expanduser()
    topology = str(file.absolute()) if file.is_file() else own.topology
    load_topology(topology)
    listener = _Listener(topology)
    with scratch_folder() as scratch:
        quiet = ("--capture=no", "--no-summary", "-qq", "-n0")
        print("starting the cluster", flush=True)
        status = play([*for_run, *quiet, f"--report-dir={scratch}", str(_SCENARIO)], listener)
    if listener.outcome is None or listener.outcome.report.partial:
        return status
    for result in listener.outcome.results:
        if result.is_bad:
            raise HarnessError(result.message)
    return 0

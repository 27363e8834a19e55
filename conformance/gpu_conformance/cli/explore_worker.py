"""The pytest items of `explore`: one for each worker, so that `-n` and `--tx` spread the search."""

from contextlib import closing

import pytest

from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.explore.player import Player
from gpu_conformance.explore.worker import Worker
from gpu_conformance.plugin.run import COORDINATOR_INPUT, RUN
from gpu_conformance.scenario.worker_cluster import WorkerCluster


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize(
        "number", range(metafunc.config.stash[RUN].worker_input.get("workercount", 1))
    )


def test_search(pytestconfig: pytest.Config, number: int) -> None:
    run = pytestconfig.stash[RUN]
    coordinator = run.worker_input.get(COORDINATOR_INPUT)

    def send(text: str) -> str:
        if coordinator is None:
            return str(pytestconfig.pluginmanager.getplugin(COORDINATOR_INPUT).answer(text))
        coordinator.send(text)
        return str(coordinator.receive())

    # The histories of the search are judged and dropped. A finding's test makes its own.
    with scratch_folder() as scratch:
        cluster = WorkerCluster(run.backend, run.target, scratch, run.time_scale, None)
        with closing(cluster):
            player = Player(cluster, run.is_known)
            Worker(number, player, send, run.known_failures, run.redacted).work()

"""`--backend embedded`."""

import argparse
import os
from functools import partial
from typing import Any

import pytest

from gpu_conformance.cluster import control_plane
from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.memory_budget import WORKER_BYTES, MemoryBudget
from gpu_conformance.cluster.topology import MOST_NODES
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.plugin.stash import GIVEN_NODES, SNAPSHOT
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.target import needs
from gpu_conformance.target.file import load_target
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools import prefetch
from gpu_conformance.tools.cgroups import memory_limit

REPEATED = ("gpus", "nodes")
# Two pools, and an upgrade that crosses three nodes in a quarter at a time.
_FEWEST_NODES = 4
_MOST_WORKERS = 4
# A cluster whose operator may take so long to react is idle for more than half of the time.
_SLOW_REACTION_SECONDS = 3


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--gpus",
        choices=("auto", "fake", "real"),
        help="auto (the default) uses real GPUs where there are some; real insists on them",
    )
    group.addoption(
        "--nodes",
        metavar="N",
        type=_node_count,
        help="play the scale scenario on N simulated GPU nodes, in place of the others",
    )


def default_workers(config: pytest.Config) -> int:
    """Each worker has a control plane of its own, and spends much of its time in holds."""
    fitting = max(1, memory_limit() // WORKER_BYTES)
    if config.option.nodes:
        return 0
    with as_usage_error():
        target, _ = load_target(config.option.target or "reference")
    cores = os.cpu_count() or 1
    if target.timing.reaction_seconds >= _SLOW_REACTION_SECONDS:
        return min(2 * cores, fitting, 2 * _MOST_WORKERS)
    return min(cores + 1, fitting, _MOST_WORKERS)


def make_backend(config: pytest.Config, target: Target) -> Backend:
    version = config.option.kubernetes_version
    prefetch(control_plane.PROGRAMS, version)
    prefetch(("kubectl", "kustomize"))
    given = config.stash[GIVEN_NODES]
    gpus = config.option.gpus or ("fake" if given else "auto")
    nodes = config.option.nodes or (given.size if given else 0)
    if (snapshot := config.stash.get(SNAPSHOT, None)) and config.option.all_nodes:
        nodes = sum(each["kind"] == "Node" for each in snapshot.objects)
    labels = needs.operator_node_labels(target.rendered)
    return Embedded(
        target.programs(), version, gpus, nodes, partial(_budget, config, nodes), labels
    )


def _budget(config: pytest.Config, nodes: int) -> MemoryBudget:
    session: Any = config.pluginmanager.get_plugin("session")
    scenarios = [item.stash[SCENARIO] for item in session.items if SCENARIO in item.stash]
    sizes = [each.topology.size for each in scenarios if each.topology]
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    return MemoryBudget(memory_limit(), workers, max([nodes, *sizes]))


def _node_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and _FEWEST_NODES <= int(text) <= MOST_NODES):
        raise argparse.ArgumentTypeError(
            f"expected a whole number from {_FEWEST_NODES} to {MOST_NODES}, found '{text}'"
        )
    return int(text)

"""`--backend kind`. pytest-kind defines `--kind-image` and `--keep-cluster`."""

import argparse
from typing import Any

import pytest

from gpu_conformance.cluster import base
from gpu_conformance.cluster.kind import prerequisites
from gpu_conformance.cluster.kind.backend import Kind, KindOptions
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.target.on_kind import prepare_for_kind
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools import prefetch
from gpu_conformance.tools.docker import ensure_image

REPEATED = ("kind-image", "base-image", "kind-workers")
_BASE_IMAGE = "python:3.11-slim"
_MOST_WORKERS = 6
_NOTES = "gpu_conformance_kind_notes"


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--base-image",
        metavar="REF",
        help=f"kind: the base of the reference operator's image (default {_BASE_IMAGE})",
    )
    group.addoption(
        "--kind-workers",
        metavar="N",
        type=_count,
        help=f"kind: at most N real workers (default {_MOST_WORKERS}); more nodes are simulated",
    )


def default_workers(config: pytest.Config) -> int:
    """Each would have a kind cluster of its own, and one keeps several cores busy."""
    return 0


def make_backend(config: pytest.Config, target: Target) -> base.Backend:
    option = config.option
    if config.getoption("--gpus", None) == "real":
        raise InputError("--gpus real: the kind backend has only fake GPUs")
    node_image = option.kind_image or prerequisites.node_image(option.kubernetes_version)
    if lacks := prerequisites.lacks():
        told = (f"{lack.what}. {lack.remedy}" for lack in lacks)
        raise InputError("\n".join(["--backend kind cannot run here.", *told]))
    prefetch(prerequisites.PROGRAMS)
    images = prepare_for_kind(target, option.base_image or _BASE_IMAGE)
    ensure_image(node_image, "--kind-image")
    options = KindOptions(
        node_image, lambda: _workers(config), option.kubernetes_version, option.keep_cluster
    )
    backend = Kind(options, images)
    config.pluginmanager.register(_Ending(config, backend))
    return backend


class _Ending:
    """Ends the cluster with the session: xdist kills a worker that takes long after that."""

    def __init__(self, config: pytest.Config, backend: Kind) -> None:
        self._backend = backend
        self._notes: list[str] = getattr(config, "workeroutput", {}).setdefault(_NOTES, [])

    def pytest_sessionfinish(self) -> None:
        try:
            self._backend.stop()
        except HarnessError as error:
            self._notes.append(f"{error}\n`gpu-conformance clean` tries again.")
        if kept := self._backend.kept:
            self._notes += [
                f"kept the kind cluster {kept.name}; its kubeconfig is {kept.kubeconfig}",
                f"delete it with: kind delete cluster --name {kept.name}",
            ]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._notes += getattr(node, "workeroutput", {}).get(_NOTES, [])

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for note in self._notes:
            terminalreporter.write_line(note)


def _workers(config: pytest.Config) -> int:
    """As many as the largest chosen topology has nodes, and one more where a node may join."""
    session: Any = config.pluginmanager.get_plugin("session")
    scenarios = [item.stash[SCENARIO] for item in session.items if SCENARIO in item.stash]
    sizes = [
        sum(group.count for group in each.topology.nodes) + (base.NODE_LIFECYCLE in each.needs)
        for each in scenarios
        if each.topology
    ]
    return int(min(max(sizes, default=1), config.option.kind_workers or _MOST_WORKERS))


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 50:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 50, found '{text}'")
    return int(text)

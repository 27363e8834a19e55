"""The options of `rehearse`, as a plugin of their own that no other run loads."""

from pathlib import Path

import pytest

from gpu_conformance.history.dumps.snapshots import read_snapshot
from gpu_conformance.plugin.stash import COMMAND, SNAPSHOT
from gpu_conformance.plugin.usage import as_usage_error


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rehearsed-snapshot", type=Path)
    parser.addoption("--all-nodes", action="store_true")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.backend not in (None, "embedded") or option.topology or option.nodes:
        raise pytest.UsageError("a twin is the snapshot's nodes on the embedded backend")
    config.stash[COMMAND] = ["rehearse", str(option.rehearsed_snapshot)]
    config.stash[COMMAND] += ["--all-nodes"] * option.all_nodes
    with as_usage_error():
        config.stash[SNAPSHOT] = snapshot = read_snapshot(option.rehearsed_snapshot)
    option.target = option.target or snapshot.contents.target

"""What the parts of the plugin leave for each other in the config's stash."""

import pytest

from gpu_conformance.cluster.topology import Nodes
from gpu_conformance.history.dumps.snapshots import Snapshot

# Those of `--topology`.
GIVEN_NODES = pytest.StashKey[Nodes | None]()
# Only `rehearse` sets these: its snapshot, and the words that begin its command.
SNAPSHOT, COMMAND = pytest.StashKey[Snapshot](), pytest.StashKey[list[str]]()

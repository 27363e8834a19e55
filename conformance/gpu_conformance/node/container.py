"""What a Python entry point is handed when it runs as a container on a node.

An entry point is `async def run(container)`. Returning is exit status 0, raising is a crash,
and being cancelled is SIGTERM.
"""

import importlib
from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.gpus import Gpus


@dataclass(frozen=True)
class Container:
    env: Mapping[str, str]
    # Acts as the pod's ServiceAccount.
    api: Api
    gpus: Gpus
    # Small files that the node's containers share. A reboot clears them.
    host_files: MutableMapping[str, str]
    node: Callable[[], Obj]
    # The pods on this node, in this pod's namespace.
    pods: Callable[[], list[Obj]]
    # Announces any change to the node, its pods, its GPUs, its files or its volumes.
    changes: Changes
    # Await it to pass the readiness probe.
    ready: Callable[[], Awaitable[None]]
    # Its command and its arguments.
    argv: Sequence[str] = ()
    # The text of a file of its ConfigMap and Secret volumes, by its path in the container.
    mounted: Callable[[str], str | None] = lambda path: None


def load_entry_point(reference: str) -> Any:
    """The object named `package.module:name`."""
    module, _, name = reference.partition(":")
    return getattr(importlib.import_module(module), name)

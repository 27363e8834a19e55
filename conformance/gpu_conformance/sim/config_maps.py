"""Telling each pod when a ConfigMap behind one of its volumes changes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_conformance.kube.objects import Obj, dig, name_of, namespace_of


class ConfigMapChanges:
    def __init__(self) -> None:
        self._queues: dict[tuple[str, str], set[asyncio.Queue[str]]] = defaultdict(set)

    def see(self, config_map: Obj) -> None:
        for queue in self._queues.get((namespace_of(config_map), name_of(config_map)), ()):
            queue.put_nowait(name_of(config_map))

    @contextmanager
    def of(self, pod: Obj) -> Iterator[asyncio.Queue[str]]:
        """The queue gets the name of each that is behind a volume, whenever it changes."""
        volumes = pod["spec"].get("volumes") or ()
        sources = (s for each in volumes for s in dig(each, "projected", "sources", default=[each]))
        keys = {(namespace_of(pod), dig(each, "configMap", "name")) for each in sources}
        queue = asyncio.Queue[str]()
        for key in keys:
            self._queues[key].add(queue)
        try:
            yield queue
        finally:
            for key in keys:
                self._queues[key].discard(queue)

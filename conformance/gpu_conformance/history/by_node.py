"""Following a changing world node by node, so that an event costs the same in any cluster."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.kube.objects import Obj, key_of, name_of, node_of


class ByNode:
    def __init__(self, pods: Iterable[Obj]) -> None:
        self._pods: dict[str, dict[tuple[str, str], Obj]] = defaultdict(dict)
        for pod in pods:
            self._pods[node_of(pod)][key_of(pod)] = pod
        self._findings: dict[Hashable, dict[str, Any]] = {}
        # For each question, the nodes that have changed since it was last put.
        self._touched: dict[Hashable, set[str]] = {}

    def see(self, earlier: Obj | None, obj: Obj, gone: bool) -> None:
        if obj["kind"] == NODE.name:
            self._touch(name_of(obj))
        elif obj["kind"] == POD.name:
            if earlier:
                del self._pods[node_of(earlier)][key_of(earlier)]
                self._touch(node_of(earlier))
            if not gone:
                self._pods[node_of(obj)][key_of(obj)] = obj
                self._touch(node_of(obj))

    def pods_on(self, node: str) -> list[Obj]:
        return list(self._pods[node].values())

    def findings(
        self, question: Hashable, ask: Callable[[str], Any], nodes: Callable[[], Iterable[str]]
    ) -> dict[str, Any]:
        if question not in self._findings:
            self._findings[question], self._touched[question] = {}, {*nodes(), *self._pods}
        found = self._findings[question]
        for node in self._touched[question]:
            if (answer := ask(node)) is None:
                found.pop(node, None)
            else:
                found[node] = answer
        self._touched[question] = set()
        return found

    def _touch(self, node: str) -> None:
        for touched in self._touched.values():
            touched.add(node)

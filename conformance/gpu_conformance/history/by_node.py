"""Following a changing world node by node, so that an event costs the same in any cluster."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from gpu_conformance.kube.kinds import CONFIG_MAP, POD
from gpu_conformance.kube.objects import Obj, key_of, name_of, namespace_of, node_of
from gpu_conformance.node.machine import MACHINE_PREFIX


@dataclass
class Answers:
    given: object
    # The nodes that have changed since they were last asked.
    touched: set[str]
    found: dict[str, Any] = field(default_factory=dict)
    # What was made of `found`, for as long as that stays equal.
    summary: Any = None


class ByNode:
    def __init__(self, pods: Iterable[Obj]) -> None:
        self._pods: dict[str, dict[tuple[str, str], Obj]] = defaultdict(dict)
        for pod in pods:
            self._pods[node_of(pod)][key_of(pod)] = pod
        self._answers: dict[Hashable, Answers] = {}

    def see(self, earlier: Obj | None, later: Obj | None) -> None:
        for obj in filter(None, (earlier, later)):
            # A node itself, or a vendor's record that has the node's name.
            if not namespace_of(obj) and obj["kind"] != POD.name:
                self._touch(name_of(obj))
            elif obj["kind"] == CONFIG_MAP.name and name_of(obj).startswith(MACHINE_PREFIX):
                self._touch(name_of(obj).removeprefix(MACHINE_PREFIX))
            elif obj["kind"] == POD.name:
                self._touch(node_of(obj))
        if earlier and earlier["kind"] == POD.name:
            del self._pods[node_of(earlier)][key_of(earlier)]
        if later and later["kind"] == POD.name:
            self._pods[node_of(later)][key_of(later)] = later

    def forget_answers(self) -> None:
        self._answers.clear()

    def pods_on(self, node: str) -> list[Obj]:
        return list(self._pods.get(node, {}).values())

    def answers(
        self,
        question: Hashable,
        ask: Callable[[str], Any],
        given: object,
        nodes: Callable[[], Iterable[str]],
    ) -> Answers:
        answers = self._answers.get(question)
        if answers is None or (answers.given is not given and answers.given != given):
            answers = self._answers[question] = Answers(given, {*nodes(), *self._pods})
        # Keeping the newer object lets the next comparison succeed by identity.
        answers.given = given
        for node in answers.touched:
            answer = ask(node)
            if answer != answers.found.pop(node, None):
                answers.summary = None
            if answer is not None:
                answers.found[node] = answer
        answers.touched = set()
        return answers

    def _touch(self, node: str) -> None:
        for answers in self._answers.values():
            answers.touched.add(node)

"""Preferring the moves that have not been tried in a situation, and those that lead to news."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from gpu_conformance.checks.claim import State
from gpu_conformance.history.audit import is_write
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.objects import is_ready, node_of

_FADING = 0.5
# A move that would complete a known cause is this much less likely. It may have other news.
_KNOWN = 0.1


class Novelty:
    def __init__(self, seen: Iterable[str], known_causes: Iterable[Iterable[str]]) -> None:
        # States and kinds of write.
        self.seen = set(seen)
        self._causes = [set(each) for each in known_causes if each]
        self._tries = Counter[tuple[str, str]]()
        self._news: dict[str, float] = defaultdict(float)
        # By move, the sorts of action that it brought when it was last made.
        self._tags: dict[str, set[str]] = defaultdict(set)

    def weight(self, situation: str, move: str, tags: set[str]) -> float:
        """`tags` are the sorts of action in the sequence so far."""
        completes = any(
            not each <= tags and each <= tags | self._tags[move] for each in self._causes
        )
        weight = (1 + self._news[move]) / (1 + self._tries[situation, move])
        return weight * _KNOWN if completes else weight

    def learn(self, situation: str, move: str, tags: set[str], reached: set[str]) -> set[str]:
        """Returns what of `reached` is new."""
        news = reached - self.seen
        self.seen |= news
        self._tries[situation, move] += 1
        self._news[move] = _FADING * self._news[move] + bool(news)
        self._tags[move] = tags
        return news


def states_of(state: State) -> Iterator[str]:
    """One for each GPU node and each resource, with nothing that names them."""
    busy = set(map(node_of, state.workloads))
    for node in state.gpu_nodes:
        facts = (
            *("up" if is_ready(node.obj) else "down", node.upgrade, node.fenced_by),
            *(node.partitioning, node.is_paused and "paused", node.name in busy and "busy"),
            *(not node.product and "nameless", *sorted(each.stage for each in node.drivers)),
        )
        yield f"node: {', '.join(str(each) for each in facts if each)}"
    for each in state.configs:
        signs = {"ready": each.ready, "in trouble": each.trouble, "refused": each.refuses}
        yield f"{each.role}: {', '.join([*each.features, *(k for k, v in signs.items() if v)])}"


def writes_in(entries: Iterable[Entry]) -> Iterator[str]:
    done = (each.data for each in entries if is_write(each) and each.data["code"] < 300)
    return (f"write: {each['verb']} {each['resource']}" for each in done)

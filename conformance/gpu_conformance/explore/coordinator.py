"""The one place that hears from all workers. It counts what they cover, and groups suspects."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from gpu_conformance.checks.rules import AS_FRESH, RULES
from gpu_conformance.explore import corpus
from gpu_conformance.explore.messages import Message, Orders, Searched, Suspect
from gpu_conformance.report.exploration import Exploration
from gpu_conformance.report.known_failures import symptoms_of
from gpu_conformance.report.text import counted

_PROGRESS_SECONDS = 20
# So many sequences with one symptom get a replay before it is left as unconfirmed.
_MOST_REPLAYS = 3


class Coordinator:
    def __init__(self, orders: Orders, folder: Path | None, say: Callable[[str], None]) -> None:
        """`folder` is the corpus's."""
        self._orders, self._folder, self._say = orders, folder, say
        self._lock = threading.Lock()
        self._searched: list[Searched] = []
        self._troubles = Counter[str]()
        self._workers, self._ended = set[int](), set[int]()
        self._waiting: list[Suspect] = []
        self._in_hand: dict[int, Suspect] = {}
        self._done: list[Suspect] = []
        self._told = time.monotonic()

    def answer(self, text: str) -> str:
        """May be called from any thread."""
        message = Message.model_validate_json(text)
        reply = Message(worker=message.worker, about=message.about)
        with self._lock:
            self._workers.add(message.worker)
            if message.about == "orders":
                reply.orders = self._orders
            elif message.searched:
                self._take_in(message.searched)
            elif message.about == "next":
                reply.suspect = self._hand_out(message.worker)
            elif suspect := message.suspect:
                del self._in_hand[message.worker]
                self._done.append(suspect)
                self._say(f"{suspect.rule}: {suspect.state}, {counted(len(suspect.steps), 'step')}")
            elif message.about == "end":
                self._ended.add(message.worker)
            else:
                self._troubles[message.text] += 1
                self._say(f"a cluster broke down: {message.text}")
        return reply.model_dump_json(by_alias=True)

    def findings(self) -> list[Suspect]:
        """One for each symptom: the best that there is of it."""
        order = ("shrunk", "replayed", "found", "did not replay")
        every = [*self._done, *self._in_hand.values(), *self._waiting]
        chosen: list[Suspect] = []
        for each in sorted(every, key=lambda s: (order.index(s.state), len(s.steps))):
            chosen += [] if _is_among(each, chosen) else [each]
        return [each for each in chosen if not _only_repeats(each, chosen)]

    def exploration(self) -> Exploration:
        searched = self._searched
        reached = {each for one in searched for each in one.reached}
        writes = {each for each in reached if each.startswith("write: ")}
        return Exploration(
            seed=self._orders.seed,
            seconds=max((each.seconds for each in searched), default=0),
            workers=len(self._workers),
            interrupted=self._ended != self._workers or not searched,
            sequences=sum(not each.trouble for each in searched),
            known=sum(each.met_known for each in searched),
            troubles=dict(self._troubles),
            steps=Counter(verb for each in searched for verb in each.verbs),
            rules=Counter(rule for each in searched for rule in each.judged),
            states=len(reached - writes),
            writes=sorted(each.removeprefix("write: ") for each in writes),
        )

    def _take_in(self, searched: Searched) -> None:
        self._searched.append(searched)
        if searched.trouble:
            self._troubles[min(symptoms_of(searched.trouble))] += 1
        if searched.kept and self._folder:
            try:
                corpus.keep(self._folder, searched.kept)
            except OSError as error:
                self._say(f"cannot add to the corpus in {self._folder}: {error.strerror}")
        for each in searched.suspects:
            if not _is_among(each, (other for other in self._waiting if other.rule == each.rule)):
                first_line = each.broken[each.rule].partition("\n")[0]
                self._say(f"{each.found_after:.0f} s: {each.rule} is broken: {first_line}")
            self._waiting.append(each)
        if time.monotonic() - self._told >= _PROGRESS_SECONDS:
            self._told, so_far = time.monotonic(), self.exploration()
            self._say(
                f"{so_far.seconds:.0f} s: {counted(len(self._searched), 'sequence')}, "
                f"{counted(sum(so_far.steps.values()), 'step')}, {counted(so_far.states, 'state')}"
            )

    def _hand_out(self, worker: int) -> Suspect | None:
        """The shortest of a symptom that nobody has confirmed or is at."""
        lost = [each for each in self._done if each.state == "did not replay"]
        taken = [*self._in_hand.values(), *(each for each in self._done if each not in lost)]
        # A comparison with a fresh install doubles each replay, and another rule may show as much.
        for each in sorted(self._waiting, key=lambda s: (s.rule == AS_FRESH, len(s.early_steps))):
            replays = sum(_is_among(each, [other]) for other in lost)
            if not _is_among(each, taken) and replays < _MOST_REPLAYS:
                self._waiting.remove(each)
                self._in_hand[worker] = each
                self._say(
                    f"{each.rule}: replaying and shrinking {counted(len(each.steps), 'step')}"
                )
                return each
        return None


def _is_among(suspect: Suspect, others: Iterable[Suspect]) -> bool:
    """Whether another has broken its rule in the same way, beside whatever else it broke."""
    own = symptoms_of(suspect.broken[suspect.rule])
    return any(own & symptoms_of(each.broken.get(suspect.rule, "")) for each in others)


def _only_repeats(suspect: Suspect, others: Iterable[Suspect]) -> bool:
    """What breaks another rule of rest also makes the cluster unlike a fresh install."""
    return (suspect.rule, suspect.state) == (AS_FRESH, "shrunk") and any(
        each.rule != AS_FRESH and RULES[each.rule].mode == "at rest" and _is_among(each, [suspect])
        for each in others
        if each.state != "did not replay"
    )

"""What one worker does: it searches, and then shrinks whatever the coordinator hands it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.explore.messages import Message, Orders, Searched, Suspect
from gpu_conformance.explore.novelty import Novelty
from gpu_conformance.explore.player import Played, Player
from gpu_conformance.explore.search import Search
from gpu_conformance.explore.shrinking import shrink
from gpu_conformance.report.known_failures import KnownFailures


class Worker:
    def __init__(
        self,
        number: int,
        player: Player,
        send: Callable[[str], str],
        known: KnownFailures,
        redacted: Callable[[str], str],
    ) -> None:
        self._number, self._player, self._send = number, player, send
        self._causes = [each.after for entries in known.values() for each in entries]
        self._redacted = redacted

    def work(self) -> None:
        orders = self._ask("orders").orders
        assert orders
        try:
            self._search(orders)
            self._shrink_all(time.monotonic() + orders.shrink_seconds)
        except (HarnessError, InputError) as error:
            self._ask("breakdown", text=self._redacted(str(error)))
        else:
            self._ask("end")

    def _search(self, orders: Orders) -> None:
        novelty = Novelty((s for each in orders.corpus for s in each.reached), self._causes)
        seed = f"{orders.seed}/{self._number}"
        search = Search(self._player, seed, orders.corpus, novelty, orders.search_seconds)
        for played, reached, kept in search.sequences():
            seconds = round(time.monotonic() - search.began, 1)
            searched = Searched(
                seconds=seconds,
                verbs=[each.verb for each in played.steps],
                judged=played.judged,
                reached=sorted(reached),
                met_known=played.met_known,
                trouble=self._redacted(played.trouble),
                kept=kept,
                suspects=[self._suspect(played, rule, seconds) for rule in played.broken],
            )
            self._ask("searched", searched=searched)

    def _shrink_all(self, ends: float) -> None:
        while time.monotonic() < ends and (suspect := self._ask("next").suspect):
            early, rule = suspect.early_steps, suspect.rule
            attempts = [early, suspect.steps] if early != suspect.steps else [early]
            if shrunk := shrink(partial(self._player.replay, rule=rule), rule, attempts, ends):
                suspect = self._suspect(shrunk.played, rule, suspect.found_after)
                suspect.state = "shrunk" if shrunk.is_minimal else "replayed"
            else:
                suspect.state = "did not replay"
            self._ask("shrunk", suspect=suspect)

    def _suspect(self, played: Played, rule: str, found_after: float) -> Suspect:
        return Suspect(
            rule=rule,
            broken={id_: self._redacted(message) for id_, message in played.broken.items()},
            steps=played.steps,
            early_steps=played.steps_until(rule),
            found_after=found_after,
        )

    def _ask(self, about: Any, **fields: Any) -> Message:
        sent = Message(worker=self._number, about=about, **fields)
        return Message.model_validate_json(self._send(sent.model_dump_json(by_alias=True)))

"""One worker's search: it makes up each sequence while it plays it."""

import time
from collections.abc import Iterator
from random import Random

from gpu_conformance.cluster.base import API_FAULTS
from gpu_conformance.explore.corpus import Kept
from gpu_conformance.explore.moves import GROUPS, Move, Moves
from gpu_conformance.explore.novelty import Novelty, states_of, writes_in
from gpu_conformance.explore.player import Played, Player, Sequence
from gpu_conformance.explore.settings import SettingsSource
from gpu_conformance.explore.steps import Step, step
from gpu_conformance.report.known_failures import tags_of
from gpu_conformance.scenario.context import ScenarioContext

_MOST_MOVES = 8
# A sequence draws on only some groups of moves, so that it goes deep into those.
_GROUP_CHANCES = dict.fromkeys(GROUPS, 0.55) | {
    "upgrades": 0.8,
    "partitions": 0.7,
    "fields": 0.15,
    "api": 0.45,
    "gpus": 0.2,
}
_WITH_POOLS = {"resources": 0.9}
_FROM_CORPUS, _IN_POOLS, _BUSY = 0.1, 0.4, 0.6
# The chance of a comparison with a fresh install. Only that shows an edit or a write that was lost.
_COMPARED, _SELDOM = {"fields": 1.0, "api": 0.3}, 0.1
# The chance, after each move in mid-operation, that the operation is let go on.
_GOING_ON = 0.25
# Defects gather in the middle of operations, so the moves that lead there are favoured.
_HOLDING = 2.5
_SHARES = {"api": 2.0, "partitions": 1.5}
# Driver resources are what users edit most, where there are any.
_SHARES_WITH_POOLS = _SHARES | {"resources": 4.0}
# In mid-operation, what befalls the node or the operator gets the larger shares.
_MIDWAY, _ELSEWHERE = {"lifecycle": 3.0, "marks": 1.0, "process": 1.5}, 0.4
# These are favoured there too, since they take a program's memory or its hardware.
_LOSSES = {"node.reboot": 2.5, "node.set_devices": 3.5, "operator.kill": 2.0}


class Search:
    def __init__(
        self, player: Player, seed: str, corpus: list[Kept], novelty: Novelty, seconds: float
    ) -> None:
        self.began = time.monotonic()
        self._player, self._seed, self._novelty = player, seed, novelty
        self._target = player.worker.target
        self._corpus = [each for each in corpus if each.dialect == self._target.file.dialect]
        self._ends = self.began + seconds

    def sequences(self) -> Iterator[tuple[Played, set[str], Kept | None]]:
        """Each with all that it reached, and with its entry for the corpus if any was new."""
        number = 0
        while not number or time.monotonic() < self._ends:
            number += 1
            self._random = random = Random(f"{self._seed}/{number}")
            first, self._reached, self._news = self._first_steps(), set[str](), set[str]()
            has_pools = "driver_pools" in first[0].arguments
            chances = _GROUP_CHANCES | (_WITH_POOLS if has_pools else {})
            self._shares = _SHARES_WITH_POOLS if has_pools else _SHARES
            self._groups = [name for name, p in chances.items() if random.random() < p]
            chance = max((_COMPARED.get(each, _SELDOM) for each in self._groups), default=_SELDOM)
            compares = random.random() < chance
            has_proxy = API_FAULTS in self._player.worker.backend.capabilities
            sequence = Sequence(first, self._script, compares, has_proxy and "api" in self._groups)
            played, kept = self._player.play(sequence), None
            if self._news and not (played.broken or played.trouble or played.met_known):
                dialect = self._target.file.dialect
                kept = Kept(dialect=dialect, steps=played.steps, reached=sorted(self._reached))
                self._corpus.append(kept)
            yield played, self._reached, kept

    def _first_steps(self) -> list[Step]:
        random, source = self._random, SettingsSource(self._target, self._random)
        if self._corpus and random.random() < _FROM_CORPUS:
            steps = random.choice(self._corpus).steps
            return steps[: random.randint(1, len(steps))]
        settings = source.limits() | source.some(0.1)
        if "driver-pools" not in self._target.offers() or random.random() >= _IN_POOLS:
            return [step("operator.install", **settings)]
        selector = random.choice([{}, {"zone": "east"}])
        return [
            step("operator.install", driver_pools=True, **settings),
            step("operator.create_driver", selector=selector, name="pool-0"),
        ]

    def _script(self, context: ScenarioContext) -> Iterator[Step]:
        if "workloads" in self._groups and self._random.random() < _BUSY:
            yield from Moves(context, self._random).workload_starts()
        for number in range(_MOST_MOVES):
            if number and time.monotonic() > self._ends:
                break
            moves, since = Moves(context, self._random), context.recorder.length()
            situation, before = moves.situation(), tags_of(context.recorder.history())
            if not (chosen := self._choose(moves, before)):
                break
            yield from chosen[1]
            reached = {
                *states_of(context.state()),
                *writes_in(context.recorder.entries_from(since)),
            }
            brought = tags_of(context.recorder.history()) - before
            self._news |= self._novelty.learn(situation, chosen[0], brought, reached)
            self._reached |= reached
            after = Moves(context, self._random)
            is_stuck = context.holds and not after.is_midway
            if is_stuck or (moves.is_midway and self._random.random() < _GOING_ON):
                yield from after.going_on()
        yield from Moves(context, self._random).recovery()

    def _choose(self, moves: Moves, tags: set[str]) -> Move | None:
        """A group with more moves has a larger share, but not in proportion."""
        shares = {each: self._shares.get(each, 1.0) for each in self._groups}
        favoured: dict[str, float] = {}
        if moves.is_held:
            shares = {group: share * _ELSEWHERE for group, share in shares.items()} | _MIDWAY
            favoured = _LOSSES
        found: list[Move] = []
        weights: list[float] = []
        for group, share in shares.items():
            own = [(f"{group}: {name}", steps) for name, steps in moves.of(group) if steps]
            found += own
            for name, steps in own:
                weight = self._novelty.weight(moves.situation(), name, tags) / len(own) ** 0.5
                verb = steps[0].verb
                weights.append(
                    share * weight * favoured.get(verb, _HOLDING if ".hold" in verb else 1)
                )
        return self._random.choices(found, weights)[0] if found else None

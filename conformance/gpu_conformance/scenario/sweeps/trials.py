"""Giving a live resource one spec after another, and seeing what the operator makes of each.

Each spec carries an annotation of its own. The operator has answered when that is on all the
resource's DaemonSets, or when its status refuses the spec. Where an API has no such annotation,
the status must name the spec's generation.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

from gpu_conformance.checks.claim import State
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.model import Role
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_deleting,
    merged,
)
from gpu_conformance.kube.schemas import nested
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.timeouts import Within

TRACER = "gpu-conformance/variant"
_REFUSED = "its status refuses it"


class Silence(str):
    """A wait for the operator's answer that ran out, as opposed to a line about a crash."""


class Trials:
    def __init__(self, context: ScenarioContext, operator: Operator, role: Role) -> None:
        self._context = context
        self._role = role
        self.write = partial(operator.write_spec, role)
        self._tracer = context.vendor.tables.tracer_path(role)
        self._numbers = itertools.count()
        self._crashes_told = 0

    def spec(self) -> Obj:
        return dict(self._context.config(self._role).obj["spec"])

    def is_refused(self) -> bool:
        return self._context.config(self._role).refuses

    def new_crashes(self) -> list[str]:
        """Those since the last call."""
        monitor = self._context.monitor
        monitor.read_log()
        told, self._crashes_told = self._crashes_told, len(monitor.crashes)
        return list(dict.fromkeys(monitor.crashes[told:]))

    def restore(self, spec: Obj) -> list[str]:
        """Returns the crashes that came meanwhile, which are the earlier spec's."""
        if obstacle := self._ask("a spec that worked", spec, "startup", may_fail=False):
            raise Blocked(f"the operator does not take up even a plain spec: {obstacle}")
        return self.new_crashes()

    def attempt(self, name: str, spec: Obj, twice: bool = False, linger: bool = False) -> list[str]:
        """Crashes, or else silence. A spec that lacks the tracer's own block must go without.

        A second answer shows that the first pass has ended.
        """
        silence = None
        if can_trace := bool(dig(spec, *self._tracer[:-1])):
            for _ in range(1 + twice):
                silence = silence or self._ask(name, spec, "step", may_fail=True)
        else:
            self.write(name, spec)
        if not (crashes := self.new_crashes()) and (linger or not can_trace):
            self._context.await_reaction_time()
            crashes = self.new_crashes()
        return crashes or ([Silence(silence)] if silence else [])

    def isolate(
        self, parts: Sequence[str], spec_with: Callable[[list[str]], Obj]
    ) -> dict[str, str]:
        """Which of the parts stop the operator, and how. It finds them by halves."""
        sound: list[str] = []
        culprits: dict[str, str] = {}

        def sift(group: Sequence[str]) -> None:
            spec, name = spec_with([*sound, *group]), f"{len(group)} more settings"
            faults = self.attempt(name, spec)
            if not faults and not self.is_refused():
                sound.extend(group)
                return
            self.restore(spec_with(sound))
            if len(group) == 1:
                culprits[group[0]] = faults[0] if faults else _REFUSED
            else:
                sift(group[: len(group) // 2])
                sift(group[len(group) // 2 :])

        self.restore(spec_with([]))
        sift(parts)
        return culprits

    def _ask(self, name: str, spec: Obj, within: Within, may_fail: bool) -> str | None:
        monitor, tracer = self._context.monitor, str(next(self._numbers))
        self.write(
            name, merged(spec, nested(self._tracer, {TRACER: tracer} if self._tracer else {}))
        )

        def obstacle(state: State) -> str | None:
            monitor.read_log()
            refuses = (config := self._context.config(self._role)).refuses
            if may_fail and (refuses or len(monitor.crashes) > self._crashes_told):
                return None
            traced = [
                annotations_of(each["spec"]["template"]).get(TRACER) == tracer
                for each in state.managed
                if controller_of(each)["uid"] == config.uid and not is_deleting(each)
            ]
            if (traced and all(traced) if self._tracer else config.is_current) and not refuses:
                return None
            return _REFUSED if refuses else "it is neither carried out nor refused"

        return self._context.await_operator(obstacle, within)

"""What a scenario's verbs share: its steps, its waits and its open expectations.

A step is some actions followed by some expectations. They are waited for together, when the
next action comes or the scenario ends, so that their holds overlap.
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from gpu_conformance.checks.causes import causes
from gpu_conformance.checks.claim import Claim, State
from gpu_conformance.checks.judge import Judge
from gpu_conformance.cluster.base import Backend
from gpu_conformance.errors import Blocked, HarnessError
from gpu_conformance.fleet.model import Config, Role
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.fleet.vendor import Installed, Write
from gpu_conformance.history import actions, notes
from gpu_conformance.history.entries import Entry, Expectation, Mode
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import MERGE
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, is_deleting, merged, name_of, uid_of, version_of
from gpu_conformance.scenario import missing_objects, wake_up
from gpu_conformance.scenario.operator_monitor import OperatorMonitor
from gpu_conformance.scenario.pace import Pace
from gpu_conformance.scenario.timekeeper import LOOK_SECONDS, Timekeeper
from gpu_conformance.scenario.timeouts import Timeouts, Within
from gpu_conformance.target.prepared import Target

# Most waits for a precondition end within this time. Until then the canary is not run.
_UNTIMED_SECONDS = 3.0


@dataclass(frozen=True)
class _Open:
    expectation: Expectation
    before: World


class ScenarioContext:
    def __init__(
        self, backend: Backend, target: Target, recorder: Recorder, timeouts: Timeouts
    ) -> None:
        self.backend = backend
        self.target = target
        self.vendor = target.vendor
        self.recorder = recorder
        self.timeouts = timeouts
        self.api = backend.client.api
        self.run = backend.client.run
        # Called after each step, with the expectations that last until the scenario ends.
        self.after_step: Callable[[Sequence[Expectation]], None] = lambda standing: None
        self.monitor = OperatorMonitor(recorder, backend, target.file.operator.deployment)
        # Those that the release was last installed or upgraded with.
        self.settings = Settings()
        self.kubernetes: str = self.run(self.api.request("GET", "/version"))["gitVersion"]
        self.timekeeper = Timekeeper(backend, recorder, timeouts)
        # It has changed the CRDs, which no reset undoes, so the next scenario needs a new cluster.
        self.needs_new_cluster = False
        # Those that its cluster began with: the target's, or the older release's.
        self.crds: list[Obj] = []
        self._skipped: dict[str, str] = {}
        self._meaningless: set[str] = set()
        # Each is asked at every look, until it says that it is done.
        self.follow_ups: list[Callable[[State], bool]] = []
        # What releases each hold that is in force.
        self.holds: list[Callable[[], None]] = []
        # The state in which the operator was first found ready.
        self.first_ready: State | None = None
        # The requirements that have failed so far.
        self.failed: set[str] = set()
        # For the taints that the nodes of `--topology` have of their own.
        self.tolerations: list[Obj] = []
        # Brings the nodes of `--topology` that have no part in the scenario.
        self.further_nodes: Callable[[], object] = lambda: None
        self._last_action: Entry | None = None
        self._step: tuple[Entry, World] | None = None
        self._pending: list[_Open] = []
        self._standing: list[Expectation] = []
        self._clock = self.timekeeper.clock
        self._acted = self._woken = 0.0
        self._latest: tuple[int, State] | None = None

    @property
    def world(self) -> World:
        return self.state().world

    def config(self, role: Role = "main") -> Config:
        for config in self.state().configs:
            if config.obj["kind"] == self.vendor.kind(role).name and config.in_force:
                return config
        raise Blocked(f"there is no {self.vendor.kind(role).name}")

    def state(self) -> State:
        """The very same object for as long as nothing new is on record."""
        length = self.recorder.length()
        if self._latest is None or self._latest[0] != length:
            world = self.recorder.world()
            self._latest = (length, State(world, world, self.vendor))
        return self._latest[1]

    def check_operands(self, needed: Collection[str]) -> None:
        if off := sorted(self.target.turned_off.intersection(needed) - set(self.settings.enabled)):
            raise Unavailable(f"needs {', '.join(off)}, which the values turn off")

    def check_taints(self, settings: Settings) -> None:
        """These settings leave the user's tolerations out."""
        is_bare = settings.default_tolerations or settings.no_tolerations or settings.driver_pools
        if is_bare and self.tolerations:
            key = self.tolerations[0]["key"]
            raise Unavailable(f"needs GPU nodes without the taint {key}, which --topology lacks")

    def act(self, action: actions.Action) -> None:
        """Call it just before carrying out the action."""
        self.settle()
        # The action may end the operator's pod, and a real kubelet then deletes its log.
        self.monitor.read_log()
        self.recorder.catch_up_on_requests()
        before = self.recorder.world()
        entry = self.recorder.add("action", **action.stored())
        self._step, self._acted = self._step or (entry, before), entry.t
        self._last_action = entry

    def observe(self, what: str) -> None:
        self.act(actions.Observe(what))

    def prepare(self, action: actions.Action) -> None:
        """For an action that the operator cannot notice. It opens no step, and starts no hold."""
        self.settle()
        self.recorder.add("preparation", **action.stored())

    def configure(self, action: actions.Action) -> None:
        """Carries out an action on a config, in the vendor's way."""
        self.act(action)
        if (write := self.write_for(action)).patch is None:
            self.create(write.kind, write.obj)
        else:
            self.patch(write.kind, write.obj, write.patch)

    def make_users_config(self, namespace: str, on_top: Obj, older: bool = False) -> None:
        """The step after an installation whose chart makes no main config."""
        if config := self.target.config_to_make(on_top, older):
            self.create(self.vendor.kind(), merged(config, {"metadata": {"namespace": namespace}}))

    def write_for(self, action: actions.Action) -> Write:
        target = self.target
        spec = target.main_config.obj["spec"] if target.main_config else {}
        installed = Installed(self.settings, target.file.namespace, spec, target.spec_schema)
        return self.vendor.write(action, self.world, installed)

    def create(self, kind: Kind, obj: Obj) -> Obj:
        return self._await_recorded(self.run(self.api.create(kind, obj)))

    def patch(self, kind: Kind, obj: Obj, patch: Any, style: str = MERGE) -> None:
        self._await_recorded(self.run(self.api.patch(kind, obj, patch, "", style)))

    def delete(self, kind: Kind, obj: Obj, **options: Any) -> None:
        def is_recorded(world: World) -> bool:
            return (
                not (seen := world.latest(obj)) or uid_of(seen) != uid_of(obj) or is_deleting(seen)
            )

        self.run(self.api.delete(kind, obj, **options))
        self.await_cluster(f"the deletion of {kind.name} {name_of(obj)}", is_recorded)

    def await_cluster(self, what: str, is_done: Callable[[World], object]) -> None:
        """Waits for what the operator has no part in. A timeout is the harness's fault."""
        give_up, pace = time.monotonic() + self.timeouts.cluster, Pace(self.recorder)
        while True:
            while not pace.allows_a_look():
                time.sleep(LOOK_SECONDS)
            length = self.recorder.length()
            if is_done(self.recorder.world()):
                return
            if time.monotonic() > give_up:
                raise HarnessError(f"the cluster took too long: waited for {what}")
            self.recorder.await_entry(length, self.timekeeper.pause)
            if self.recorder.length() == length:
                self.timekeeper.beat()

    def await_operator(self, obstacle: Callable[[State], str | None], within: Within) -> str | None:
        """Waits for the obstacle to go; returns it if it is still there at the deadline."""
        self.settle()
        began, deadline = self.recorder.now(), self.timeouts.deadlines[within]
        pace = Pace(self.recorder)
        while True:
            is_late = self._clock.between(began) >= deadline
            if is_late or pace.allows_a_look():
                if not (found := obstacle(state := self.state())):
                    return None
                if is_late:
                    return f"after {deadline:g} s: {found}"
                self._give_aid(state)
            self.timekeeper.check_starvation(began, deadline)
            if (
                self.timekeeper.pass_time(began + _UNTIMED_SECONDS)
                or self.timekeeper.is_silence_to_be_timed()
            ):
                self.timekeeper.beat()

    def given(self, claims: Sequence[Claim], within: Within) -> None:
        self.prepare(actions.Await(list(map(asdict, claims)), within))
        self.require(
            lambda state: next(filter(None, (c.obstacle(state) for c in claims)), None), within
        )
        self.end_step()

    def end_step(self) -> None:
        """What is expected next is of the next action alone."""
        self.settle()
        self._step = None

    def require(self, obstacle: Callable[[State], str | None], within: Within = "step") -> None:
        if found := self.await_operator(obstacle, within):
            missing_objects.check(self.target, state := self.state())
            denials = [f"the API server forbade {each}" for each in state.world.denials][:3]
            self.monitor.read_log()
            why = causes(self.state(), self.recorder.history().entries)
            raise Blocked("\n".join(["; ".join([found, *denials]), *why]))

    def await_reaction_time(self) -> None:
        """Waits for the operator's reaction time, unless a pending expectation will do so."""
        if not self._pending:
            began, hold = self.recorder.now(), self.timeouts.reaction
            pace = Pace(self.recorder)
            while self._clock.between(began) < hold:
                self.timekeeper.check_starvation(began, hold)
                if pace.allows_a_look():
                    self._give_aid(self.state())
                if self.timekeeper.has_lasted(began, hold) or self.timekeeper.pass_time(began):
                    self.timekeeper.beat()

    def check_cluster(self) -> Entry:
        """Raises HarnessError unless the cluster is in order."""
        return self.timekeeper.beat()

    def expect(self, requirement: str, mode: Mode, claim: Claim, within: Within = "step") -> None:
        if requirement in self._meaningless:
            return
        if self._step is None:
            self._step = (self.recorder.add("mark"), self.recorder.world())
        start, before = self._step
        self._pending.append(_Open(self._open(requirement, mode, claim, start, within), before))

    def skip(self, requirement: str, reason: str, for_good: bool = False) -> None:
        """The scenario goes on for the others. `for_good` drops all that it expects of this one."""
        self._meaningless |= {requirement} if for_good else set()
        self._skipped[requirement] = reason
        self.recorder.note(notes.SKIPPED, dict(self._skipped))

    def is_meaningless(self, requirement: str) -> bool:
        return requirement in self._meaningless

    def expect_from_now(self, requirement: str, claim: Claim) -> None:
        if requirement in self._meaningless:
            return
        self.settle()
        start = self.recorder.add("mark")
        self._standing.append(self._open(requirement, "throughout", claim, start, "step"))

    def settle(self) -> None:
        """Waits until the step's expectations can be judged, and puts them on record."""
        pending, self._pending = self._pending, []
        if pending:
            self._close(pending)
            self._step = None
            self.after_step(self._standing)

    def finish(self) -> None:
        """The last step's hold also serves the expectations that stand until the end."""
        self._pending += [_Open(each, World()) for each in self._standing]
        self._standing = []
        self.settle()

    def expect_at_rest(self, claims: Mapping[str, Claim], waits: bool) -> None:
        """By requirement. Their holds and deadlines run from the scenario's last action."""
        start = self._last_action or self.recorder.add("mark")
        made = [self._open(id_, "at rest", each, start, "startup") for id_, each in claims.items()]
        if waits:
            # They have usually been true all through the last step.
            self._close([_Open(each, World()) for each in made], true_since=start.t)
        else:
            end = self.timekeeper.beat()
            for each in made:
                self.recorder.add("expect", **asdict(replace(each, end=end.n)))

    def _open(
        self, requirement: str, mode: Mode, claim: Claim, start: Entry, within: Within
    ) -> Expectation:
        hold = 0.0 if mode == "once" else self.timeouts.reaction
        deadline = self.timeouts.deadlines[within]
        return Expectation(
            requirement, mode, claim.checker, claim.arguments, start.n, start.n, hold, deadline
        )

    def _close(self, pending: list[_Open], true_since: float | None = None) -> None:
        began = self.recorder.now()
        hold = max(each.expectation.hold for each in pending)
        deadline = max(each.expectation.deadline for each in pending)
        state: State | None = None
        untrue, pace = None, Pace(self.recorder)
        while True:
            if pace.allows_a_look():
                earlier, state = state, self.state()
                if state is not earlier:
                    untrue = self._first_untrue(pending, state)
                self._give_aid(state)
            is_awaited = bool(hold) and self._awaits_answer()
            if untrue or is_awaited:
                true_since = None
            elif true_since is None:
                true_since = self.recorder.now()
            if (
                self.timekeeper.has_lasted(true_since, hold)
                or self.timekeeper.pass_time(began)
                or (true_since is None and self.timekeeper.is_silence_to_be_timed())
            ):
                if untrue:
                    # A crash may be the cause, and a verdict shows only what its span has.
                    self.monitor.read_log()
                end = self.timekeeper.beat()
                closed = [replace(each.expectation, end=end.n) for each in pending]
                # Judging reads the whole history, so it is tried only once it could succeed.
                since, needed = (self._acted, untrue.deadline) if untrue else (true_since, hold)
                is_early = is_awaited or self._clock.between(since or 0) < needed
                if not is_early and self._can_be_judged(closed):
                    break
                self.timekeeper.check_starvation(began, hold + deadline)
                if self.timekeeper.has_lasted(true_since, hold):
                    # The judge found the claim false between two of our checks, so start again.
                    true_since = None
        for expectation in closed:
            self.recorder.add("expect", **asdict(expectation))

    def _can_be_judged(self, closed: list[Expectation]) -> bool:
        judge = Judge(self.recorder.history())
        found = [(each.requirement, judge.judge(each)) for each in closed]
        if is_decided := not any(judgement.too_short for _, judgement in found):
            self.failed |= {id_ for id_, judgement in found if judgement.verdict == "fail"}
            if self.failed:
                missing_objects.check(self.target, self.state())
        return is_decided

    def _first_untrue(self, pending: list[_Open], state: State) -> Expectation | None:
        for each in pending:
            expected, now = each.expectation, State(state.world, each.before, self.vendor)
            claim = Claim(expected.checker, expected.arguments)
            # The judge skips a claim that has no meaning for this vendor.
            with suppress(Unavailable):
                is_at_rest = expected.mode == "at rest"
                is_awaited = is_at_rest or expected.mode == "eventually"
                if is_awaited and claim.obstacle(now, needs_subject=not is_at_rest):
                    return expected
        return None

    def _awaits_answer(self) -> bool:
        """A hold begins once the operator has answered a new spec, if it does so in time.

        Otherwise one that is slower than declared would pass for having done nothing yet.
        """
        is_in_time = self._clock.between(self._acted) < self.timeouts.deadlines["status"]
        return is_in_time and self.timekeeper.operator_owes_an_answer

    def _await_recorded(self, written: Obj) -> Obj:
        """Waits until the recorder has seen the write, so that no claim is judged without it."""

        def is_recorded(world: World) -> bool:
            if (seen := world.latest(written)) is None:
                # Taking the last finalizer off an object is the end of it.
                return is_deleting(written)
            return version_of(seen) >= version_of(written)

        self.await_cluster(f"{written['kind']} {name_of(written)} to be recorded", is_recorded)
        return written

    def _give_aid(self, state: State) -> None:
        self.follow_ups = [each for each in self.follow_ups if not each(state)]
        is_due = self.recorder.now() - self._woken >= wake_up.INTERVAL_SECONDS
        if self.target.file.wake_up and is_due and wake_up.is_safe_and_needed(state):
            self._woken = self.recorder.add("aid", text="wake-up: a throwaway node").t
            self.run(wake_up.churn_node(self.api))

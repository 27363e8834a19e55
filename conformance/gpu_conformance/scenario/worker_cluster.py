"""One worker's cluster, on which scenarios are played one after another."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.rules import AS_FRESH
from gpu_conformance.cluster import meter
from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import Blocked, HarnessError, InputError, MissingObject
from gpu_conformance.fleet.promises import PROMISES, lack_of
from gpu_conformance.history.entries import Header, History
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import CRD
from gpu_conformance.kube.objects import Obj, name_of, namespace_of
from gpu_conformance.redaction.digests import Digests
from gpu_conformance.redaction.evidence import redacted_log
from gpu_conformance.scenario import chart, crd_upgrade, found_operator, rules
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.fresh_installs import FreshInstalls
from gpu_conformance.scenario.timeouts import Timeouts
from gpu_conformance.target import routes
from gpu_conformance.target.prepared import Target
from gpu_conformance.tools.commands import CommandFailed


class WorkerCluster:
    def __init__(
        self,
        backend: Backend,
        target: Target,
        evidence: Path,
        time_scale: float,
        digests: Digests | None,
    ) -> None:
        """Without `digests`, the evidence keeps the user's free text."""
        self.digests = digests
        self.backend = backend
        self.target = target
        self.evidence = evidence
        self._timeouts = Timeouts.of(target.timing, time_scale, backend.slowness, backend.nodes)
        self._started = False
        self._crds: list[Obj] = []
        self._last: ScenarioContext | None = None
        self._breakdown: str | None = None
        self._meter: meter.Meter | None = None
        self._time_scale = time_scale
        self._fresh_installs = FreshInstalls()
        # Someone else's cluster runs every container, and has what the chart takes for granted.
        self._is_own = backend.own_nodes is None
        if self._is_own:
            target.leave_out_unserved_webhooks()

    def lacks(self, needs: set[str]) -> str | None:
        if missing := sorted(needs - self.backend.capabilities - self.target.offers()):
            if unpromised := [each for each in missing if each in PROMISES]:
                return lack_of(unpromised[0])
            options = self.backend.options
            if options.keys() >= set(missing):
                advice = " and ".join(options[each] for each in missing)
                return f"needs {', '.join(missing)}: give {advice}"
            if missing == ["operator-upgrade"]:
                return "needs operator-upgrade: give --from-chart or --from-operator-image"
            return f"needs {', '.join(missing)}, which this backend, target or its values lack"
        return None

    def new_context(self, recorder: Recorder, from_older: bool = False) -> ScenarioContext:
        if self._breakdown:
            raise HarnessError(self._breakdown)
        backend, vendor = self.backend, self.target.vendor
        older = self.target.older if from_older else None
        crds = older.crds if older else self.target.crds()
        try:
            if self._started and (
                crds != self._crds or (self._last and self._last.needs_new_cluster)
            ):
                self._started, self._last = False, None
                backend.stop()
            self._meter = backend.meter()
            if self._started:
                backend.reset()
            else:
                self._start(crds)
                self._started, self._crds = True, crds
        except (HarnessError, InputError) as error:
            if isinstance(error, InputError) and crds != self.target.crds():
                # The scenarios that follow do not need the older release's CRDs.
                backend.stop()
                raise InputError(f"in the older release, {error}") from error
            self._breakdown = str(error)
            raise
        except OSError as error:
            self._breakdown = f"the cluster could not be set up: {error}"
            raise HarnessError(self._breakdown) from error
        has_pools = "driver-pools" in self.target.offers()
        kinds = list({k: None for role, k in vendor.kinds.items() if has_pools or role == "main"})
        if vendor.record_kinds:
            served = backend.client.run(discover(backend.client.api))
            kinds += [kind for kind in vendor.record_kinds if kind in served]
        if older:
            recorder.dispense_with(crd_upgrade.undefined(kinds, crds))
        upgraded = kinds if older else []
        recorder.follow(backend.client, kinds, backend.audit_log, backend.scope, upgraded)
        self._last = ScenarioContext(backend, self.target, recorder, self._timeouts)
        facts = {"backend": backend.name, "kubernetes": self._last.kubernetes, **backend.facts()}
        if self._is_own and (left_out := self.target.helm.left_out):
            facts["webhooks left out, as no real program serves them"] = ", ".join(left_out)
        recorder.note("cluster", facts)
        self._last.crds = crds
        if backend.has_operator:
            self._last.monitor.enter("present")
        if self._meter:
            self._last.timekeeper.operators_share = self._meter.sample
        return self._last

    def _start(self, crds: list[Obj]) -> None:
        backend, namespace = self.backend, self.target.file.namespace
        first = self.target.prerequisites if self._is_own else []
        further = [
            o for o in first if o["kind"] == CRD.name and name_of(o) not in map(name_of, crds)
        ]
        named = filter(None, map(namespace_of, self.target.applied if self._is_own else ()))
        backend.start([*further, *crds], [*dict.fromkeys([namespace, chart.NAMESPACE, *named])])
        if others := [obj for obj in first if obj["kind"] != CRD.name]:
            try:
                routes.apply_in(self.target.helm, backend.kubeconfig, others, namespace)
            except CommandFailed as failure:
                raise InputError(f"cannot apply the target's `install_first`: {failure}") from None
            backend.client.run(backend.baseline.take())

    def note_fresh_install(self, context: ScenarioContext, may_install: bool) -> None:
        has_second = may_install and self._second is not None
        self._fresh_installs.note(context, self._on_second_cluster if has_second else None)

    @cached_property
    def _second(self) -> "WorkerCluster | None":
        if (backend := self.backend.another()) is None:
            return None
        return WorkerCluster(backend, self.target, self.evidence, self._time_scale, None)

    @contextmanager
    def _on_second_cluster(self) -> Iterator[ScenarioContext]:
        """What happens there is not kept."""
        assert self._second
        header = Header("a fresh install", self.target.file.dialect, time.time(), True)
        with scratch_folder() as folder, closing(Recorder(folder / "log", header, None)) as log:
            yield self._second.new_context(log)
        # Until the next comparison, its operator would take CPU time from the first cluster.
        self._second.backend.reset()

    def note_usage(self, recorder: Recorder) -> None:
        if self._meter:
            recorder.note(meter.NOTE, self._meter.read())

    def diagnose(self, error: Exception) -> str:
        """A broken cluster is not replaced: all that follows is inconclusive, for this cause."""
        if self._started and not self._breakdown:
            try:
                self.backend.client.run(self.backend.canary.go_round())
            except HarnessError as breakdown:
                self._breakdown = str(breakdown)
        return f"the harness or its cluster failed: {self._breakdown or error}"

    def keep_logs(self, scenario: PlannedScenario) -> None:
        if self._started and not self._breakdown and (log := self.backend.take_logs()):
            stored = redacted_log(log, self.digests) if self.digests else log
            scenario.path(self.evidence, ".log").write_bytes(stored.encode())

    def close(self) -> None:
        if second := vars(self).get("_second"):
            second.close()
        self.backend.stop()


class ScenarioRun:
    """One playing of a scenario. Its history gets an end that says if it was played in full."""

    def __init__(self, worker: WorkerCluster, scenario: PlannedScenario) -> None:
        self.scenario = scenario
        # Why some of its evidence could not be kept.
        self.loss: str | None = None
        self._worker, self._is_over = worker, False
        self._context: ScenarioContext | None = None
        ordered = worker.backend.is_ordered
        header = Header(scenario.name, worker.target.file.dialect, time.time(), ordered)
        self._recorder = Recorder(scenario.path(worker.evidence), header, worker.digests)

    def begin(self, from_older: bool = False) -> ScenarioContext:
        """With `from_older`, the cluster has the CRDs of the release to upgrade from."""
        self._context = self._worker.new_context(self._recorder, from_older)
        if why := found_operator.absence(self._context):
            raise Blocked(why)
        return self._context

    def note(self, name: str, value: object) -> None:
        """Nothing is noted after the end."""
        if not self._is_over:
            self._recorder.note(name, value)

    def skip(self, reason: str) -> History:
        self._record_rules_if_possible()
        return self._close(skipped=reason)

    def end(self, error: BaseException | None = None) -> History:
        """`error` is what cut the scenario short."""
        trouble: str | None = "the run was interrupted"
        try:
            trouble = self._wind_up(error) if isinstance(error, Exception | None) else trouble
        finally:
            history = self._close(trouble=trouble)
        return history

    def _wind_up(self, error: Exception | None) -> str | None:
        if isinstance(error, HarnessError | InputError):
            return self._worker.diagnose(error)
        if isinstance(error, MissingObject):
            return str(error)
        if error and not isinstance(error, Blocked):
            self._record_rules_if_possible()
            return f"the scenario's own code raised {error!r}"
        try:
            # Also when blocked: what was broken before that is still broken.
            if self._context:
                self._context.finish()
                rules.bring_to_rest(self._context, partial(self._note_fresh_install, self._context))
                rules.record(self._context)
                if not error:
                    return found_operator.absence(self._context)
        except MissingObject as missing:
            return str(missing)
        except HarnessError as failure:
            return self._worker.diagnose(failure)
        return f"the scenario could not go on: {error}" if error else None

    def _note_fresh_install(self, context: ScenarioContext) -> None:
        try:
            self._worker.note_fresh_install(context, AS_FRESH in self.scenario.requirements)
        except Blocked as error:
            context.skip(AS_FRESH, f"needs a fresh install, which did not come up: {error}")

    def _record_rules_if_possible(self) -> None:
        """For a scenario that ends early. A broken cluster must not hide why it did."""
        if self._context:
            with suppress(HarnessError):
                rules.record(self._context)

    def _close(self, **ending: str | None) -> History:
        if self._context:
            self._worker.note_usage(self._recorder)
        self._is_over = True
        self._recorder.add("end", **ending)
        self._recorder.close()
        self.loss = self._recorder.file.trouble
        try:
            if self._context:
                self._worker.keep_logs(self.scenario)
        except OSError as error:
            self.loss = f"cannot write to {self._worker.evidence}: {error.strerror}"
        return self._recorder.history()

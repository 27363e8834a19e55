"""One worker's cluster, on which scenarios are played one after another."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.cluster.base import Backend
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.history.entries import Header
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.scenario import chart
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.scenario.timeouts import Timeouts
from gpu_conformance.target.prepared import Target


class Stage:
    def __init__(self, backend: Backend, target: Target, evidence: Path, time_scale: float) -> None:
        self.backend = backend
        self.target = target
        self._evidence = evidence
        self._timeouts = Timeouts.of(target.timing, time_scale, backend.slowness)
        self._started = False
        self._breakdown: str | None = None

    def lacks(self, needs: set[str]) -> str | None:
        if missing := sorted(needs - self.backend.capabilities - self.target.offers()):
            return f"needs {', '.join(missing)}, which this backend, target or its values lack"
        return None

    def recorder(self, scenario: PlannedScenario) -> Recorder:
        header = Header(scenario.name, self.target.file.dialect, time.time())
        return Recorder(scenario.path(self._evidence), header)

    @contextmanager
    def play(self, scenario: PlannedScenario, recorder: Recorder) -> Iterator[Scene]:
        """Whatever happens, the history gets an end that says whether it was played in full."""
        trouble: str | None = "the run was interrupted"
        try:
            scene = self._set_scene(recorder)
            try:
                yield scene
                trouble = None
            except Blocked as obstacle:
                trouble = f"the scenario could not go on: {obstacle}"
            # Also when blocked: what was broken before that is still broken.
            scene.finish()
        except (HarnessError, InputError) as error:
            trouble = self._diagnose(error)
        except Exception as error:
            trouble = f"the scenario's own code raised {error!r}"
            raise
        finally:
            recorder.add("end", trouble=trouble)
            recorder.close()
            if self._started and not self._breakdown:
                self.backend.take_logs(scenario.path(self._evidence, ".log"))

    def close(self) -> None:
        self.backend.stop()

    def _set_scene(self, recorder: Recorder) -> Scene:
        if self._breakdown:
            raise HarnessError(self._breakdown)
        backend, dialect = self.backend, self.target.dialect
        try:
            if self._started:
                backend.reset()
            else:
                backend.start(self.target.crds(), [self.target.file.namespace, chart.NAMESPACE])
                self._started = True
        except (HarnessError, InputError) as error:
            self._breakdown = str(error)
            raise
        kinds = [dialect.policy_kind]
        if "driver-pools" in self.target.offers():
            kinds.append(dialect.driver_kind)
        recorder.follow(backend.client, kinds, backend.audit_log)
        version = backend.client.run(backend.client.api.request("GET", "/version"))["gitVersion"]
        recorder.add("note", name="cluster", value={"backend": backend.name, "kubernetes": version})
        return Scene(backend, self.target, recorder, self._timeouts)

    def _diagnose(self, error: Exception) -> str:
        """A broken cluster is not replaced: all that follows is inconclusive, for this cause."""
        if not self._breakdown:
            try:
                self.backend.client.run(self.backend.canary.go_round())
            except HarnessError as breakdown:
                self._breakdown = str(breakdown)
        return f"the harness or its cluster failed: {self._breakdown or error}"

"""Comparing an installation that has been through changes with what it was when it was fresh."""

import time

from gpu_conformance.checks.claims.fresh_install import departures, remains
from gpu_conformance.checks.projection import projected
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release

# A listing makes a request for each kind.
_PAUSE_SECONDS = 0.2


class FreshInstall:
    def __init__(self, release: Release) -> None:
        """Call it when nothing has been done since the install, and the operands run."""
        self._release = release
        self._context = context = release.context
        context.observe("list all objects")
        self._spec = context.config().obj["spec"]
        self._fresh = self._listing()
        # An operator may still be adding to what runs.
        context.await_reaction_time()
        context.await_operator(lambda _: self._change_since_last_listing(), "startup")
        context.recorder.note(notes.FRESH_INSTALL, self._fresh)

    def restore_spec(self) -> None:
        Operator(self._release).write_spec("main", "its first spec", self._spec, restores=True)

    def compare(self) -> None:
        """Waits for the cluster to be as it was, and notes what is there."""
        self._context.await_operator(lambda _: self._first_difference(), "step")
        self._context.recorder.note(notes.AFTER_CHANGES, self._listing())

    def _change_since_last_listing(self) -> str | None:
        earlier, self._fresh = self._fresh, self._listing()
        return None if earlier == self._fresh else "the objects keep changing"

    def _first_difference(self) -> str | None:
        time.sleep(_PAUSE_SECONDS)
        now = self._listing()
        return min((*departures(self._fresh, now), *remains(self._fresh, now)), default=None)

    def _listing(self) -> Obj:
        return {name: projected(obj) for name, obj in self._release.inventory.objects().items()}

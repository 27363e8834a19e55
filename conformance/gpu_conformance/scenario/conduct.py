"""Noting what the invariants need and no watch shows: who is answerable, and crash reports."""

import re
from pathlib import Path

from gpu_conformance.checks.claims.invariants import CRASH_REPORTS, PHASE, Phase
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.sim.logs import reports_crash

_PANIC = re.compile(r'"panic": ?"([^"]*)')
_FRAME = re.compile(r"(?:^|\\n)((?!runtime\.|[\w.]*k8s\.io/)[\w.-]+/[\w./*()-]+)\(")
_LONGEST_REPORT = 300


class Conduct:
    def __init__(self, recorder: Recorder, log: Path | None, deployment: str) -> None:
        # The entry from which the operator is answerable; None while none is installed.
        self.since: Entry | None = None
        self.deployment = deployment
        self.crashes: list[str] = []
        self._recorder = recorder
        self._log = log
        self._offset = 0

    def enter(self, phase: Phase) -> None:
        self._recorder.catch_up_on_requests()
        if self.since is None:
            # Before that are the last words of the previous scenario's operator.
            self._offset = self._log.stat().st_size if self._log and self._log.exists() else 0
        self.read_log()
        entry = self._recorder.add("note", name=PHASE, value=phase)
        self.since = self.since or entry

    def read_log(self) -> None:
        if not self._log or not self._log.exists():
            return
        with self._log.open("rb") as log:
            log.seek(self._offset)
            written = log.read().rpartition(b"\n")
        self._offset += len(written[0]) + len(written[1])
        lines = (line.split(" ", 2) for line in written[0].decode(errors="replace").split("\n"))
        own = (line[2] for line in lines if len(line) == 3 and line[1].startswith(self.deployment))
        if reports := [crash_report(text) for text in own if reports_crash(text)]:
            self.crashes += reports
            self._recorder.add("note", name=CRASH_REPORTS, value=list(dict.fromkeys(reports)))


def crash_report(line: str) -> str:
    """A recovered panic is one long line of JSON, of which its cause and place are kept."""
    cause, frame = _PANIC.search(line), _FRAME.search(line)
    if not cause:
        return line[:_LONGEST_REPORT]
    place = f" in {frame[1].rpartition('/')[2]}" if frame else ""
    return f"panic: {cause[1]}{place}"[:_LONGEST_REPORT]

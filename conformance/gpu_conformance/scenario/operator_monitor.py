"""Noting what the rules need and no watch shows: which release runs, and its crashes."""

import re
from collections.abc import Collection

from gpu_conformance.cluster.base import Backend
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.sim.logs import (
    AGENT_CRASH,
    PROBE_FAILS,
    PROBE_PASSES,
    TRACEBACK,
    reports_crash,
)

_PANIC = re.compile(r'"panic": ?"([^"]*)')
_FRAME = re.compile(r"(?:^|\\n)((?!runtime\.|[\w.]*k8s\.io/)[\w.-]+/[\w./*()-]+)\(")
# In a group of exceptions, each line begins with a bar.
_PYTHON_FRAME = re.compile(r'[ |]*File "(?:[^"]*/)?([^"/]+)", line (\d+)')
_PYTHON_ERROR = re.compile(r"(?: +\| )?(([\w.]+)(?::.*)?)$")
_LONGEST_REPORT = 300


class OperatorMonitor:
    def __init__(self, recorder: Recorder, backend: Backend, deployment: str) -> None:
        # The entry at which an operator was first installed, from which rules are judged.
        self.since: Entry | None = None
        self.deployment = deployment
        self.crashes: list[str] = []
        self._recorder = recorder
        self._log, self._fetch = backend.live_log, backend.fetch_log
        self._offset = 0
        self._fetched: set[str] = set()
        self._told: set[str] = set()
        # By container, the innermost frame so far of a traceback that has not yet ended.
        self._places: dict[str, str] = {}
        # By the operator's container and probe, why it fails now.
        self._failing: dict[tuple[str, str], str] = {}

    def enter(self, phase: notes.Phase) -> None:
        self._recorder.catch_up_on_requests()
        if self.since is None:
            # Before that are the last lines of the previous scenario's operator.
            self._offset = self._log.stat().st_size if self._log and self._log.exists() else 0
            self._new_lines()
        else:
            self.read_log()
        entry = self._recorder.note(notes.PHASE, phase)
        self.since = self.since or entry

    def read_log(self) -> None:
        if self.since is None:
            return
        lines = (line.split(" ", 2) for line in self._new_lines())
        reports = []
        for _, source, text in (line for line in lines if len(line) == 3):
            if text.startswith(AGENT_CRASH):
                reports.append(f"in {source.partition('/')[2]}: {crash_report(text)}")
                # Its traceback follows, and would report it again.
                self._told.add(source)
            elif source in self._told:
                continue
            elif not source.startswith(self.deployment):
                # Only on simulated nodes is every other program one of the operator's agents.
                if report := self._log and self._read_crash(source, text):
                    reports.append(f"in {source.partition('/')[2]}: {report}")
            elif text.startswith(PROBE_FAILS):
                failure = text.removeprefix(PROBE_FAILS)
                self._failing[source, failure.partition(":")[0]] = failure
            elif text.startswith(PROBE_PASSES):
                self._failing.pop((source, text.removeprefix(PROBE_PASSES)), None)
            else:
                reports += filter(None, [self._read_crash(source, text)])
        if reports:
            self.crashes += reports
            self._recorder.note(notes.CRASH_REPORTS, list(dict.fromkeys(reports)))

    def note_failing_probes(self, pods: Collection[str]) -> list[str]:
        self.read_log()
        found = [text for (at, _), text in self._failing.items() if at.partition("/")[0] in pods]
        if found:
            self._recorder.note(notes.FAILING_PROBES, found)
        return found

    def _read_crash(self, source: str, line: str) -> str | None:
        """A Python traceback is reported at its first line, and with its cause at its last."""
        if reports_crash(line):
            if TRACEBACK in line:
                self._places[source] = ""
            return crash_report(line)
        if source in self._places:
            if frame := _PYTHON_FRAME.match(line):
                self._places[source] = f" ({frame[1]}, line {frame[2]})"
            elif (error := _PYTHON_ERROR.match(line)) and not error[2].endswith("ExceptionGroup"):
                return error[1][:_LONGEST_REPORT] + self._places.pop(source)
        return None

    def _new_lines(self) -> list[str]:
        if self._fetch:
            lines = [line.rstrip("\n") for line in self._fetch()]
            earlier, self._fetched = self._fetched, set(lines)
            return [line for line in lines if line not in earlier]
        if not self._log or not self._log.exists():
            return []
        with self._log.open("rb") as log:
            log.seek(self._offset)
            written, newline, _ = log.read().rpartition(b"\n")
        self._offset += len(written) + len(newline)
        return written.decode(errors="replace").split("\n")


def crash_report(line: str) -> str:
    """A recovered panic is one long line of JSON, of which its cause and place are kept."""
    cause, frame = _PANIC.search(line), _FRAME.search(line)
    if not cause:
        return line[:_LONGEST_REPORT]
    place = f" in {frame[1].rpartition('/')[2]}" if frame else ""
    return f"panic: {cause[1]}{place}"[:_LONGEST_REPORT]

"""What changed between the verdicts of two reports."""

import re
from collections.abc import Iterator

from gpu_conformance.report.baseline import entries_for
from gpu_conformance.report.known_failures import reason_for
from gpu_conformance.report.outcome import FAILED, INCONCLUSIVE
from gpu_conformance.report.stored import StoredReport

REGRESSED, FIXED = "regressed", "fixed"
_NEWLY_FAILING, _UNJUDGED = "failing, and not judged before", "no longer judged"
_ORDER = (REGRESSED, _NEWLY_FAILING, _UNJUDGED, FIXED, "still failing", "newly passing")
_FIELD_REPORT = re.compile(r"Report (R\d+)")


class Comparison:
    def __init__(self, before: StoredReport, after: StoredReport) -> None:
        self._before, self._after = before.by_id(), after.by_id()
        # Another release may word the same failure in another way.
        self._is_worded_alike = before.run.harness_version == after.run.harness_version
        self._namespace = before.run.namespace
        self.changes: dict[str, list[str]] = {name: [] for name in _ORDER}
        for id_ in self._after | self._before:
            if change := _change(*self._states(id_)):
                self.changes[REGRESSED if self._new_cases(id_) else change].append(id_)

    def exit_status(self) -> int:
        """It is not 0 if a verdict is missing on either side, as that could hide a regression."""
        is_unsure = self.changes[_NEWLY_FAILING] or self.changes[_UNJUDGED]
        return FAILED if self.changes[REGRESSED] else INCONCLUSIVE if is_unsure else 0

    def lines(self) -> Iterator[str]:
        for change, ids in self.changes.items():
            if ids:
                yield f"{change}:"
            for id_ in ids:
                result = self._after.get(id_) or self._before[id_]
                source = "".join(f" ({name})" for name in _FIELD_REPORT.findall(result.ground))
                yield f"    {id_}{source} {' -> '.join(self._states(id_))}: {result.claim}"
                yield from (f"        in a new way in {name}" for name in self._new_cases(id_))
        unchanged = len(self._after | self._before) - sum(map(len, self.changes.values()))
        shown = (name for name in _ORDER if self.changes[name] or name in (REGRESSED, FIXED))
        yield "; ".join([*(f"{len(self.changes[n])} {n}" for n in shown), f"{unchanged} others"])

    def _new_cases(self, id_: str) -> list[str]:
        """Of a requirement that failed before too."""
        if self._states(id_) != ("fail", "fail"):
            return []
        known = entries_for(self._before[id_], self._namespace, with_symptoms=self._is_worded_alike)
        return [
            each.scenario
            for each in self._after[id_].failed_cases
            if not reason_for(known, each.scenario, each.message, set(), self._namespace)
        ]

    def _states(self, id_: str) -> tuple[str, str]:
        before, after = self._before.get(id_), self._after.get(id_)
        return before.state if before else "absent", after.state if after else "absent"


def _change(before: str, after: str) -> str | None:
    if after == "fail":
        return {"pass": REGRESSED, "fail": "still failing"}.get(before, _NEWLY_FAILING)
    if after == "pass":
        return {"pass": None, "fail": FIXED}.get(before, "newly passing")
    return _UNJUDGED if before in ("pass", "fail") else None

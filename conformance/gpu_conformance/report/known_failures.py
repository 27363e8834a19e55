"""The known-failures file: the fails that leave the exit status alone."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Set
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpu_conformance.checks.causes import CAUSE
from gpu_conformance.errors import InputError
from gpu_conformance.history import actions
from gpu_conformance.history.entries import History
from gpu_conformance.scenario import chart
from gpu_conformance.userfiles import FileModel, key_lines, load

_SHOWN_PROBLEMS = 20
_Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_WHEN = re.compile(r"^((after|at|from) [\d.]+ s: )+")
_MORE = re.compile(r"and \d+ more")
_PARTICULAR = re.compile(r"[^\s,()]*(\d|\w[-./=:]\w|[\"{\[])[^\s,()]*")
_WITH_DIGIT = re.compile(r"[^\s,()]*\d[^\s,()]*")
_STARS = re.compile(r"\*([, ]+\*)+")
_ONLY_WAITING = (
    *(actions.Await, actions.Observe, actions.Rest, actions.Settle),
    *(actions.Interpose, actions.ReachHold, actions.ReleaseHold, actions.RestoreApi),
)


class KnownFailure(FileModel):
    """With a reason alone, it covers every case of its requirement."""

    reason: _Reason
    # The names of scenarios.
    cases: list[str] = Field(default_factory=list)
    # A cause: patterns for a message's lines, and the sorts of action that come before it.
    symptoms: list[str] = Field(default_factory=list)
    after: list[str] = Field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return not (self.cases or self.symptoms or self.after)

    def covers(self, line: str) -> bool:
        # Only `*` is special, since messages are full of brackets.
        patterns = (re.sub(r"[?[]", r"[\g<0>]", each) for each in self.symptoms)
        return not self.symptoms or any(fnmatchcase(line, each) for each in patterns)


KnownFailures = Mapping[str, list[KnownFailure]]


class _File(FileModel):
    schema_version: Literal[1, 2] = Field(2, alias="schema")
    # Schema 1 has only the short form.
    failures: dict[str, _Reason | list[KnownFailure]] = Field(default_factory=dict)


def load_known_failures(path: Path) -> dict[str, list[KnownFailure]]:
    """By requirement id."""
    return {
        id_: [KnownFailure(reason=given)] if isinstance(given, str) else given
        for id_, given in load(path, _File).failures.items()
    }


def reason_for(
    known: Iterable[KnownFailure], scenario: str, message: str, tags: Set[str], namespace: str
) -> str:
    """Empty unless every line of the message is accounted for, so that no new cause hides."""
    fitting = [k for k in known if scenario in (k.cases or [scenario]) and tags >= set(k.after)]
    reasons = []
    for line in _lines(message) or [""]:
        forms = (line, as_installed_in(namespace, line))
        if not (covering := [each.reason for each in fitting if any(map(each.covers, forms))]):
            return ""
        reasons += covering
    return "; ".join(dict.fromkeys(reasons))


def as_installed_in(namespace: str, message: str) -> str:
    """Some scenarios install into a namespace of their own, which makes no failure a new one."""
    return message.replace(chart.NAMESPACE, namespace) if namespace else message


def symptoms_of(message: str, keeps_names: bool = False) -> set[str]:
    """Its lines without their times, and with `*` for each word that has a digit.

    Without `keeps_names`, also for the names of objects, operands and fields.
    """
    particular = _WITH_DIGIT if keeps_names else _PARTICULAR
    return {_STARS.sub("*", particular.sub("*", line)) for line in _lines(message)}


def _lines(message: str) -> list[str]:
    lines = (line for line in message.splitlines() if not line.startswith(CAUSE))
    return [_WHEN.sub("", line) for line in lines if not _MORE.fullmatch(line)]


def tags_of(history: History) -> set[str]:
    done = (each for each in history.actions() if not isinstance(each, _ONLY_WAITING))
    return {tag for action in done for tag in action.tags()}


def check_ids(path: Path, known: Collection[str]) -> None:
    """A misspelt id would excuse nothing, and nobody would know why."""
    by_upper_case = {id_.upper(): id_ for id_ in known}
    unknown = [each for each in key_lines(path, "failures").items() if each[0] not in known]
    problems = []
    for id_, line in unknown[:_SHOWN_PROBLEMS]:
        close = difflib.get_close_matches(id_[:80].upper(), by_upper_case, n=1)
        remedy = f"Did you mean '{by_upper_case[close[0]]}'?" if close else "Remove it."
        problems.append(f"{path}:{line}: there is no requirement {id_!r}. {remedy}")
    if len(unknown) > len(problems):
        problems.append(f"and {len(unknown) - len(problems)} more")
    if problems:
        raise InputError("\n".join(problems))

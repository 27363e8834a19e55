"""The claim about a sweep whose cases leave no trace in a watch, and the note that it reads."""

from collections.abc import Iterator, Mapping, Sequence

from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state, as_one
from gpu_conformance.history.recorder import Recorder


def note_cases(recorder: Recorder, sweep: str, cases: Mapping[str, Sequence[str]]) -> str:
    """`cases` gives what went wrong in each. Returns the name of the note."""
    failed = [f"{case}: {fault}" for case, faults in cases.items() for fault in faults]
    recorder.add("note", name=sweep, value={"tried": list(cases), "failed": failed})
    return sweep


@about_state
def no_case_failed(state: State, sweep: str) -> Iterator[Problem]:
    note = state.world.notes.get(sweep)
    if not note or not note["tried"]:
        raise NotArisen(f"the sweep '{sweep}' had no case")
    return as_one(map(Problem, note["failed"]))

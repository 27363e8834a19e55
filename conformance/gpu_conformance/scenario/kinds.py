"""Putting a further kind of object on record, once a suite names it."""

import difflib

from gpu_conformance.errors import Blocked
from gpu_conformance.history import notes
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.scenario.context import ScenarioContext


def recorded(context: ScenarioContext, name: str, api_version: str | None = None) -> Kind:
    """Of two groups with a kind of this name, the one that the server lists first counts."""
    if not (stored := context.world.notes.get(notes.recorded(name))):
        served = context.run(discover(context.api))
        group = api_version and api_version.rpartition("/")[0]
        if not (found := [k for k in served if k.name == name and group in (None, k.group)]):
            close = difflib.get_close_matches(name.capitalize(), {each.name for each in served})
            advice = f"; try {', '.join(close)}" if close else ""
            raise Blocked(f"the cluster has no kind {name}{advice}")
        context.recorder.follow_also(found[0])
        context.recorder.note(notes.recorded(name), stored := vars(found[0]))
    return Kind(**stored | ({"api_version": api_version} if api_version else {}))

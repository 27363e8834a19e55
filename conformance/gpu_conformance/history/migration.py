"""Bringing a history of format 1, from before release 0.3.0, into today's format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpu_conformance.history import actions, notes
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.objects import Obj

# By stored name: the checker that has absorbed it, and the arguments that it gains there.
ABSORBED: dict[str, tuple[str, Obj]] = {
    "counts_are_right_at_rest": ("counts_are_right", {}),
    "no_pool_is_stale": ("no_daemon_set_is_left", {"cause": "deselected"}),
    "no_pool_is_orphaned": ("no_daemon_set_is_left", {"cause": "orphaned"}),
    "disabled_operands_are_gone": ("no_daemon_set_is_left", {"cause": "disabled"}),
}


def migrated(entries: Iterable[Entry]) -> Iterator[Entry]:
    # Format 1 went on listing a label as the user's after the scenario had removed it.
    removed: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        data = entry.data
        if entry.type == "action":
            data = (action := _action_in(data["text"])).stored()
            if isinstance(action, actions.Label):
                keys = removed[notes.users_labels(action.node)]
                keys -= set(action.labels)
                keys |= {key for key, value in action.labels.items() if value is None}
        elif entry.type == "note" and (keys := removed.get(data["name"], set())):
            data = data | {"value": {k: v for k, v in data["value"].items() if k not in keys}}
        elif entry.type == "expect" and data["checker"] in ABSORBED:
            checker, gained = ABSORBED[data["checker"]]
            data = data | {"checker": checker, "arguments": data["arguments"] | gained}
        yield entry if data is entry.data else replace(entry, data=data)


def _action_in(text: str) -> actions.Action:
    """Only for the actions that verdicts and certificates rest on."""
    if found := re.fullmatch(r"label (\S+) (.+)", text):
        words = (word.partition("=") for word in found[2].split(", "))
        return actions.Label(found[1], {k.rstrip("-"): v if sign else None for k, sign, v in words})
    if text.startswith("hold "):
        return actions.ReachHold(text.removeprefix("hold "))
    return actions.Install({}, {}) if text == "helm install" else actions.Prose(text)

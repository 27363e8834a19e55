"""How long the operator was seen to take to react, to set against the time that was declared.

Which event a write answers cannot be known, so a reaction is timed from the last event of any
kind before it. That is a lower bound, and no kubelet's or scheduler's time is in it.
"""

from dataclasses import dataclass

from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.audit import is_write
from gpu_conformance.history.entries import Entry, Expectation, Header, History
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    account_of,
    controller_of,
    is_deleting,
    labels_of,
    name_of,
    uid_of,
)
from gpu_conformance.node.api_faults import has_struck

# No hold is shorter, whatever a target declares: even a prompt operator needs time to act.
SHORTEST_HOLD = 0.5

# These occur in a no-op reconcile. After any other refusal, an operator may back off.
_HARMLESS_REFUSALS = (("create", 409), ("delete", 404))


def hold_of(expectation: Expectation) -> float:
    """How long the claim must last. Zero for one that is judged at a single moment."""
    return expectation.hold and max(expectation.hold, SHORTEST_HOLD)


@dataclass(frozen=True, order=True)
class Reaction:
    # Only time in which the cluster kept up counts.
    seconds: float
    # What the operator did in the end, and where.
    text: str


def slowest_reaction(history: History) -> Reaction | None:
    timer = ReactionTimer(history.header)
    return max(filter(None, map(timer.see, history.in_order())), default=None)


class ReactionTimer:
    """Follows a history, entry by entry.

    Time counts as it does for a hold: only if a round of the canary ended while the operator was
    still silent. So a machine that is busy for both adds nothing.
    """

    def __init__(self, header: Header) -> None:
        # Whether the spec of a policy or driver resource has changed since the operator last wrote.
        self.owes_an_answer = False
        self._header = header
        self._vendor = vendor_named(header.dialect)
        self._clock = HealthyClock()
        self._objects: dict[str, Obj] = {}
        self._accounts: set[str] = set()
        self._phase: str | None = None
        # It is not timed while it starts up or backs off, until it next changes something.
        self._is_excused = True
        # None if what the operator answers next may not be on record.
        self._quiet_since: float | None = None
        # The silence before the operator's present run of writes, which may have changed nothing.
        self._waited = 0.0
        self._now = 0.0

    @property
    def silent_since(self) -> float | None:
        """When the present silence began, if the operator would have to answer for its length."""
        return self._quiet_since if self._phase == "present" and not self._is_excused else None

    def see(self, entry: Entry) -> Reaction | None:
        self._now = max(self._now, entry.t)
        if entry.type == "object":
            return self._see_object(entry.data["object"], entry.data["gone"])
        if entry.type == "beat":
            self._clock.add(entry)
        elif entry.is_note(notes.PHASE):
            self._phase = entry.data["value"]
        elif entry.type in ("action", "aid", "gap"):
            self._quiet_since, self._waited = None, 0.0
        elif entry.type == "audit" and entry.data["user"] in self._accounts:
            verb, code = entry.data["verb"], entry.data["code"]
            self._is_excused |= code >= 400 and (verb, code) not in _HARMLESS_REFUSALS
            if is_write(entry) and self._quiet_since is not None:
                self._waited, self._quiet_since = self._silence(self._quiet_since), self._now
        elif is_write(entry):
            self._quiet_since, self._waited = self._now, 0.0
        return None

    def _silence(self, since: float) -> float:
        return self._clock.between(since) or self._waited

    def _see_object(self, obj: Obj, gone: bool) -> Reaction | None:
        earlier, reaction = self._objects.pop(uid_of(obj), None), None
        if not gone:
            self._objects[uid_of(obj)] = obj
        is_new_spec = self._vendor.is_config(obj) and (earlier or {}).get("spec") != obj.get("spec")
        if is_new_spec:
            # What was there before the operator had to answer for anything is no request.
            self.owes_an_answer = self._phase == "present"
        elif obj["kind"] == POD.name and controller_of(obj).get("kind") == "ReplicaSet":
            # Any other Deployment's pod is taken for the operator's too, which only costs a timing.
            self._accounts.add(account_of(obj))
            self._is_excused = True
        elif has_struck(obj):
            self._is_excused = True
        elif change := self._change(earlier, obj, gone):
            if (since := self.silent_since) is not None:
                where = f"at {self._now:.2f} s of {self._header.scenario}"
                text = f"{change} {obj['kind']} {name_of(obj)} ({where})"
                reaction = Reaction(self._silence(since), text)
            self._is_excused = self.owes_an_answer = False
        # Much of someone else's cluster is not recorded, so there only a new spec is a known cause.
        self._quiet_since = self._now if self._header.ordered or is_new_spec else None
        self._waited = 0.0
        return reaction

    def _change(self, earlier: Obj | None, obj: Obj, gone: bool) -> str | None:
        """What the operator did, if it matters to a verdict: a resync is no reaction."""
        vendor, kind, owner = self._vendor, obj["kind"], controller_of(obj)
        if kind == DAEMON_SET.name and vendor.is_config(owner):
            if not earlier:
                return "create"
            if (gone or is_deleting(obj)) and not is_deleting(earlier):
                # Without its owner, it was the garbage collector.
                present = self._objects.get(owner["uid"])
                return "delete" if present and not is_deleting(present) else None
            return "change" if earlier["spec"] != obj["spec"] else None
        if earlier and vendor.is_config(obj):
            is_answer = self.owes_an_answer and earlier.get("status") != obj.get("status")
            old, new = vendor.config_of(earlier), vendor.config_of(obj)
            if is_answer or (old.ready, old.trouble) != (new.ready, new.trouble):
                return "write the status of"
        elif earlier and kind == NODE.name and labels_of(earlier) != labels_of(obj):
            was, now = vendor.node(World(), earlier), vendor.node(World(), obj)
            if was.is_unnoticed and not now.is_unnoticed:
                return "label"
            if was.upgrade != now.upgrade:
                return "advance the upgrade of"
        return None

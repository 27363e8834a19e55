"""The history of a dump: its objects, and the claims that one state can be held to."""

import time
from collections.abc import Collection, Iterator
from dataclasses import asdict

from gpu_conformance.checks import operator_pods
from gpu_conformance.checks.as_found import claims_as_found
from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.claim import Claim, NoSubject, NotArisen, State
from gpu_conformance.fleet.promises import lack_of
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry, EntryType, Expectation, Header, History
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import DAEMON_SET, DEPLOYMENT, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, controller_of, dig, namespace_of, seconds_of

SCENARIO = "dump.as_found"
BACKEND = "dump"
# A DaemonSet that is left over shows without its pods.
_WITHOUT_PODS = ("STALE-001", "STALE-006", "STALE-007")


def kinds_of(vendor: Vendor) -> list[Kind]:
    return [
        NODE,
        POD,
        DAEMON_SET,
        DEPLOYMENT,
        *vendor.kinds.values(),
        *vendor.record_kinds,
        *vendor.other_modes,
    ]


class Dump:
    def __init__(self, objects: list[Obj], vendor: Vendor, deployment: str) -> None:
        """It keeps only the operator's namespaces, as a run on an existing cluster does."""
        self._vendor, self._deployment = vendor, deployment
        configs = vendor.configs(World.of(filter(vendor.is_config, objects)))
        managed = (each for each in objects if vendor.is_config(controller_of(each)))
        own = (
            o
            for o in objects
            if o["kind"] == POD.name and operator_pods.is_operators(o, deployment)
        )
        self._namespaces = {*(c.namespace or "" for c in configs), *map(namespace_of, managed)} - {
            ""
        }
        places = {"", *self._namespaces, *map(namespace_of, own)}
        self.objects = [each for each in objects if namespace_of(each) in places]

    def history(
        self, stored: list[Obj], dialect: str, ids: Collection[str], taken: float
    ) -> History:
        """`stored` are its objects as the evidence is to have them. Only a snapshot is `taken`."""
        history = History(Header(SCENARIO, dialect, time.time(), ordered=False))

        def add(sort: EntryType, **data: object) -> int:
            history.entries.append(Entry(len(history.entries), 0, 0, sort, data))
            return len(history.entries) - 1

        add("note", name="cluster", value={"backend": BACKEND})
        for each in stored:
            add("object", object=each, gone=False)
        world, now = World.of(stored), taken or _latest_moment(self.objects)
        state, claims = State(world, world, self._vendor), claims_as_found(now)
        skipped = {id_: why for id_ in ids if (why := self._lack(id_, claims[id_], state))}
        add("note", name=notes.SKIPPED, value=skipped)
        # The judge wants a canary at the end of each span. A dump has no time for it to vouch for.
        end = add("beat", began=0)
        for id_ in (each for each in ids if each not in skipped):
            claim = claims[id_]
            add(
                "expect",
                **asdict(Expectation(id_, "once", claim.checker, claim.arguments, end, end, 0, 0)),
            )
        why = (
            operator_pods.why_not_running(world, self._deployment, now) if world.all(POD) else None
        )
        add("end", trouble=why and f"no operator keeps this cluster up: {why}")
        return history

    def _lack(self, id_: str, claim: Claim, state: State) -> str | None:
        if (promise := catalogue()[id_].promise) not in (None, *self._vendor.promises):
            return lack_of(str(promise))
        lacking = [k for k in self._needed(state) if not state.world.all(k)]
        if lacking := [k for k in lacking if k != POD or id_ not in _WITHOUT_PODS]:
            where = f" -n {min(self._namespaces)}" if self._namespaces else " -A"
            names = ",".join(kind.crd_name.rstrip(".") for kind in lacking)
            command = f"kubectl get {names}{where * any(k.namespaced for k in lacking)} -o yaml"
            return (
                f"needs {', '.join(kind.plural for kind in lacking)}: add the output of `{command}`"
            )
        try:
            next(claim.problems(state), None)
        except (NoSubject, Unavailable) as reason:
            return str(reason)
        except NotArisen:
            pass
        return None

    def _needed(self, state: State) -> Iterator[Kind]:
        """A kind of which a dump has no object cannot be told from one that was left out."""
        vendor = self._vendor
        yield from (NODE, DAEMON_SET, POD, *vendor.record_kinds)
        if any("driver-pools" in each.features for each in state.in_force()):
            yield vendor.kind("driver")


def _latest_moment(objects: list[Obj]) -> float:
    """When the dump was taken, as near as it shows. A kubelet reports every five minutes."""
    conditions = (c for obj in objects for c in dig(obj, "status", "conditions", default=()))
    moments = {
        c.get(key) for c in conditions for key in ("lastHeartbeatTime", "lastTransitionTime")
    }
    moments |= {obj["metadata"].get("creationTimestamp") for obj in objects}
    return max(map(seconds_of, filter(None, moments)), default=0)

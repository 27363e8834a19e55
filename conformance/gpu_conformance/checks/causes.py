"""What a cluster itself shows of why something does not come up. No verdict rests on it."""

from collections.abc import Iterable, Iterator

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.api import INVALID
from gpu_conformance.kube.kinds import DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, controller_of, dig, is_deleting, is_ready, name_of

# It begins a message's line that explains a failure, and is none by itself.
CAUSE = "cause: "
_MOST, _LONGEST = 4, 300
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


def causes(fleet: Fleet, entries: Iterable[Entry]) -> list[str]:
    world = fleet.world
    found = [f"a crash: {each}" for each in world.notes.get(notes.CRASH_REPORTS, ())[-1:]]
    for config in (each for each in fleet.configs if each.refuses):
        found += [f"{config} says: {text}" for text in _messages(config.obj, "Error", "True")]
    for each in world.all(DEPLOYMENT):
        failures = _messages(each, "ReplicaFailure", "True")
        found += [f"Deployment {name_of(each)} gets no pod: {text}" for text in failures]
    found += [text for pod in world.all(POD) for text in _of_pod(pod)]
    found += _refused_writes(entries)
    return [CAUSE + " ".join(each.split())[:_LONGEST] for each in dict.fromkeys(found)][:_MOST]


def _of_pod(pod: Obj) -> Iterator[str]:
    if is_ready(pod) or is_deleting(pod):
        return
    owner = controller_of(pod).get("name")
    who = f"a pod of {owner}" if owner else f"the pod {name_of(pod)}"
    for text in _messages(pod, "PodScheduled", "False"):
        yield f"the scheduler cannot place {who}: {text}"
    if dig(pod, "status", "reason"):
        yield f"its node refuses {who}: {dig(pod, 'status', 'message', default='')}"
    for field in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", field, default=()):
            waiting = dig(status, "state", "waiting", default={})
            if waiting.get("message") and waiting.get("reason") not in _ORDINARY_WAITS:
                yield f"{who} has {waiting.get('reason')}: {waiting['message']}"


def _refused_writes(entries: Iterable[Entry]) -> list[str]:
    """Without those that were put right."""
    requests = (entry.data for entry in entries if entry.type == "audit")
    last = {(each["verb"], each["resource"], each["name"]): each["code"] for each in requests}
    refused = (" ".join(what).strip() for what, code in last.items() if code in INVALID)
    return [f"the API server refused to {what}, as invalid" for what in refused]


def _messages(obj: Obj, kind: str, status: str) -> list[str]:
    conditions = dig(obj, "status", "conditions", default=())
    found = (each for each in conditions if (each["type"], each["status"]) == (kind, status))
    return [each["message"] for each in found if each.get("message")]

"""Whether an operator runs that the harness did not install, and that may have been renamed."""

from gpu_conformance.checks.claim import Span
from gpu_conformance.history import notes
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DAEMON_SET, DEPLOYMENT, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    dig,
    has_container,
    is_deleting,
    is_pod_of,
    is_ready,
    name_of,
    namespace_of,
    seconds_of,
    uid_of,
)

# A kubelet forgets a container's crashes once it has run this long.
_BACK_OFF_RESET_SECONDS = 600
_SHORTEST_RUN_SECONDS = 10


def is_operators(pod: Obj, name: str) -> bool:
    """A chart's hooks and the operands may have a container of the same name."""
    lasts = dig(pod, "spec", "restartPolicy", default="Always") == "Always"
    is_server = lasts and controller_of(pod).get("kind") != DAEMON_SET.name
    return is_pod_of(pod, name) or (is_server and has_container(pod["spec"], name))


def is_coming(world: World, name: str) -> bool:
    """Whether anything is there that could become a running operator."""
    return any(map(_wants_pods, _deployments(world, name))) or bool(_pods(world, name))


def why_not_running(world: World, name: str, now: float) -> str | None:
    """`now` is by the server's clock."""
    pods, deployments = _pods(world, name), _deployments(world, name)
    ready = list(filter(is_ready, pods))
    if not all(_is_between_crashes(pod, now) for pod in ready):
        return None
    if pods:
        state = "keeps restarting" if ready else "is not ready"
        return f"its pod {name_of((ready or pods)[0])} {state}"
    if not deployments:
        return f"no Deployment is named {name}, or has a container of that name"
    first = next(filter(_wants_pods, deployments), deployments[0])
    ending = "is being deleted" if is_deleting(first) else "is scaled to zero"
    return f"its Deployment {name_of(first)} {'has no pod' if _wants_pods(first) else ending}"


def _deployments(world: World, name: str) -> list[Obj]:
    return [
        each
        for each in world.all(DEPLOYMENT)
        if name_of(each) == name or has_container(each["spec"]["template"]["spec"], name)
    ]


def _wants_pods(deployment: Obj) -> bool:
    return bool(dig(deployment, "spec", "replicas", default=1)) and not is_deleting(deployment)


def _pods(world: World, name: str) -> list[Obj]:
    """Without those that are ending, or are about to."""
    stopped = [each for each in _deployments(world, name) if not _wants_pods(each)]
    return [
        pod
        for pod in world.all(POD)
        if is_operators(pod, name) and not is_deleting(pod)
        if not any(
            namespace_of(each) == namespace_of(pod) and is_pod_of(pod, name_of(each))
            for each in stopped
        )
    ]


def _is_between_crashes(pod: Obj, now: float) -> bool:
    """A crash loop is ready for moments. It is over once a run has well outlasted the last."""
    for status in dig(pod, "status", "containerStatuses", default=()):
        began = dig(status, "state", "running", "startedAt")
        last = dig(status, "lastState", "terminated", default={})
        moments = [seconds_of(last[key]) for key in ("startedAt", "finishedAt") if last.get(key)]
        lasted = moments[-1] - moments[0] if moments else 0
        is_looping = status["restartCount"] > 1 and lasted < _BACK_OFF_RESET_SECONDS
        if is_looping and began and now - seconds_of(began) < 2 * lasted + _SHORTEST_RUN_SECONDS:
            return True
    return False


def running_since(span: Span, until: float) -> float:
    """Since when the operator has had a pod: with none, it cannot follow a change.

    Only a run that found its operator notes the name, and release 0.2.0 did not.
    """
    name, since = span.before.notes.get(notes.OPERATOR_NAME), 0.0
    if name is None:
        return since
    ready = {uid_of(p) for p in span.before.all(POD) if is_operators(p, name) and is_ready(p)}
    for entry in span.entries:
        if entry.t <= until and (pod := entry.object_of(POD.name)) and is_operators(pod, name):
            if is_ready(pod) and not entry.data["gone"]:
                since = since if ready else entry.t
                ready.add(uid_of(pod))
            else:
                ready.discard(uid_of(pod))
    return since if ready else until

"""A simulated pod's status, in the shape that a kubelet reports."""

import hashlib
import re
from collections.abc import Callable
from functools import lru_cache

from gpu_conformance.kube.objects import Obj, condition, dig, timestamp

_SIGTERM_EXIT = 143
# What containerd reports of a container that was running when the machine went down.
_LOST = {"exitCode": 255, "reason": "Unknown"}


@lru_cache(maxsize=256)
def image_id(image: str) -> str:
    """No image is pulled, so one that is named by a tag gets the digest of that name."""
    name, _, digest = image.partition("@")
    repository = re.sub(r":[^:/]*$", "", name)
    return f"{repository}@{digest or 'sha256:' + hashlib.sha256(image.encode()).hexdigest()}"


class ContainerStatus:
    def __init__(self, spec: Obj, id_: str, waits_for: str, earlier: Obj) -> None:
        """`earlier` is what was reported of it before a reboot, if anything."""
        self.spec = spec
        self.ready = False
        self.state: Obj = earlier.get("state", {})
        self._id = id_
        self._last_state: Obj = earlier.get("lastState", {})
        self._restarts: int = earlier.get("restartCount", 0)
        if self.is_running:
            self._end(_LOST)
        self.wait(waits_for)

    @property
    def is_running(self) -> bool:
        return "running" in self.state

    @property
    def is_sidecar(self) -> bool:
        return self.spec.get("restartPolicy") == "Always"

    def wait(self, reason: str, message: str = "") -> None:
        if "terminated" in self.state:
            self._last_state = self.state
        self.state = {"waiting": {"reason": reason, "message": message}}

    def stay_ended(self) -> bool:
        """Takes back the wait for a restart. Returns whether it had run at all."""
        if has_run := bool(self._last_state):
            self.state, self._last_state = self._last_state, {}
        return has_run

    def start(self) -> None:
        self._restarts += bool(self._last_state)
        self.state = {"running": {"startedAt": timestamp()}}

    def exit(self, code: int, message: str = "") -> None:
        reason = "Error" if code else "Completed"
        self._end({"exitCode": code, "reason": reason, "message": message})

    def _end(self, outcome: Obj) -> None:
        began = dig(self.state, "running", "startedAt")
        times = {"startedAt": began, "finishedAt": timestamp()}
        self.state = {"terminated": outcome | times | {"containerID": self._id}}
        self.ready = False

    def report(self) -> Obj:
        was_pulled = self._last_state or "waiting" not in self.state
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": image_id(self.spec["image"]) if was_pulled else "",
            # A kubelet has none before the start. Evidence needs it to show how the pod would run.
            "containerID": self._id,
            "restartCount": self._restarts,
            "ready": self.ready,
            "started": self.is_running,
            "state": self.state,
            "lastState": self._last_state,
        }


class PodStatus:
    def __init__(self, pod: Obj, host_ip: str, id_of: Callable[[Obj], str]) -> None:
        earlier = pod.get("status") or {}
        reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"

        def statuses(specs: str, reported: str) -> list[ContainerStatus]:
            known = {each["name"]: each for each in earlier.get(reported) or ()}
            return [
                ContainerStatus(
                    spec,
                    id_of(spec),
                    reason,
                    known.get(spec["name"], {}),
                )
                for spec in pod["spec"].get(specs) or ()
            ]

        self.inits = statuses("initContainers", "initContainerStatuses")
        self.mains = statuses("containers", "containerStatuses")
        self.phase = "Pending"
        self.refusal: Obj = {}
        # Empty until the pod has its sandbox.
        self.pod_ip = ""
        self.is_initialized = not self.inits
        self._host_ip = host_ip
        self._began = earlier.get("startTime") or timestamp()
        self._transitions = {
            each["type"]: (each["status"], each.get("lastTransitionTime"))
            for each in earlier.get("conditions") or ()
        }
        self._was_scheduled = condition(pod, "PodScheduled") == "True"

    def lose_to_reboot(self) -> bool:
        """For a pod that is never restarted. Returns whether a container ran before the reboot."""
        ended = [container.stay_ended() for container in self.mains]
        return any(ended)

    def kill(self) -> None:
        if self.phase in ("Pending", "Running"):
            self.phase = "Failed"
            for container in self.mains:
                if "terminated" not in container.state:
                    container.exit(_SIGTERM_EXIT)

    def report(self) -> Obj:
        status = {
            "phase": self.phase,
            "startTime": self._began,
            "conditions": self._conditions(),
            "hostIP": self._host_ip,
            "hostIPs": [{"ip": self._host_ip}],
            "initContainerStatuses": [each.report() for each in self.inits],
            "containerStatuses": [each.report() for each in self.mains],
            **self.refusal,
        }
        if self.pod_ip:
            status |= {"podIP": self.pod_ip, "podIPs": [{"ip": self.pod_ip}]}
        return status

    def _conditions(self) -> list[Obj]:
        ended = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(self.phase)
        serving = (*(each for each in self.inits if each.is_sidecar), *self.mains)
        not_ready: tuple[str, ...] = ()
        if ended:
            not_ready = (ended,)
        elif unready := [each for each in serving if not each.ready]:
            not_ready = ("ContainersNotReady", _listing("unready", unready))
        initialized: tuple[str, ...] = ("PodCompleted",) if self.phase == "Succeeded" else ()
        if not self.is_initialized:
            incomplete = [each for each in self.inits if not each.ready]
            initialized = ("ContainersNotInitialized", _listing("incomplete", incomplete))
        return [
            self._condition("PodReadyToStartContainers", bool(self.pod_ip) and not ended),
            self._condition("Initialized", self.is_initialized, *initialized),
            self._condition("Ready", not not_ready, *not_ready),
            self._condition("ContainersReady", not not_ready, *not_ready),
            *([] if self._was_scheduled else [self._condition("PodScheduled", True)]),
        ]

    def _condition(
        self, kind: str, holds: bool, reason: str | None = None, message: str | None = None
    ) -> Obj:
        """In a patch, None removes the reason and the message that the condition had."""
        if self._transitions.get(kind, ("",))[0] != str(holds):
            self._transitions[kind] = str(holds), timestamp()
        status, since = self._transitions[kind]
        return {
            "type": kind,
            "status": status,
            "lastTransitionTime": since,
            "reason": reason,
            "message": message,
        }


def _listing(adjective: str, containers: list[ContainerStatus]) -> str:
    return f"containers with {adjective} status: [{' '.join(c.spec['name'] for c in containers)}]"

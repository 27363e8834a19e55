"""A simulated pod's status, in the shape that a kubelet reports."""

from dataclasses import dataclass, field

from gpu_conformance.kube.objects import Obj, dig, timestamp


def waiting(reason: str, message: str = "") -> Obj:
    return {"waiting": {"reason": reason, "message": message}}


def terminated(code: int) -> Obj:
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": timestamp()}}


@dataclass
class ContainerStatus:
    spec: Obj
    id: str
    restarts: int
    state: Obj = field(default_factory=lambda: waiting("ContainerCreating"))
    ready: bool = False

    @property
    def exit_code(self) -> int | None:
        code: int | None = dig(self.state, "terminated", "exitCode")
        return code

    def report(self) -> Obj:
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": self.spec["image"],
            "containerID": self.id,
            "restartCount": self.restarts,
            "ready": self.ready,
            "started": "running" in self.state,
            "state": self.state,
        }


class PodStatus:
    def __init__(self, inits: list[ContainerStatus], mains: list[ContainerStatus]) -> None:
        self.inits = inits
        self.mains = mains
        self.phase = "Pending"
        self.refusal: Obj = {}
        self._began = timestamp()
        self._conditions: dict[str, Obj] = {}

    def report(self) -> Obj:
        ready = self.phase == "Running" and all(each.ready for each in self.mains)
        return {
            "phase": self.phase,
            "startTime": self._began,
            "conditions": [
                self._condition("Initialized", self.phase != "Pending" or not self.inits),
                self._condition("ContainersReady", ready),
                self._condition("Ready", ready),
            ],
            "initContainerStatuses": [each.report() for each in self.inits],
            "containerStatuses": [each.report() for each in self.mains],
            **self.refusal,
        }

    def _condition(self, kind: str, holds: bool) -> Obj:
        if dig(self._conditions, kind, "status") != str(holds):
            self._conditions[kind] = {
                "type": kind,
                "status": str(holds),
                "lastTransitionTime": timestamp(),
            }
        return self._conditions[kind]

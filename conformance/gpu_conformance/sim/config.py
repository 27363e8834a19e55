"""What the simulator is told at its start: above all, how each container is to run."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.kube.objects import Obj, controller_of, has_labels, labels_of, namespace_of
from gpu_conformance.node.machine import HARNESS_NAMESPACE

# A container's mode is the scheme of its containerID, so the evidence shows what really ran.
# `process` is the operator's own program, and `image` a node agent's.
Mode = Literal["process", "image", "coroutine", "model", "idle", "unmapped"]

# As a kubelet's.
LEASE_SECONDS = 40
# Further GPU nodes run models, or a large cluster would starve.
MOST_NODES_WITH_IMAGES = 8
# In the cluster's folder, where the API server and the simulator both run.
EGRESS_SOCKET = "egress.sock"


class ImageRoot(BaseModel):
    rootfs: Path
    env: dict[str, str] = {}
    entrypoint: list[str] = []
    cmd: list[str] = []
    workdir: str = "/"
    # Files of this machine, by the path in the image that they are laid over.
    mounts: dict[str, Path] = {}


class Rule(BaseModel):
    mode: Mode
    name: str = "*"
    image: str = "*"
    pod_labels: dict[str, str] = {}
    daemon_pods: bool = True
    # For a coroutine or a model: `package.module:function`.
    entry: str = ""
    # For a process: a local program in place of the image's; empty to run the image.
    command: list[str] = []
    # For a process: it runs the image of the release that is upgraded from.
    older: bool = False
    # For an image: its files, variables that replace the pod's, and containers that it leaves out.
    root: ImageRoot | None = None
    env: dict[str, str] = {}
    but: list[str] = []

    def matches(self, pod: Obj, container: Obj) -> bool:
        return (
            fnmatchcase(container["name"], self.name)
            and fnmatchcase(container["image"], self.image)
            and has_labels(pod, self.pod_labels)
            and not any(fnmatchcase(container["name"], each) for each in self.but)
            and (self.daemon_pods or controller_of(pod).get("kind") != "DaemonSet")
        )


_IDLE, _UNMAPPED = Rule(mode="idle"), Rule(mode="unmapped")


class Programs(BaseModel):
    rules: list[Rule] = []
    image: ImageRoot | None = None
    older_image: ImageRoot | None = None
    python_path: list[Path] = []
    # Functions that plant defects; each process calls them before any entry point.
    plant: list[str] = []
    # The class of the vendor's `DriverStandIn`, as `package.module:name`.
    driver_stand_in: str | None = None

    @property
    def has_agent_images(self) -> bool:
        return any(rule.mode == "image" for rule in self.rules)

    def rule_for(self, pod: Obj, container: Obj, with_images: bool = False) -> Rule:
        # On kind, kube-proxy and the pod network follow every node that joins.
        is_clusters = namespace_of(pod) == "kube-system" and "k8s-app" in labels_of(pod)
        is_ours = namespace_of(pod) == HARNESS_NAMESPACE or MADE_BY_SCENARIO in labels_of(pod)
        if is_clusters or is_ours:
            return _IDLE
        rules = (rule for rule in self.rules if with_images or rule.mode != "image")
        matching = (rule for rule in rules if rule.matches(pod, container))
        return next(matching, _UNMAPPED)


class RealNodes(BaseModel):
    """The nodes of a kind cluster that the simulator shares it with."""

    # Where the operator runs.
    system: str
    # By name, the Node object with which each joins.
    workers: dict[str, Obj]
    operator_image: str
    # Its further names on a worker; `{os}` stands for the machine's operating system.
    stand_in_images: list[str]


class SimulatorConfig(BaseModel):
    server: str
    ca_file: Path
    token: str
    kubelet_version: str
    # Holds pods' credentials and volumes, and `logs/`.
    folder: Path
    programs: Programs
    lease_seconds: int = LEASE_SECONDS
    real: RealNodes | None = None

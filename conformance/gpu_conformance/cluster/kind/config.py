"""The files from which kind makes our cluster."""

import json
import secrets
from pathlib import Path

from gpu_conformance.history.audit import AUDIT_POLICY
from gpu_conformance.kube.objects import Obj

# A label of the nodes that no scenario disturbs, and the taint of the real one.
SYSTEM = "gpu-conformance/system"
PLACEMENT: Obj = {
    "nodeSelector": {SYSTEM: "real"},
    "tolerations": [{"key": SYSTEM, "operator": "Exists"}],
}

_INSIDE = "/etc/gpu-conformance"
_QPS = 500


def audit_log(folder: Path) -> Path:
    return folder / "shared" / "audit.log"


def write_config(folder: Path, workers: int) -> str:
    """Returns an administrator's token."""
    token, shared = secrets.token_urlsafe(32), folder / "shared"
    shared.mkdir()
    (shared / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (shared / "audit-policy.json").write_text(json.dumps(AUDIT_POLICY))
    (shared / "scheduler.json").write_text(json.dumps(_scheduler()))
    # The API server would make it readable by root alone.
    audit_log(folder).touch()
    control_plane = {
        "role": "control-plane",
        "extraMounts": [{"hostPath": str(shared.resolve()), "containerPath": _INSIDE}],
    }
    cluster = {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "networking": {"apiServerAddress": "127.0.0.1"},
        "nodes": [control_plane, *[{"role": "worker"}] * workers],
        "kubeadmConfigPatches": [json.dumps(_control_plane()), json.dumps(_kubelet())],
    }
    (folder / "kind.json").write_text(json.dumps(cluster))
    return token


def _control_plane() -> Obj:
    volumes = [{"name": "conformance", "hostPath": _INSIDE, "mountPath": _INSIDE}]
    api_server = {
        "token-auth-file": f"{_INSIDE}/tokens.csv",
        "audit-policy-file": f"{_INSIDE}/audit-policy.json",
        "audit-log-path": f"{_INSIDE}/audit.log",
        # The recorder follows one file, so it must never be rotated.
        "audit-log-maxsize": "1000000",
    }
    # On a busy machine a component would lose its own election, and exit.
    controllers = {"leader-elect": "false", "kube-api-qps": f"{_QPS}", "kube-api-burst": f"{_QPS}"}
    scheduler = {"leader-elect": "false", "config": f"{_INSIDE}/scheduler.json"}
    return {
        "kind": "ClusterConfiguration",
        "apiServer": {"extraArgs": api_server, "extraVolumes": volumes},
        "controllerManager": {"extraArgs": controllers},
        "scheduler": {"extraArgs": scheduler, "extraVolumes": volumes},
        "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},
    }


def _kubelet() -> Obj:
    """A worker that joins is Ready at its kubelet's next report."""
    return {"kind": "KubeletConfiguration", "nodeStatusUpdateFrequency": "2s"}


def _scheduler() -> Obj:
    """A pod that may run anywhere goes to a system node; to the real one if it tolerates that."""
    preferences = [
        {
            "weight": weight,
            "preference": {"matchExpressions": [{"key": SYSTEM, "operator": "In", "values": [to]}]},
        }
        for to, weight in (("real", 100), ("simulated", 50))
    ]
    affinity = {"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferences}}
    profile = {
        "schedulerName": "default-scheduler",
        "plugins": {"score": {"enabled": [{"name": "NodeAffinity", "weight": 100}]}},
        "pluginConfig": [{"name": "NodeAffinity", "args": affinity}],
    }
    connection = {"kubeconfig": "/etc/kubernetes/scheduler.conf", "qps": _QPS, "burst": _QPS}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": connection,
        "profiles": [profile],
    }

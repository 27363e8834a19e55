"""The real etcd, API server, controller manager and scheduler, as children of this process."""

import json
import os
import secrets
import socket
from pathlib import Path

import trustme

from gpu_conformance.cluster.memory_budget import MemoryBudget
from gpu_conformance.history.audit import AUDIT_POLICY
from gpu_conformance.kube.connection import Connection
from gpu_conformance.sim.config import EGRESS_SOCKET, LEASE_SECONDS
from gpu_conformance.tools import program
from gpu_conformance.tools.cgroups import memory_limit
from gpu_conformance.tools.children import Child

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
SYSTEM_NODE = "system"
# etcd takes these for files in its working directory. That folder is private, so no other
# user reaches etcd, and there is no port to collide on.
_ETCD_CLIENTS, _ETCD_PEERS = "unix://localhost:2379", "unix://localhost:2380"
_QPS = 2000
# Much of a small control plane's CPU goes on threads that spin for work.
_THREADS = str(max(1, (os.cpu_count() or 1) // 2))
_NO_FLOW_CONTROL = (
    "--enable-priority-and-fairness=false",
    "--max-requests-inflight=0",
    "--max-mutating-requests-inflight=0",
)
# etcd would ask a proxy for its own socket, whose address does not look like loopback.
_NO_PROXY = {"NO_PROXY": "*", "no_proxy": "*"}
# A Service's or a node's address is on no real network, so the simulator takes the calls to it.
_TO_SIMULATOR = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS_SOCKET}}}
_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [{"name": "cluster", "connection": _TO_SIMULATOR}],
}


class ControlPlane:
    def __init__(
        self, folder: Path, kubernetes_version: str | None, budget: MemoryBudget | None = None
    ) -> None:
        self.children: list[Child] = []
        self.audit_log = folder / "audit.log"
        self.ca_file = folder / "ca.crt"
        self.token = secrets.token_urlsafe(32)
        self._folder = folder
        self._budget = budget or MemoryBudget(memory_limit())
        self._programs = {name: program(name, kubernetes_version) for name in PROGRAMS}
        # Bound but never listening: it keeps the port ours until the API server shares it.
        self._reservation = socket.socket()
        self._reservation.bind(("127.0.0.1", 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._port = self._reservation.getsockname()[1]
        self._write_credentials()
        self.connection = Connection(
            f"https://127.0.0.1:{self._port}", self.ca_file, lambda: self.token
        )
        self.kubeconfig = self.connection.write_kubeconfig(folder / "kubeconfig")

    def start_api(self, flow_control: bool = False) -> None:
        self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
            f"--initial-advertise-peer-urls={_ETCD_PEERS}",
            f"--initial-cluster=default={_ETCD_PEERS}",
            "--unsafe-no-fsync",
            # etcd keeps every write in memory until a snapshot, by default 100,000 of them.
            "--snapshot-count=1000",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            # Without it, a watch from no resourceVersion fails with "Too large resource version".
            "--experimental-watch-progress-notify-interval=1s",
        )
        self._write("audit-policy.json", AUDIT_POLICY)
        self._write("egress.json", _EGRESS)
        self._start(
            "kube-apiserver",
            f"--etcd-servers={_ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            "--permit-port-sharing",
            "--tls-cert-file=server.pem",
            "--tls-private-key-file=server.pem",
            "--anonymous-auth=false",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            "--egress-selector-config-file=egress.json",
            "--kubelet-preferred-address-types=InternalIP",
            *(() if flow_control else _NO_FLOW_CONTROL),
            # etcd maps its old revisions into memory. Watches resume from the API server's cache.
            "--etcd-compaction-interval=1m",
            "--profiling=false",
            "--audit-policy-file=audit-policy.json",
            f"--audit-log-path={self.audit_log}",
            # The recorder follows one file, so it must never be rotated.
            "--audit-log-maxsize=1000000",
        )

    def start_controllers(self, lease_seconds: int = LEASE_SECONDS) -> None:
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            f"--node-monitor-grace-period={lease_seconds * 5 // 4}s",
            # Else each change of a pod rewrites the list of all the pods behind its Service.
            "--endpoint-updates-batch-period=1s",
            "--endpointslice-updates-batch-period=1s",
            f"--kube-api-qps={_QPS}",
            f"--kube-api-burst={_QPS}",
        )
        self._write("scheduler.json", _scheduler_config(self.kubeconfig))
        self._start("kube-scheduler", "--config=scheduler.json", "--secure-port=0")

    def stop(self) -> None:
        for child in reversed(self.children):
            child.stop()
        self._reservation.close()

    def _start(self, name: str, *flags: str) -> None:
        env = {"GOMAXPROCS": _THREADS, **self._budget.go_settings(name), **_NO_PROXY}
        self.children.append(Child(name, [self._programs[name], *flags], self._folder, **env))

    def _write(self, name: str, document: object) -> None:
        (self._folder / name).write_text(json.dumps(document))

    def _write_credentials(self) -> None:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        server = authority.issue_cert("127.0.0.1", "localhost")
        server.private_key_and_cert_chain_pem.write_to_path(self._folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self._folder / "accounts.key")
        (self._folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")


def _scheduler_config(kubeconfig: Path) -> object:
    """A pod that may run anywhere goes to the system node, which no scenario disturbs."""
    system = {"key": "kubernetes.io/hostname", "operator": "In", "values": [SYSTEM_NODE]}
    preference = {"weight": 100, "preference": {"matchExpressions": [system]}}
    affinity = {"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": _QPS, "burst": _QPS},
        "leaderElection": {"leaderElect": False},
        "profiles": [
            {
                "schedulerName": "default-scheduler",
                "pluginConfig": [{"name": "NodeAffinity", "args": affinity}],
            }
        ],
    }

"""A cluster that is started separately, for the `existing` backend to be pointed at."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus

import yaml

from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import CRD, NODE, POD, SERVICE_ACCOUNT, Kind
from gpu_conformance.kube.objects import dig, is_ready, key_of, labels_of, name_of, uid_of
from gpu_conformance.paths import bundled
from gpu_conformance.scenario.node import is_up
from gpu_conformance.target.prepared import Target, TargetOptions
from gpu_conformance.tools import program
from gpu_conformance.vendors.nvidia import keys
from support_runs import COMMAND, Ran, command

BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", False)
# The audit log has only ServiceAccounts' requests.
READER, ADMIN = ("gpu-conformance-reader", "reader"), ("default", "administrator")
CONTEXT = "--context=conformance"


def machines(topology, **changes):
    return [
        replace(each, **changes)
        for each in load_topology(topology).machines(vendor_named("nvidia"))
    ]


@contextmanager
def site(folder, nodes, *defects, installed=True, **values):
    target = Target(TargetOptions(defects=defects), folder)
    backend = Embedded(target.programs())
    try:
        backend.start(target.crds() if installed else [], ["gpu-operator"] * installed)
        started = Site(folder, backend, target)
        for node in nodes:
            backend.add_node(node)
        started.until(lambda: sum(map(is_up, started.all(NODE))) == len(nodes) + 1)
        if installed:
            started.admit_reader()
            target.helm.install(backend.kubeconfig, "gpu-operator", values, "--skip-crds")
            started.until(started.is_ready)
        yield started
    finally:
        backend.stop()


class Site:
    def __init__(self, folder, backend, target):
        self.folder, self.backend, self.target = folder, backend, target
        self.api, self.do = backend.client.api, backend.client.run
        namespace, name = ADMIN
        self.do(self.api.create(SERVICE_ACCOUNT, reference(name, namespace)))
        binding = {
            "roleRef": {"apiGroup": BINDING.group, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }
        self.do(self.api.create(BINDING, reference(name) | binding))

    def admit_reader(self):
        files = (bundled("ci", "in-cluster", name) for name in ("rbac.yaml", "cronjob.yaml"))
        self.kubectl("apply", *(f"--filename={file}" for file in files))

    def kubectl(self, *words):
        env = self.target.helm.env(self.backend.kubeconfig)
        subprocess.run([program("kubectl"), *words], env=env, check=True)

    def token(self, account):
        path = SERVICE_ACCOUNT.path(*account) + "/token"
        return self.do(self.api.request("POST", path, {"spec": {}}))["status"]["token"]

    def env(self, account):
        own = self.api.connection
        theirs = Connection(own.server, own.ca_file, lambda: self.token(account))
        path = theirs.write_kubeconfig(self.folder / f"kubeconfig-{account[1]}")
        (self.folder / "tmp").mkdir(exist_ok=True)
        return os.environ | {"KUBECONFIG": str(path), "TMPDIR": str(self.folder / "tmp")}

    def impatient(self):
        """A target whose deadlines a test can wait out."""
        file = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
        file["timing"]["deadline_seconds"] = 1
        (self.folder / "impatient.yaml").write_text(json.dumps(file))
        return f"--target={self.folder / 'impatient.yaml'}"

    def run(self, *arguments, account=READER):
        argv = ("run", "--backend=existing", CONTEXT, *arguments)
        report = tempfile.mkdtemp(prefix="report-", dir=self.folder)
        return command(*argv, report_dir=report, env=self.env(account), cwd=self.folder)

    @contextmanager
    def running(self, verb, *arguments, account=READER):
        """Yields the process, and a function that waits for its end."""
        report, log = self.folder / "background", self.folder / "background.log"
        argv = [*COMMAND, verb, "--backend=existing", CONTEXT, f"--report-dir={report}", *arguments]
        with log.open("w") as output:
            process = subprocess.Popen(
                argv, env=self.env(account), cwd=self.folder, stdout=output, stderr=output
            )
        try:
            if verb == "watch":
                self.until(lambda: "Recording" in log.read_text() or process.poll() is not None)
            yield process, lambda: Ran(process.wait(600), log.read_text(), report)
        finally:
            process.kill()
            process.wait()

    def clean(self):
        argv = [*COMMAND, "clean", CONTEXT]
        # With no Docker to be found, other runs' kind clusters are out of reach.
        env = self.env(ADMIN) | {"PATH": ""}
        return subprocess.run(argv, env=env, capture_output=True, text=True)

    def writes(self, account):
        user = "system:serviceaccount:{}:{}".format(*account)
        lines = self.backend.audit_log.read_text().split("\n")[:-1]
        return [
            (event["verb"], *map(event["objectRef"].get, ("resource", "namespace", "name")))
            for event in map(json.loads, (line for line in lines if user in line))
            if event["user"]["username"] == user and event["verb"] not in ("get", "list", "watch")
        ]

    def all(self, kind, namespace=None):
        return self.do(self.api.list(kind, namespace))

    def node(self, name):
        return self.do(self.api.find(NODE, name))

    def patch(self, kind, name, patch, part=""):
        return self.do(self.api.patch(kind, reference(name), patch, part))

    def label(self, name, labels):
        self.patch(NODE, name, {"metadata": {"labels": labels}})

    def configure(self, **spec):
        self.patch(keys.POLICY, "cluster-policy", {"spec": spec})

    def configure_at_ready(self, **spec):
        """Writes only onto the version of the policy that it saw ready."""

        def written():
            [policy] = self.all(keys.POLICY)
            if dig(policy, "status", "state") != "ready":
                return False
            seen = {"resourceVersion": policy["metadata"]["resourceVersion"]}
            try:
                return self.patch(keys.POLICY, name_of(policy), {"metadata": seen, "spec": spec})
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
                return False

        self.until(written)

    def is_ready(self):
        [policy], pods = self.all(keys.POLICY), self.all(POD, "gpu-operator")
        gpu_nodes = [node for node in self.all(NODE) if keys.PCI_LABELS[0] in labels_of(node)]
        return (
            dig(policy, "status", "state") == "ready"
            and all(map(is_ready, pods))
            and all(keys.PRODUCT in labels_of(node) for node in gpu_nodes)
            and all(
                labels_of(node).get(keys.MIG_STATE) == "success"
                for node in gpu_nodes
                if labels_of(node)[keys.MIG_CAPABLE] == "true"
            )
        )

    def snapshot(self):
        """Every object but those that Kubernetes replaces by itself."""
        passing = ("Event", "Lease", "Pod", "ComponentStatus")
        kinds = [k for k, verbs in self.do(discover(self.api)).items() if "list" in verbs]
        return {
            (kind.name, *key_of(each)): _lasting_part(kind, each)
            for kind in kinds
            if kind.name not in passing
            for each in self.all(kind)
        }

    def until(self, holds, seconds=400):
        give_up = time.monotonic() + seconds
        while not (found := holds()):
            assert time.monotonic() < give_up, "it never came true"
            time.sleep(0.1)
        return found


def reference(name, namespace=None):
    return {"metadata": {"name": name, "namespace": namespace}}


def _lasting_part(kind, obj):
    metadata = obj["metadata"]
    part = [uid_of(obj), metadata.get("labels"), metadata.get("annotations"), obj.get("spec")]
    if kind == NODE:
        part.append({k: v for k, v in obj["status"]["allocatable"].items() if v != "0"})
    return part if kind != CRD else name_of(obj)

"""Kubeconfigs, the write guard, the journal and the canary, on an API server with no nodes."""

import json
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from gpu_conformance.cluster import setup
from gpu_conformance.cluster.control_plane import ControlPlane
from gpu_conformance.cluster.existing import read_only_canary
from gpu_conformance.cluster.existing.gateway import Gateway
from gpu_conformance.cluster.existing.journal import Changes, Journal
from gpu_conformance.cluster.existing.kubeconfig import connect, proxy_for
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.survey import Survey
from gpu_conformance.cluster.existing.undo import Undo
from gpu_conformance.cluster.existing.write_guards import Disruptive, ProbesOnly, ReadOnly
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import (
    CONFIG_MAP,
    DAEMON_SET,
    LEASE,
    NAMESPACE,
    NODE,
    POD,
    SERVICE_ACCOUNT,
)
from gpu_conformance.kube.objects import labels_of, name_of
from gpu_conformance.node.probe import RUN_NAMESPACE
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import local_env
from support_site import reference

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    started = ControlPlane(tmp_path_factory.mktemp("plane"), None)
    try:
        started.start_api()
        yield started
    finally:
        started.stop()


@pytest.fixture(scope="module")
def admin(plane):
    with closing(Client(plane.connection)) as client:

        async def is_ready():
            async with client.api.stream("/readyz", {}):
                return await client.api.find(NAMESPACE, "default")

        client.run(setup.poll("the server", is_ready, lambda: None))
        yield client


def kubeconfig(path, plane, user=None, **cluster):
    cluster = {
        "server": plane.connection.server,
        "certificate-authority": str(plane.ca_file),
    } | cluster
    config = {
        "clusters": [{"name": "c", "cluster": cluster}],
        "contexts": [{"name": "site", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": user}] if user else [],
    }
    path.write_text(json.dumps(config))
    return str(path)


def who(client):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return client.run(client.api.request("POST", path, {}))["status"]["userInfo"]["username"]


def client_for(files):
    return closing(Client(connect("site", False, files)))


def plugin(folder, status):
    """It prints whatever the file `status` holds at the time."""
    (folder / "status").write_text(json.dumps(status))
    version = "client.authentication.k8s.io/v1"
    code = (
        "import json; print(json.dumps(dict(kind='ExecCredential', "
        f"apiVersion='{version}', status=json.load(open('status')))))"
    )
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", code]}}


def account_token(admin, name):
    admin.run(admin.api.create(SERVICE_ACCOUNT, reference(name, "default")))
    path = SERVICE_ACCOUNT.path("default", name) + "/token"
    return admin.run(admin.api.request("POST", path, {"spec": {}}))["status"]["token"]


def test_several_files_merge_and_paths_start_from_their_own_file(
    plane, admin, tmp_path, monkeypatch
):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/token").write_text(plane.token + "\n")
    (tmp_path / "other/users").write_text("users: [{name: u, user: {tokenFile: token}}]")
    (tmp_path / "empty").touch()
    files = [tmp_path / "absent", tmp_path / "empty", kubeconfig(tmp_path / "a", plane)]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [*files, tmp_path / "other/users"])))
    with client_for(None) as client:
        assert who(client) == "admin"


def test_a_plugin_is_run_again_when_its_token_expires(plane, admin, tmp_path):
    expired = {
        "token": account_token(admin, "first"),
        "expirationTimestamp": "2020-01-01T00:00:00Z",
    }
    with client_for(kubeconfig(tmp_path / "a", plane, plugin(tmp_path, expired))) as client:
        assert who(client) == "system:serviceaccount:default:first"
        plugin(tmp_path, {"token": plane.token})

        threading.Event().wait(1.1)

        assert who(client) == "admin"


def test_a_token_that_the_server_turns_down_is_renewed_once(plane, admin, tmp_path):
    with client_for(
        kubeconfig(tmp_path / "a", plane, plugin(tmp_path, {"token": "old"}))
    ) as client:
        with pytest.raises(ApiError, match="401"):
            who(client)
        plugin(tmp_path, {"token": plane.token})
        assert who(client) == "admin"


def test_impersonation_is_kept(plane, admin, tmp_path):
    user = {"token": plane.token, "as": "viewer"}
    with client_for(kubeconfig(tmp_path / "a", plane, user)) as client:
        assert who(client) == "viewer"


def test_a_server_is_reached_through_its_proxy(plane, admin, tmp_path):
    port, asked = urlsplit(plane.connection.server).port, []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            asked.append(self.request.recv(4096).split()[:2])
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", port)) as server:
                other = {self.request: server, server: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        through = {"proxy-url": f"http://127.0.0.1:{proxy.server_address[1]}"}
        with client_for(kubeconfig(tmp_path / "a", plane, {"token": plane.token}, **through)) as c:
            assert who(c) == "admin"
        proxy.shutdown()
    assert asked == [[b"CONNECT", f"127.0.0.1:{port}".encode()]]


def test_the_environments_proxy_follows_kubectls_rules(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "192.0.2.0/24,.inside.example")
    hosts = ("api.example", "192.0.2.7", "api.inside.example", "127.0.0.1")
    found = [proxy_for(f"https://{host}:6443") for host in hosts]
    assert found == ["http://proxy.example:3128", None, None, None]


def test_a_bad_kubeconfig_names_its_cause_and_no_secret(plane, tmp_path):
    missing = {"exec": {"apiVersion": "v1", "command": "no-such-plugin", "installHint": "get it"}}
    (tmp_path / "broken").write_text('users: [{name: u, user: {token: "s3cret}}]')
    cases = {
        "no-such-plugin failed.*get it": ("site", kubeconfig(tmp_path / "a", plane, missing)),
        "no context 'other'.*there is: site": ("other", kubeconfig(tmp_path / "b", plane)),
        "current context is never used": (None, kubeconfig(tmp_path / "c", plane)),
        "there is no kubeconfig": ("site", str(tmp_path / "absent")),
        "broken:1": ("site", str(tmp_path / "broken")),
    }
    for cause, (context, files) in cases.items():
        with pytest.raises(InputError, match=cause) as raised:
            connect(context, False, files)
        assert "s3cret" not in str(raised.value)


def test_a_leader_that_has_stopped_renewing_vouches_for_nothing(admin, monkeypatch):
    monkeypatch.setattr(read_only_canary, "PATIENCE_SECONDS", 3)
    spec = {"leaseDurationSeconds": 15, "renewTime": "2020-01-01T00:00:00.000000Z"}
    lease = reference("kube-scheduler", "kube-system") | {"spec": spec}
    admin.run(admin.api.create(LEASE, lease))
    beat = read_only_canary.ReadOnlyCanary(admin.api, lambda: None)
    admin.run(beat.find_leaders())
    with pytest.raises(HarnessError, match="kube-scheduler has no leader"):
        admin.run(beat.go_round())
    admin.run(admin.api.patch(LEASE, lease, {"spec": {"leaseDurationSeconds": 2**31 - 1}}))
    admin.run(beat.go_round())


@pytest.fixture(scope="module")
def lock(admin):
    """There is no controller here to make the namespace's account."""
    held = RunLock(admin.api)
    moving_in = admin.start(held.acquire())
    admin.run(setup.poll("it", lambda: admin.api.find(NAMESPACE, RUN_NAMESPACE), lambda: None))
    admin.run(admin.api.create(SERVICE_ACCOUNT, reference("default", RUN_NAMESPACE)))
    moving_in.result()
    managed = {"argocd.argoproj.io/instance": "nodes"}
    for name, labels in (("chosen", {"zone": "a"}), ("other", {}), ("managed", managed)):
        admin.run(admin.api.create(NODE, {"metadata": {"name": name, "labels": labels}}))
    admin.run(admin.api.create(CONFIG_MAP, reference("theirs", "default")))
    admin.run(Journal(admin.api, Changes(dialect="nvidia")).open())
    return held


def survey(admin, policy):
    nodes, selected = admin.run(admin.api.list(NODE)), frozenset({"chosen", "managed"})
    return Survey(vendor_named("nvidia"), nodes, selected, policy, None, False, "gpu-operator")


def fenced(admin, lock, policy=None):
    journal = Journal(admin.api, Changes(dialect="nvidia"))
    return admin.api.guarded_by(Disruptive(survey(admin, policy), lock, admin.api, journal))


def undo_from_the_cluster(admin, lock):
    told = []
    journal = admin.run(Journal.find(admin.api))
    admin.run(Undo(admin.api, journal, lock.run, Leftovers(told.append)).run(lasting_too=True))
    return told


def labelled(**labels):
    return {"metadata": {"labels": labels}}


def pod_on(node, namespace=RUN_NAMESPACE):
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "any"}]}
    return {"metadata": {"generateName": "pod-", "namespace": namespace}, "spec": spec}


EVERYWHERE = reference("everywhere", "default") | {"spec": {"template": {"spec": {}}}}
FORBIDDEN = {
    "an unselected node": lambda api: api.patch(NODE, reference("other"), labelled(a="b")),
    "a node under GitOps": lambda api: api.patch(NODE, reference("managed"), labelled(a="b")),
    "a node's other fields": lambda api: api.patch(
        NODE, reference("chosen"), {"spec": {"podCIDR": "x"}}
    ),
    "a node's status": lambda api: api.patch(NODE, reference("chosen"), labelled(a="b"), "status"),
    "deleting a node": lambda api: api.delete(NODE, reference("chosen")),
    "adding a node": lambda api: api.create(NODE, reference("new")),
    "a pod on an unselected node": lambda api: api.create(POD, pod_on("other")),
    "a pod on any node": lambda api: api.create(POD, pod_on("", "default")),
    "a DaemonSet on every node": lambda api: api.create(DAEMON_SET, EVERYWHERE),
    "another's object": lambda api: api.delete(CONFIG_MAP, reference("theirs", "default")),
    "replacing it": lambda api: api.create(CONFIG_MAP, reference("theirs", "default")),
    "a whole collection": lambda api: api.request("DELETE", CONFIG_MAP.path("default")),
    "the journal": lambda api: api.delete(CONFIG_MAP, reference("journal", RUN_NAMESPACE)),
}


@pytest.mark.parametrize("what", FORBIDDEN)
def test_no_mode_may_write(admin, lock, what):
    modes = (
        admin.api.guarded_by(ReadOnly()),
        admin.api.guarded_by(ProbesOnly(survey(admin, {}), lock)),
        fenced(admin, lock, policy={}),
        fenced(admin, lock),
    )
    for api in modes:
        with pytest.raises(Unavailable):
            admin.run(FORBIDDEN[what](api))


def test_probes_may_add_their_pods_and_nothing_else(admin, lock):
    api = admin.api.guarded_by(ProbesOnly(survey(admin, {}), lock))
    admin.run(api.delete(POD, admin.run(api.create(POD, pod_on("chosen")))))
    with pytest.raises(Unavailable, match="--allow-disruptive"):
        admin.run(api.patch(NODE, reference("chosen"), labelled(a="b")))


def test_undoing_takes_back_our_changes_and_keeps_anothers(admin, lock):
    api, chosen = fenced(admin, lock), reference("chosen")
    before = admin.run(api.find(NODE, "chosen"))["spec"]["taints"]
    ours, theirs = ({"key": key, "effect": "NoSchedule"} for key in ("ours", "theirs"))
    admin.run(api.patch(NODE, chosen, labelled(zone=None, mine="1", contested="1")))
    admin.run(api.patch(NODE, chosen, {"spec": {"taints": [*before, ours], "unschedulable": True}}))
    for name in ("kept", "replaced"):
        admin.run(api.create(CONFIG_MAP, reference(name, "default")))
    later = labelled(contested="2") | {"spec": {"taints": [*before, ours, theirs]}}
    admin.run(admin.api.patch(NODE, chosen, later))
    admin.run(admin.api.delete(CONFIG_MAP, reference("replaced", "default")))
    admin.run(admin.api.create(CONFIG_MAP, reference("replaced", "default")))

    told = undo_from_the_cluster(admin, lock)

    node = admin.run(api.find(NODE, "chosen"))
    assert labels_of(node) == {"zone": "a", "contested": "2"}
    assert node["spec"] == {"taints": [*before, theirs]}
    assert set(map(name_of, admin.run(api.list(CONFIG_MAP, "default")))) == {"theirs", "replaced"}
    assert sum(line.startswith("left") for line in told) == 2
    assert undo_from_the_cluster(admin, lock) == []


def test_kubectl_is_fenced_and_journalled_too(admin, lock, tmp_path):
    gateway = Gateway(fenced(admin, lock), admin.api)
    env = local_env(KUBECONFIG=str(admin.run(gateway.open(tmp_path))), HOME=str(tmp_path))

    def kubectl(*words):
        return subprocess.run([program("kubectl"), *words], env=env, capture_output=True, text=True)

    made, refused = (
        kubectl("create", "configmap", "by-kubectl"),
        kubectl("label", "node/other", "a=b"),
    )
    admin.run(gateway.close())

    assert made.returncode == 0, made.stderr
    assert "--node-selector does not allow" in refused.stderr
    assert isinstance(gateway.trouble, Unavailable)
    assert undo_from_the_cluster(admin, lock) == ["deleted configmaps/by-kubectl in default"]


def test_a_run_that_has_lost_its_lease_writes_no_more(admin, lock):
    taken = {"spec": {"holderIdentity": "clean"}}
    admin.run(admin.api.patch(LEASE, reference("run", RUN_NAMESPACE), taken))
    threading.Event().wait(8)
    with pytest.raises(HarnessError, match="cannot keep its Lease"):
        admin.run(fenced(admin, lock).patch(NODE, reference("chosen"), labelled(a="b")))

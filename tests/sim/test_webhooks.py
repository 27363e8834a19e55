"""The API server reaches an admission webhook that a sandboxed operator serves."""

import base64
import sys
import time
from pathlib import Path

import pytest
import trustme

from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, POD, Kind
from gpu_conformance.sim.config import ImageRoot, Programs, Rule

SERVICE = Kind("v1", "Service", "services", True)
WEBHOOKS = Kind(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    False,
)
SERVER = """
import http.server, json, os, pathlib, ssl

class Review(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        answer = {"uid": request["uid"], "allowed": request["name"] != "bad"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": answer}).encode())

pathlib.Path("/tmp/pem").write_text(os.environ["PEM"])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tmp/pem")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 9443), Review)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.fixture
def backend():
    image = ImageRoot(rootfs=Path("/"), entrypoint=[str(Path(sys.executable).resolve()), "-c"])
    started = Embedded(Programs(rules=[Rule(mode="process", image="own")], image=image))
    try:
        started.start([], ["test"])
        yield started
    finally:
        started.stop()


def test_a_webhook_admits_and_denies_through_its_service(backend):
    def create(kind, name, **fields):
        metadata = {"name": name, "namespace": "test", "labels": {"app": "hook"}}
        backend.client.run(backend.client.api.create(kind, {"metadata": metadata, **fields}))

    def refusal(name):
        try:
            create(CONFIG_MAP, name)
        except ApiError as error:
            return str(error)
        return ""

    def await_refusal(name, words):
        give_up = time.monotonic() + 60
        while words not in (said := refusal(name)):
            assert time.monotonic() < give_up, said
            time.sleep(0.1)

    authority = trustme.CA()
    pem = authority.issue_cert("hook.test.svc").private_key_and_cert_chain_pem.bytes().decode()
    create(
        SERVICE,
        "hook",
        spec={"selector": {"app": "hook"}, "ports": [{"port": 443, "targetPort": "tls"}]},
    )
    client = {"service": {"name": "hook", "namespace": "test"}}
    client["caBundle"] = base64.b64encode(authority.cert_pem.bytes()).decode()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    webhook = {"name": "hook.example.com", "clientConfig": client, "sideEffects": "None"}
    webhook |= {"rules": [rule | {"operations": ["CREATE"]}], "admissionReviewVersions": ["v1"]}
    create(
        WEBHOOKS, "hook", webhooks=[webhook | {"objectSelector": {"matchLabels": {"app": "hook"}}}]
    )
    await_refusal("early", "503 No Endpoint")

    container = {"name": "main", "image": "own", "args": [SERVER]}
    container["env"] = [{"name": "PEM", "value": pem}]
    container["ports"] = [{"name": "tls", "containerPort": 9443}]
    create(POD, "hook", spec={"containers": [container]})

    await_refusal("bad", "denied the request")
    assert refusal("good") == ""

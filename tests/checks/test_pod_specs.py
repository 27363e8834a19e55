import pytest

from gpu_conformance.checks.claims.pod_specs import faults_of

METRICS = [{"name": "metrics", "containerPort": 9400}]


def hook(*words):
    return {"lifecycle": {"preStop": {"exec": {"command": list(words)}}}}


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


@pytest.mark.parametrize(
    "container",
    [
        {},
        {"args": ["only the image knows the program"]},
        {"command": ["sh"]},
        {"command": ["/bin/bash", "-ec"], "args": ["rm -f /run/ready; echo $(date)"]},
        {"command": ["sh", "-c", "--", "entrypoint.sh"]},
        hook("sh", "-c", 'exec "$@"', "name", "rm", "-f"),
        hook("sh", "-c", "rm -f /run/ready", "name"),
        {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}, "stopSignal": "SIGINT"}},
        {"ports": METRICS, "livenessProbe": {"httpGet": {"port": "metrics"}}},
        {"readinessProbe": {"tcpSocket": {"port": 8080}}},
        env(A="1", B="$(A)/$$(ESCAPED)") | {"args": ["--path=$(B)"]},
        {"envFrom": [{"configMapRef": {"name": "all"}}], "args": ["$(ANY)"]},
        {"args": ["--server=$(KUBERNETES_SERVICE_HOST)", "--dns=$(KUBE_DNS_PORT_53_UDP)"]},
    ],
)
def test_a_sound_container_has_no_fault(container):
    assert list(faults_of(container)) == []


@pytest.mark.parametrize(
    ("container", "fault"),
    [
        ({"command": ["sleep 1"]}, "its command takes 'sleep 1' for the name of a program"),
        ({"command": ["sh", "-c"]}, "its command gives the shell no script"),
        (hook("/bin/sh", "-c", "rm", "-f", "/run/x"), "its preStop runs 'rm' without its arg"),
        (hook("/bin/sh", "-c", "nvidia-smi", "-L"), "runs 'nvidia-smi' without its arguments"),
        ({"startupProbe": {"exec": {"command": ["sh -c true"]}}}, "its startupProbe takes"),
        ({"ports": METRICS, "livenessProbe": {"httpGet": {"port": "http"}}}, "the port http"),
        (env(B="$(A)", A="1"), "its variable B refers to $(A), which is not set before it"),
        ({"args": ["--node=$(NODE_NAME)"]}, "its command refers to $(NODE_NAME)"),
    ],
)
def test_a_malformed_container_has_its_one_fault_named(container, fault):
    [found] = faults_of(container)

    assert fault in found

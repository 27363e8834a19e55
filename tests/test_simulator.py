"""The simulated kubelet, under a real control plane."""

import time

import pytest

from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import dig, is_ready, labels_of, restarts_of, uid_of
from gpu_conformance.node.holds import hold_config_map, is_armed, reached_on
from gpu_conformance.scenario.node import is_up
from gpu_conformance.sim.config import ImageRoot, Programs, Rule
from gpu_conformance.target import programs
from gpu_conformance.target.file import load_target
from support_sandbox import make_rootfs

NODE_NAME = "h100-1"


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    (folder / "fresh").write_text("fresh build")
    image = ImageRoot(
        rootfs=make_rootfs(folder / "root"),
        entrypoint=["/opt/bin/bash", "-c"],
        mounts={"/etc/motd": folder / "fresh"},
    )
    rules = programs.rules(*load_target("nvidia"), "own-image", in_image=True)
    backend = Embedded(Programs(rules=[*rules, Rule(mode="idle")], image=image))
    try:
        backend.start([], ["test"])
        yield backend
    finally:
        backend.stop()


class Kube:
    def __init__(self, backend):
        self.backend, self.run, self.api = backend, backend.client.run, backend.client.api

    def create(self, kind, name, **fields):
        return self.run(
            self.api.create(kind, {"metadata": {"name": name, "namespace": "test"}, **fields})
        )

    def pod(self, name, *containers, **spec):
        listed = [{"name": "main", "image": "any", **each} for each in containers or [{}]]
        return self.create(POD, name, spec={"nodeName": NODE_NAME, "containers": listed, **spec})

    def hold(self, step, fail=False):
        hold = self.run(
            self.api.create(CONFIG_MAP, hold_config_map(step, step, NODE_NAME, {}, fail))
        )
        self.until(CONFIG_MAP, step, is_armed, "gpu-conformance")
        return hold

    def until(self, kind, name, holds, namespace="test"):
        return self.eventually(
            lambda: (o := self.run(self.api.find(kind, name, namespace))) and holds(o) and o
        )

    def eventually(self, look):
        give_up = time.monotonic() + 60
        while not (found := look()):
            self.backend.check_alive()
            assert time.monotonic() < give_up
            time.sleep(0.05)
        return found


@pytest.fixture
def kube(started):
    started.add_node(load_topology("one-h100").machines()[0])
    kube = Kube(started)
    kube.until(NODE, NODE_NAME, is_up)
    yield kube
    started.reset()


def state_of(pod, key="containerStatuses"):
    return dig(pod, "status", key, default=[{}])[0].get("state", {})


def test_a_pod_waits_for_the_config_map_that_it_names(kube):
    kube.pod("p", {"envFrom": [{"configMapRef": {"name": "late"}}]})
    kube.until(
        POD,
        "p",
        lambda pod: '"late" not found' in dig(state_of(pod), "waiting", "message", default=""),
    )
    kube.create(CONFIG_MAP, "late")
    assert restarts_of(kube.until(POD, "p", is_ready)) == 0


def test_the_image_runs_with_the_pods_env_account_and_volumes_and_our_mounts(kube):
    kube.create(CONFIG_MAP, "settings", data={"mode": "quick"})
    script = """
        [[ $WHERE == test && $(</etc/motd) == 'fresh build' && $(</settings/mode) == quick ]] &&
        [[ -s /var/run/secrets/kubernetes.io/serviceaccount/token ]] &&
        : </dev/tcp/$KUBERNETES_SERVICE_HOST/$KUBERNETES_SERVICE_PORT && exit 42
    """
    container = {
        "image": "own-image",
        "args": [script],
        "env": [{"name": "WHERE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
        "volumeMounts": [{"name": "settings", "mountPath": "/settings"}],
    }
    kube.pod(
        "p",
        container,
        restartPolicy="Never",
        volumes=[{"name": "settings", "configMap": {"name": "settings"}}],
    )
    ended = kube.until(POD, "p", lambda pod: dig(pod, "status", "phase") == "Failed")
    assert state_of(ended)["terminated"]["exitCode"] == 42


def test_a_failed_step_crashes_the_container_until_it_is_released(kube):
    failure = kube.hold("ready", fail=True)
    kube.pod("p")
    assert not is_ready(kube.until(POD, "p", lambda pod: restarts_of(pod) >= 2))
    kube.run(kube.api.delete(CONFIG_MAP, failure))
    kube.until(POD, "p", is_ready)


def test_a_held_pod_does_not_end(kube):
    pod, hold = kube.pod("p"), kube.hold("stop")
    kube.until(POD, "p", is_ready)
    kube.run(kube.api.delete(POD, pod))
    kube.until(CONFIG_MAP, "stop", reached_on, "gpu-conformance")
    assert kube.run(kube.api.find(POD, "p", "test"))
    kube.run(kube.api.delete(CONFIG_MAP, hold))
    kube.eventually(lambda: not kube.run(kube.api.find(POD, "p", "test")))


def test_a_reboot_makes_the_node_not_ready_and_restarts_its_containers(kube):
    kube.pod("p")
    kube.until(POD, "p", is_ready)
    boot = kube.hold("boot")
    kube.backend.reboot(NODE_NAME)
    kube.until(NODE, NODE_NAME, lambda node: not is_ready(node))
    kube.run(kube.api.delete(CONFIG_MAP, boot))
    assert restarts_of(kube.until(POD, "p", lambda pod: is_ready(pod) and restarts_of(pod))) == 1


def test_a_pod_that_asks_for_a_missing_device_is_refused(kube):
    kube.pod("p", {"resources": {"limits": {"nvidia.com/gpu": "1"}}})
    refused = kube.until(POD, "p", lambda pod: dig(pod, "status", "phase") == "Failed")
    assert refused["status"]["reason"] == "OutOfnvidia.com/gpu"


def test_the_models_gate_each_other_and_a_new_driver_restarts_the_validator(kube):
    def operand(app, switch, main, *inits):
        spec = {
            "nodeSelector": {f"nvidia.com/gpu.deploy.{switch}": "true"},
            "initContainers": [{"name": name, "image": "any"} for name in inits],
            "containers": [{"name": main, "image": "any"}],
        }
        template = {"metadata": {"labels": {"app": app}}, "spec": spec}
        kube.create(
            DAEMON_SET, app, spec={"selector": {"matchLabels": {"app": app}}, "template": template}
        )
        kube.run(
            kube.api.patch(
                NODE,
                {"metadata": {"name": NODE_NAME}},
                {"metadata": {"labels": spec["nodeSelector"]}},
            )
        )

    def pod_of(app, holds):
        pods = kube.run(kube.api.list(POD, "test"))
        return next((pod for pod in pods if labels_of(pod)["app"] == app and holds(pod)), None)

    validator = "nvidia-operator-validator"
    steps = [f"{each}-validation" for each in ("driver", "toolkit", "cuda", "plugin")]
    operand(validator, "operator-validator", validator, *steps)
    operand("toolkit", "container-toolkit", "nvidia-container-toolkit-ctr", "driver-validation")
    operand("plugin", "device-plugin", "nvidia-device-plugin", "toolkit-validation")
    kube.eventually(
        lambda: pod_of(validator, lambda pod: "running" in state_of(pod, "initContainerStatuses"))
    )
    assert not pod_of("plugin", is_ready)

    operand("driver", "driver", "nvidia-driver-ctr", "k8s-driver-manager")
    first = kube.eventually(lambda: pod_of(validator, is_ready))
    kube.until(
        NODE, NODE_NAME, lambda node: node["status"]["allocatable"].get("nvidia.com/gpu") == "1"
    )

    kube.run(kube.api.delete(POD, pod_of("driver", is_ready)))
    kube.eventually(
        lambda: pod_of(validator, lambda pod: is_ready(pod) and uid_of(pod) != uid_of(first))
    )

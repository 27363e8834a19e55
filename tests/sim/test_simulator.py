"""The simulated kubelet, under a real control plane."""

import re
from dataclasses import replace

import pytest

from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.api import STRATEGIC, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD, Kind
from gpu_conformance.kube.objects import condition, dig, is_ready, labels_of, restarts_of, uid_of
from gpu_conformance.node.holds import reached_on
from gpu_conformance.scenario.node import is_up
from gpu_conformance.sim.config import ImageRoot, Programs, Rule
from gpu_conformance.target import programs
from gpu_conformance.target.file import load_target
from support_kube import NODE_NAME, joined
from support_sandbox import make_rootfs

SERVICE = Kind("v1", "Service", "services", True)
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", True)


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


@pytest.fixture
def kube(started):
    yield joined(started)
    started.reset()


def state_of(pod, key="containerStatuses"):
    return dig(pod, "status", key, default=[{}])[0].get("state", {})


def conditions_of(obj):
    return {c["type"]: (c["status"], c.get("reason")) for c in obj["status"]["conditions"]}


def test_a_node_joins_not_ready_and_then_reports_what_a_kubelet_does(kube):
    machine = load_topology("one-h100").machines(vendor_named("nvidia"))[0]
    on_eks = replace(machine, name="cloudy", labels={"eks.amazonaws.com/nodegroup": "gpus"})

    async def first_version():
        query = {"watch": "1", "fieldSelector": "metadata.name=cloudy"}
        async with kube.api.stream(NODE.path(), query) as events:
            await kube.api.create(CONFIG_MAP, on_eks.to_config_map())
            return (await anext(events))["object"]

    joining = kube.run(first_version())
    assert conditions_of(joining)["Ready"] == ("False", "KubeletNotReady")
    assert joining["metadata"]["annotations"] == {
        "volumes.kubernetes.io/controller-managed-attach-detach": "true"
    }

    cloudy, plain = (kube.until(NODE, name, is_up) for name in ("cloudy", NODE_NAME))
    status, info = cloudy["status"], cloudy["status"]["nodeInfo"]
    assert {condition(cloudy, f"{each}Pressure") for each in ("Memory", "Disk", "PID")} == {"False"}
    assert info["osImage"] == "Ubuntu 24.04.2 LTS"
    for key in ("machineID", "systemUUID", "bootID"):
        assert info[key] != plain["status"]["nodeInfo"][key]
    assert [each["type"] for each in status["addresses"]] == ["InternalIP", "Hostname"]
    assert status["addresses"][0] != plain["status"]["addresses"][0]
    assert status["daemonEndpoints"] == {"kubeletEndpoint": {"Port": 10250}}
    assert "runc" in [each["name"] for each in status["runtimeHandlers"]]
    assert status["images"]
    assert status["allocatable"]["hugepages-2Mi"] == "0"
    assert re.fullmatch(r"aws:///us-east-1a/i-[0-9a-f]{17}", cloudy["spec"]["providerID"])
    assert labels_of(cloudy)["topology.kubernetes.io/zone"] == "us-east-1a"
    assert labels_of(cloudy)["node.kubernetes.io/instance-type"] == "p5.48xlarge"
    assert "providerID" not in plain["spec"]


def test_a_pod_reports_what_a_kubelet_does(kube):
    hold = kube.hold("ready")
    pod = kube.pod("p", {"image": "example.test:5000/any:v1"})
    waiting = kube.until(POD, "p", lambda pod: "running" in state_of(pod))
    assert conditions_of(waiting) == {
        "PodScheduled": ("True", None),
        "PodReadyToStartContainers": ("True", None),
        "Initialized": ("True", None),
        "ContainersReady": ("False", "ContainersNotReady"),
        "Ready": ("False", "ContainersNotReady"),
    }
    kube.run(kube.api.delete(CONFIG_MAP, hold))
    ready = kube.until(POD, "p", is_ready)
    assert set(conditions_of(ready).values()) == {("True", None)}

    status = ready["status"]
    host = kube.until(NODE, NODE_NAME, is_up)["status"]["addresses"][0]["address"]
    assert (status["hostIP"], status["hostIPs"]) == (host, [{"ip": host}])
    assert status["podIPs"] == [{"ip": status["podIP"]}] != status["hostIPs"]
    image_id = status["containerStatuses"][0]["imageID"]
    assert re.fullmatch(r"example\.test:5000/any@sha256:[0-9a-f]{64}", image_id)
    assert kube.event(pod, "Started")["source"] == {"component": "kubelet", "host": NODE_NAME}

    kube.pod("on-host", hostNetwork=True)
    assert kube.until(POD, "on-host", is_ready)["status"]["podIP"] == host


def test_a_service_gets_its_pods_as_endpoints(kube):
    kube.create(SERVICE, "metrics", spec={"selector": {"app": "a"}, "ports": [{"port": 9400}]})
    kube.run(kube.api.patch(POD, kube.pod("p"), {"metadata": {"labels": {"app": "a"}}}))
    address = kube.until(POD, "p", is_ready)["status"]["podIP"]

    def endpoints():
        slices = kube.run(kube.api.list(ENDPOINT_SLICE, "test"))
        return [each["addresses"] for one in slices for each in one["endpoints"] or ()]

    assert kube.eventually(endpoints) == [[address]]


def test_the_api_server_reaches_the_simulator_for_a_node_and_dials_no_address(kube):
    kube.pod("p")
    kube.until(POD, "p", is_ready)
    # The simulator serves only logs.
    with pytest.raises(ApiError, match="404"):
        kube.run(kube.api.request("GET", NODE.path(None, NODE_NAME) + "/proxy/pods"))


def test_a_pod_that_another_marks_not_ready_becomes_ready_again(kube):
    pod = kube.pod("p")
    kube.until(POD, "p", is_ready)
    patch = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    assert not is_ready(kube.run(kube.api.patch(POD, pod, patch, "status", STRATEGIC)))
    kube.until(POD, "p", is_ready)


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
    crashing = kube.until(POD, "p", lambda pod: restarts_of(pod) >= 2)
    assert not is_ready(crashing)
    last = crashing["status"]["containerStatuses"][0]["lastState"]["terminated"]
    assert last["exitCode"]
    assert last["startedAt"] <= last["finishedAt"]
    assert kube.event(crashing, "BackOff")["type"] == "Warning"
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

    kube.run(kube.api.delete(DAEMON_SET, {"metadata": {"name": "plugin", "namespace": "test"}}))
    without_plugin = kube.until(
        NODE, NODE_NAME, lambda node: node["status"]["allocatable"]["nvidia.com/gpu"] == "0"
    )
    assert without_plugin["status"]["capacity"]["nvidia.com/gpu"] == "1"

"""Containers that run from an image on a simulated node, with none of a vendor's files."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import gpu_conformance
from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD
from gpu_conformance.kube.objects import dig, is_ready, labels_of, restarts_of
from gpu_conformance.node.holds import reached_on
from gpu_conformance.node.machine import machine_patch, machine_reference
from gpu_conformance.paths import bundled
from gpu_conformance.sim.config import ImageRoot, Programs, Rule
from gpu_conformance.sim.features import FEATURE_FILES
from gpu_conformance.sim.host import DEVICE_PLUGINS
from gpu_conformance.tools import program
from support_kube import NODE_NAME, joined

PLUGIN = """
import asyncio, pathlib
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from gpu_conformance.sim import device_plugin_api as api

class Plugin:
    def __mapping__(self):
        once, many = Cardinality.UNARY_UNARY, Cardinality.UNARY_STREAM
        return {
            api.PLUGIN + "GetDevicePluginOptions": Handler(self.ask, once, api.Empty, api.Options),
            api.PLUGIN + "ListAndWatch": Handler(self.watch, many, api.Empty, api.Devices),
            api.PLUGIN + "Allocate": Handler(self.allocate, once, api.Allocation, api.Empty),
        }

    async def ask(self, stream):
        await stream.recv_message()
        await stream.send_message(api.Options())

    async def watch(self, stream):
        await stream.recv_message()
        devices = [api.Device("a", "Unhealthy"), api.Device("b", "Healthy")]
        await stream.send_message(api.Devices(devices))
        await asyncio.Future()

    async def allocate(self, stream):
        print("allocated", *(await stream.recv_message()).containers[0].ids, flush=True)
        await stream.send_message(api.Empty())

async def main():
    await Server([Plugin()], codec=api.Codec()).start(path="/host/acme.sock")
    kubelet = Channel(path="/host/kubelet.sock", codec=api.Codec())
    register = UnaryUnaryMethod(kubelet, api.REGISTER, api.RegisterRequest, api.Empty)
    await register(api.RegisterRequest(api.VERSION, "acme.sock", "acme.com/gpu"))
    await asyncio.Future()

asyncio.run(main())
"""
PARTITIONS = """
import asyncio
from gpu_conformance.node.nvml import NvmlGpus
asyncio.run(NvmlGpus().partition([["3g.40gb"] * 2]))
"""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """The image is this machine's own programs, read-only."""
    root = tmp_path_factory.mktemp("root")
    own = [sys.base_prefix, sys.prefix, Path(gpu_conformance.__file__).parents[1], bundled()]
    folders = [
        Path(each)
        for each in ("/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", *own)
    ]
    libraries = {"LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR")}
    mounts = {str(each): each for each in folders if each.exists() and each != Path("/usr")}
    image = ImageRoot(rootfs=root, mounts=mounts, env=libraries, entrypoint=["/bin/sh", "-c"])
    stand_in = "gpu_conformance.vendors.nvidia.stand_in.driver:Driver"
    rules = [Rule(mode="image", image="agent", root=image), Rule(mode="idle")]
    backend = Embedded(Programs(rules=rules, driver_stand_in=stand_in))
    try:
        backend.start([], ["test"])
        yield backend
    finally:
        backend.stop()


@pytest.fixture
def kube(started):
    yield joined(started)
    started.reset()


def agent(script, **fields):
    return {"image": "agent", "args": [script], **fields}


def on_host(path):
    volumes = [{"name": "host", "hostPath": {"path": path}}]
    return {"volumeMounts": [{"name": "host", "mountPath": "/host"}]}, volumes


def await_log(kube, text):
    log = kube.backend.live_log
    assert kube.eventually(lambda: log.exists() and text in log.read_text())


def test_readiness_follows_its_probe_and_a_failing_liveness_probe_restarts(kube):
    each_second = {"periodSeconds": 1, "failureThreshold": 1}
    has_file = {"exec": {"command": ["test", "-e", "/tmp/ready"]}, **each_second}
    closed = {"tcpSocket": {"port": 8}, **each_second}
    kube.pod("late", agent("sleep 1; touch /tmp/ready; sleep 99", readinessProbe=has_file))
    kube.pod("dead", agent("sleep 99", livenessProbe=closed), terminationGracePeriodSeconds=1)

    assert kube.until(POD, "late", is_ready)
    assert not is_ready(kube.until(POD, "dead", restarts_of))
    await_log(kube, "late/main The kubelet sees a failure of the readinessProbe")


def test_hooks_run_and_sigterm_comes_after_the_last_and_kubectl_shows_the_log(kube):
    hooks = {
        name: {"exec": {"command": ["touch", f"/tmp/{name}"]}} for name in ("postStart", "preStop")
    }
    script = "trap 'echo ends with $(ls /tmp); exit' TERM; echo begins; while :; do sleep 0.1; done"
    pod = kube.pod("hooked", agent(script, lifecycle=hooks))
    kube.until(POD, "hooked", is_ready)
    await_log(kube, "begins")
    argv = [program("kubectl"), f"--kubeconfig={kube.backend.kubeconfig}", "-ntest", "logs"]

    shown = subprocess.check_output([*argv, "hooked", "--tail=1"], text=True)
    kube.run(kube.api.delete(POD, pod))

    assert shown == "begins\n"
    await_log(kube, "ends with postStart preStop")


def test_a_mounted_config_map_follows_its_edits(kube):
    made = kube.create(CONFIG_MAP, "settings", data={"word": "first"})
    mount = {"volumeMounts": [{"name": "settings", "mountPath": "/settings"}]}
    volume = {"name": "settings", "configMap": {"name": "settings"}}
    script = "while :; do echo sees $(cat /settings/word); sleep 0.2; done"
    kube.pod("reader", agent(script, **mount), volumes=[volume], terminationGracePeriodSeconds=0)
    await_log(kube, "sees first")

    kube.run(kube.api.patch(CONFIG_MAP, made, {"data": {"word": "second"}}))

    await_log(kube, "sees second")


def test_a_reboot_clears_run_and_keeps_the_feature_file_whose_labels_the_node_has(kube):
    mount, volumes = on_host("/")
    script = f"""echo found $(ls /host/run/mark /host{FEATURE_FILES}/own 2>/dev/null).
        touch /host/run/mark; echo acme.com/seen=yes > /host{FEATURE_FILES}/own; sleep 99"""
    kube.pod("writer", agent(script, **mount), volumes=volumes)
    kube.until(NODE, NODE_NAME, lambda node: labels_of(node).get("acme.com/seen") == "yes")

    kube.run(kube.api.patch(CONFIG_MAP, machine_reference(NODE_NAME), machine_patch(boot=1)))

    await_log(kube, f"found /host{FEATURE_FILES}/own.")


def test_a_device_plugin_registers_and_its_healthy_device_is_allocated(kube):
    mount, volumes = on_host(DEVICE_PLUGINS)
    kube.pod("plugin", agent(PLUGIN, command=[sys.executable, "-c"], **mount), volumes=volumes)
    node = kube.until(NODE, NODE_NAME, lambda node: dig(node, "status", "capacity", "acme.com/gpu"))

    kube.pod("workload", {"resources": {"limits": {"acme.com/gpu": "1"}}})

    amounts = [node["status"][key]["acme.com/gpu"] for key in ("capacity", "allocatable")]
    assert amounts == ["2", "1"]
    await_log(kube, "allocated b")


def test_a_repartition_through_nvml_waits_at_its_hold_and_reaches_the_machines_record(kube):
    hold = kube.hold("repartition")
    kube.pod("manager", agent(PARTITIONS, command=[sys.executable, "-c"]), restartPolicy="Never")
    kube.until(CONFIG_MAP, "repartition", reached_on, "gpu-conformance")

    def layouts():
        record = machine_reference(NODE_NAME)["metadata"]
        return kube.run(kube.api.find(CONFIG_MAP, **record))["data"]["layouts"]

    before = layouts()
    kube.run(kube.api.delete(CONFIG_MAP, hold))

    kube.until(POD, "manager", lambda pod: dig(pod, "status", "phase") == "Succeeded")
    assert (before, layouts()) == ("[]", '[["3g.40gb", "3g.40gb"]]')

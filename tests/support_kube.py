"""Short ways to make objects on a simulated node, and to wait for them."""

import time

from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD, Kind
from gpu_conformance.kube.objects import uid_of
from gpu_conformance.node.holds import hold_config_map, is_armed
from gpu_conformance.scenario.node import is_up

NODE_NAME = "h100-1"
EVENT = Kind("v1", "Event", "events", True)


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

    def event(self, subject, reason):
        about = f"involvedObject.uid={uid_of(subject)},reason={reason}"
        return self.eventually(lambda: self.run(self.api.list(EVENT, fieldSelector=about)))[0]

    def eventually(self, look):
        give_up = time.monotonic() + 60
        while not (found := look()):
            self.backend.check_alive()
            assert time.monotonic() < give_up
            time.sleep(0.05)
        return found


def joined(backend):
    backend.add_node(load_topology("one-h100").machines(vendor_named("nvidia"))[0])
    kube = Kube(backend)
    kube.until(NODE, NODE_NAME, is_up)
    return kube

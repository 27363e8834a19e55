"""Small literal histories for the checkers' tests."""

import copy
from dataclasses import asdict, replace

from gpu_conformance.checks.judge import Judge
from gpu_conformance.checks.rules import RULES
from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.history.actions import Observe
from gpu_conformance.history.entries import Entry, Expectation, Header, History
from gpu_conformance.node.machine import MachineState
from gpu_conformance.vendors.nvidia import keys

LOG_RULES = {id_: rule.claim for id_, rule in RULES.items() if rule.log}
ONLY_DRIVER = {each.block: {"enabled": False} for each in keys.OPERANDS.values()} | {"driver": {}}


def obj(kind, name, labels=None, namespace=None, owner=None, **rest):
    metadata = {"name": name, "uid": f"uid-{name}", "labels": labels or {}, "generation": 1}
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        owning = {"policy": "ClusterPolicy", "pools": "NVIDIADriver"}.get(owner, "DaemonSet")
        reference = {"kind": owning, "name": owner, "uid": f"uid-{owner}", "controller": True}
        metadata["ownerReferences"] = [reference]
    return {"kind": kind, "metadata": metadata, **rest}


def node(name, gpu=True, os="24.04", labels=None, **spec):
    own = {keys.OS_ID: "ubuntu", keys.OS_VERSION: os, **(labels or {})}
    return obj("Node", name, own | ({keys.PCI_LABELS[0]: "true"} if gpu else {}), spec=spec)


def machine(name, **state):
    record = MachineState(
        name, "ubuntu", "24.04", "6.8", gpu=gpu_models()["h100"], gpu_count=1, **state
    )
    return {"kind": "ConfigMap", **record.to_config_map()} | {
        "metadata": record.to_config_map()["metadata"] | {"uid": f"machine-{name}"}
    }


def policy(state="ready", **spec):
    return obj("ClusterPolicy", "policy", spec=ONLY_DRIVER | spec, status={"state": state})


def driver_set(name="driver", counts=(0, 0, 0), owner="policy", **pod_spec):
    fields = ("desiredNumberScheduled", "numberReady", "numberMisscheduled")
    return obj(
        "DaemonSet",
        name,
        keys.DRIVER_POD_LABELS,
        "operator",
        owner,
        spec={"template": {"spec": {"nodeSelector": {keys.PCI_LABELS[0]: "true"}, **pod_spec}}},
        status={"observedGeneration": 1, **dict(zip(fields, counts, strict=True))},
    )


def driver_pod(on, version="old", ready=True, owner="driver", ending=False):
    pod = obj(
        "Pod",
        f"{owner}-{on}-{version}",
        keys.DRIVER_POD_LABELS,
        "operator",
        owner,
        spec={"nodeName": on, "containers": [{"image": f"driver:{version}"}]},
        status={"conditions": [{"type": "Ready", "status": str(ready)}]},
    )
    pod["metadata"]["deletionTimestamp"] = "soon" if ending else None
    return pod


class Story:
    """`Story(*world).act().see(change).wait(2).judge("eventually", claim)`"""

    def __init__(self, *objects, vendor="nvidia"):
        self.history = History(Header("suite.story", vendor, 0))
        self.now = 0.0
        self.see(*objects)
        self.start = self.add("mark").n

    def add(self, type_, **data):
        number = len(self.history.entries)
        self.history.entries.append(Entry(number, self.now, number, type_, copy.deepcopy(data)))
        return self.history.entries[-1]

    def see(self, *objects, gone=False):
        for each in objects:
            self.now += 0.001
            self.add("object", object=each, gone=gone)
        return self

    def act(self, text="a change"):
        return self.do(Observe(text))

    def do(self, *actions):
        for each in actions:
            self.add("action", **each.stored())
        return self

    def note(self, name, value):
        self.add("note", name=name, value=value)
        return self

    def request(self, verb, resource, name="it", namespace="", code=200, times=1):
        for _ in range(times):
            where = {"resource": resource, "namespace": namespace, "name": name}
            self.add("audit", user="operator", verb=verb, code=code, **where)
        return self

    def wait(self, seconds, canary_takes=0.0, operators_share=1.0):
        for _ in range(round(seconds * 2)):
            began = self.now + 0.5
            self.now = began + canary_takes
            self.add("beat", began=began, brisk=0.2, share=operators_share)
        return self

    def expectation(self, mode, claim, requirement="SCHED-001", hold=1.0, deadline=5.0):
        end = self.history.entries[-1].n
        return Expectation(
            requirement, mode, claim.checker, claim.arguments, self.start, end, hold, deadline
        )

    def expect(self, *arguments, **options):
        self.add("expect", **asdict(self.expectation(*arguments, **options)))
        return self

    def judge(self, *arguments, **options):
        return Judge(self.history).judge(self.expectation(*arguments, **options))

    def problems(self, claim):
        """What the claim finds wrong with the present state."""
        judgement = self.wait(0.5).judge("once", claim, hold=0)
        assert judgement.verdict != "inconclusive", judgement.message
        return judgement.message.splitlines()


def up(name, labels=None, ready=True, resources=None, **spec):
    condition = {
        "type": "Ready",
        "status": str(ready),
        "lastTransitionTime": "2029-01-01T00:00:00Z",
    }
    amounts = {f"nvidia.com/{key}": str(n) for key, n in (resources or {}).items()}
    status = {"conditions": [condition], "allocatable": amounts, "capacity": amounts}
    own = {f"nvidia.com/{key}": value for key, value in (labels or {}).items()}
    return node(name, labels=own, **spec) | {"status": status}


def asking(version, state):
    return policy(state, driver={"version": version, "upgradePolicy": {"autoUpgrade": True}})


def upgrade_begun(cordoned=()):
    nodes = [up(name, unschedulable=name in cordoned) for name in "abc"]
    story = Story(asking("old", "ready"), *nodes, *map(driver_pod, "abc"))
    story.history.header = replace(story.history.header, ordered=False)
    return story.see(asking("new", "ready"))


def take_down(story, name):
    story.see(up(name, {"gpu-driver-upgrade-state": "pod-restart-required"}, unschedulable=True))
    return story.see(driver_pod(name), gone=True)


def replace_drivers(story, names, seconds=3, **spec):
    for name in names:
        take_down(story, name).wait(seconds).see(driver_pod(name, "new"), up(name, **spec))
    return story

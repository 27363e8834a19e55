"""API faults: ConfigMaps that tell the proxy before a pod what is to go wrong."""

import json
from collections.abc import Mapping
from typing import Literal

from gpu_conformance.kube.objects import Obj, controller_of, is_marked
from gpu_conformance.node.machine import HARNESS_NAMESPACE, ROLE_LABEL, role_of

ROLE = "api-fault"
# `none` only puts the proxy in place. The next seven each begin with one write.
Fault = Literal[
    "none", "kill", "lose", "409", "429", "500", "cut-off", "delay", "cut", "stall", "away"
]
ON_A_WRITE = ("kill", "lose", "409", "429", "500", "cut-off", "delay")


def fault_config_map(
    name: str, fault: Fault, resource: str, nth: int, pod_labels: Mapping[str, str]
) -> Obj:
    """With no `pod_labels` it is meant for the operator, and otherwise for those agents."""
    return {
        "metadata": {"name": name, "namespace": HARNESS_NAMESPACE, "labels": {ROLE_LABEL: ROLE}},
        "data": {
            "fault": fault,
            "resource": resource,
            "nth": str(nth),
            "pod_labels": json.dumps(dict(pod_labels)),
        },
    }


def is_meant_for(record: Obj, pod: Obj) -> bool:
    if labels := json.loads(record["data"]["pod_labels"]):
        return is_marked(pod, labels)
    # The chart's hooks run the operator's image too, and are not under test.
    return controller_of(pod).get("kind") == "ReplicaSet"


def has_struck(obj: Obj) -> bool:
    """Whether this is the record of a fault that the operator has met."""
    return role_of(obj) == ROLE and "struck" in obj["data"]

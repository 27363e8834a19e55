"""API faults: ConfigMaps that tell the proxy in front of the operator what is to go wrong."""

from typing import Literal

from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.machine import HARNESS_NAMESPACE, ROLE_LABEL, role_of

ROLE = "api-fault"
# `none` only puts the proxy in place. The next five each strike one write.
Fault = Literal["none", "kill", "lose", "409", "429", "500", "cut", "stall", "away"]
ON_A_WRITE = ("kill", "lose", "409", "429", "500")


def fault_config_map(name: str, fault: Fault, resource: str, nth: int) -> Obj:
    return {
        "metadata": {"name": name, "namespace": HARNESS_NAMESPACE, "labels": {ROLE_LABEL: ROLE}},
        "data": {"fault": fault, "resource": resource, "nth": str(nth)},
    }


def has_struck(obj: Obj) -> bool:
    """Whether this is the record of a fault that the operator has met."""
    return role_of(obj) == ROLE and "struck" in obj["data"]

"""What one vendor's API promises and another's does not.

A requirement that rests on a promise is skipped by name where the API does not make it. A vendor's
code declares its promises, so no target file can talk a run out of a requirement.
"""

from typing import Literal

Promise = Literal[
    "readiness", "opt-outs", "gpu-taint", "driver-pods", "one-policy", "any-system",
    "label-suffixes", "optional-monitoring", "availability", "nvml", "reboots", "eviction-rules",
]  # fmt: skip

PROMISES: dict[str, str] = {
    "readiness": "a status that says whether the operands run",
    "opt-outs": "node labels that keep operands off a node",
    "gpu-taint": "a GPU taint that operands tolerate by default",
    "driver-pods": "drivers that a DaemonSet loads",
    "one-policy": "one policy for the cluster, beside its driver resources",
    "any-system": "a driver for whatever system a node runs",
    "label-suffixes": "a product label whose suffix tells the GPU's state",
    "optional-monitoring": "monitoring that may be asked for without its CRD",
    "availability": "a limit on unavailable nodes that counts those which are down anyway",
    "nvml": "GPUs that NVML reads",
    "reboots": "upgrades that reboot their nodes",
    "eviction-rules": "a choice of whether pods with no owner or with local storage are evicted",
}


def lack_of(promise: str) -> str:
    return f"needs {promise}: this vendor's API does not promise {PROMISES[promise]}"

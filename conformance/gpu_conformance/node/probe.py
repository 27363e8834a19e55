"""The probe: a pod that reads its node's GPUs through NVML, and ends with that as its message.

It carries pynvml and the reader in a variable, so any image with Python can run it.
"""

import base64
import importlib.util
import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from gpu_conformance.kube.objects import Obj, dig, labels_of
from gpu_conformance.node.machine import GPUS_LABEL

# The capability of a backend that can run probes.
PROBES = "gpu-probes"
# Where a run keeps its own things on someone else's cluster.
RUN_NAMESPACE = "gpu-conformance-run"
PROBE_LABELS = {"gpu-conformance/probe": "nvml"}
CODE_VARIABLE = "PROBE_CODE"

_LONGEST_LIFE_SECONDS = 600
_MOST_READING_BYTES = 1 << 20
_BOOTSTRAP = f"""
import base64, json, os, sys, types, zlib
for name, source in json.loads(zlib.decompress(base64.b64decode(os.environ["{CODE_VARIABLE}"]))):
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), module.__dict__)
module.report_to(os.environ["PROBE_OUTPUT"])
"""


def is_fake(node: Obj) -> bool:
    return labels_of(node).get(GPUS_LABEL) == "fake"


def probe_pod(
    node: str,
    namespace: str,
    image: str,
    env: Mapping[str, str],
    *,
    asks_for: str | None = None,
    privileged: bool = False,
    runtime_class: str | None = None,
) -> Obj:
    """It is bound to its node from the start, so the scheduler preempts nothing for it."""
    variables = {**env, CODE_VARIABLE: _code(), "PROBE_OUTPUT": "/dev/termination-log"}
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    container = {
        "name": "probe",
        "image": image,
        "command": ["python3", "-c", _BOOTSTRAP],
        "env": [
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            *({"name": name, "value": value} for name, value in variables.items()),
        ],
        "resources": {"limits": {asks_for: "1"} if asks_for else {}},
        "securityContext": {
            "readOnlyRootFilesystem": True,
            **({"privileged": True} if privileged else confined),
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return {
        "metadata": {"generateName": "probe-", "namespace": namespace, "labels": PROBE_LABELS},
        "spec": {
            "nodeName": node,
            "runtimeClassName": runtime_class,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LONGEST_LIFE_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
        },
    }


def reading_of(pod: Obj) -> Obj:
    """In the form of `nvml_reader.read`, also for a pod that never got as far as reading."""
    state = dig(container_status(pod), "state", default={})
    message = dig(state, "terminated", "message", default="")
    if dig(pod, "status", "phase") == "Succeeded" and (reading := unpack(message)):
        return reading
    causes = (message, dig(state, "waiting", "message"), dig(pod, "status", "message"))
    cause = next(filter(None, causes), f"it is {dig(pod, 'status', 'phase', default='Pending')}")
    return {"error": f"the probe gave no reading: {cause.strip()[-300:]}", "absent": False}


def container_status(pod: Obj) -> Obj:
    return next(iter(dig(pod, "status", "containerStatuses", default=())), {})


def unpack(message: str) -> Obj | None:
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(message), _MOST_READING_BYTES)
        return dict(json.loads(text))
    except (ValueError, TypeError, zlib.error):
        return None


@cache
def _code() -> str:
    """About 60 KiB, of the 128 KiB that Linux allows one variable."""
    sources = []
    for name in ("pynvml", "gpu_conformance.node.nvml_reader"):
        spec = importlib.util.find_spec(name)
        sources.append([name, Path(str(spec and spec.origin)).read_text(encoding="utf-8")])
    return base64.b64encode(zlib.compress(json.dumps(sources).encode(), 9)).decode()

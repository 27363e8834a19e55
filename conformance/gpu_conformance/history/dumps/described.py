"""Nodes, as far as `kubectl describe nodes` shows them."""

import re
from collections.abc import Iterator
from datetime import UTC
from email.utils import parsedate_to_datetime

from gpu_conformance.kube.objects import Obj

_SECTION = re.compile(r"^(\w[\w -]*):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_TIME = r"(\w{3}, \d\d \w{3} \d{4} [\d:]{8} [-+]\d{4})"
_CONDITION = re.compile(rf"(\w+) +(\w+) +{_TIME} +{_TIME}")
_TAINT = re.compile(r"([^=:]+)=?([^:]*):(\w+)")
_INFO = {
    "Kernel Version": "kernelVersion",
    "OS Image": "osImage",
    "Kubelet Version": "kubeletVersion",
}


def nodes_in(text: str) -> Iterator[Obj]:
    for part in re.split(r"(?m)^(?=Name: )", text)[1:]:
        sections = {
            name: [line.strip() for line in body.split("\n") if line.strip() not in ("", "<none>")]
            for name, body in _SECTION.findall(part)
        }
        if missing := [each for each in ("Labels", "Taints", "Conditions") if each not in sections]:
            raise ValueError(f"the node {sections['Name'][0]} has no {missing[0]}")
        yield _node(sections)


def _node(sections: dict[str, list[str]]) -> Obj:
    def pairs(section: str, sign: str) -> dict[str, str]:
        split = (line.partition(sign) for line in sections.get(section, ()))
        return {key: value.strip() for key, found, value in split if found}

    name, info = sections["Name"][0], pairs("System Info", ":")
    taints = filter(None, map(_TAINT.fullmatch, sections["Taints"]))
    conditions = filter(None, map(_CONDITION.match, sections["Conditions"]))
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "uid": f"node-{name}", "labels": pairs("Labels", "=")},
        "spec": {
            "taints": [{"key": each[1], "value": each[2], "effect": each[3]} for each in taints],
            "unschedulable": sections.get("Unschedulable") == ["true"],
        },
        "status": {
            "capacity": pairs("Capacity", ":"),
            "allocatable": pairs("Allocatable", ":"),
            "nodeInfo": {key: info[shown] for shown, key in _INFO.items() if shown in info},
            "conditions": list(map(_condition, conditions)),
        },
    }


def _condition(found: re.Match[str]) -> Obj:
    beat, turn = (parsedate_to_datetime(each).astimezone(UTC) for each in found.groups()[2:])
    return {
        "type": found[1],
        "status": found[2],
        "lastHeartbeatTime": f"{beat:%Y-%m-%dT%H:%M:%SZ}",
        "lastTransitionTime": f"{turn:%Y-%m-%dT%H:%M:%SZ}",
    }

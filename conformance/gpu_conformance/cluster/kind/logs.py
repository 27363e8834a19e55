"""The output of the containers on real nodes, from the kubelets' log files."""

import re
from collections.abc import Iterator
from datetime import datetime

from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.tools.docker import docker

_MOST_BYTES = 4 * 1024 * 1024
_PRINT = (
    "cd /var/log/pods && for file in */*/*.log; do case $file in "
    "kube-system_*|local-path-storage_*|gpu-conformance_*) ;; "
    f'*) tail --verbose --bytes={_MOST_BYTES} "$file";; esac; done; true'
)
_HEADER = re.compile(r"==> [^_]+_(?P<pod>[^_]+)_[^/]+/(?P<container>[^/]+)/\d+\.log <==")
_LINE = re.compile(r"(?P<time>\d{4}-\S+) std(?:out|err) [FP] ?(?P<text>.*)")


def read_node(node: str) -> list[str]:
    """A kubelet keeps the logs of its present pods only, and a node that is off gives none."""
    try:
        return read_running_node(node)
    except CommandFailed:
        return []


def read_running_node(node: str) -> list[str]:
    return list(convert(docker("exec", node, "sh", "-c", _PRINT)))


def convert(printed: str) -> Iterator[str]:
    """To the form of `sim.logs`."""
    source = ""
    for line in printed.split("\n"):
        if header := _HEADER.fullmatch(line):
            source = f"{header['pod']}/{header['container']}"
        elif entry := _LINE.fullmatch(line):
            seconds = datetime.fromisoformat(entry["time"]).timestamp()
            yield f"{seconds:.3f} {source} {entry['text']}\n"

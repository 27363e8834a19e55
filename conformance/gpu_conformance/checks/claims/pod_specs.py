"""Claims that operands' pods could run on a real node, where a simulated one would not tell."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import PurePosixPath

from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.kube.objects import Obj, containers_of, dig, name_of, pod_spec_of

_SHELLS = ("sh", "bash", "ash", "dash")
_SCRIPT_FOLLOWS = re.compile(r"-[a-z]*c[a-z]*")
_READS_ARGUMENTS = re.compile(r"\$\{?[\d@*#]|\bgetopts\b")
# Kubernetes expands this, and `$$` escapes it. In lower case it is a shell's own substitution.
_REFERENCE = re.compile(r"(?<!\$)\$\(([A-Z][A-Z\d_]*)\)")
# The kubelet sets such variables for each Service.
_OF_A_SERVICE = re.compile(r".+_(SERVICE_HOST|PORT)(_.+)?")
# Kubernetes needs to write here, so even a host with a read-only /etc allows it.
_WRITABLE = ("/etc/kubernetes", "/etc/cni")
_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")


@checker("etc_is_not_written", in_full=True)
def etc_is_not_written(state: State) -> Iterator[Problem]:
    """No pod mounts a path in the host's /etc for writing, or has the kubelet make one."""
    for each in state.examine(state.managed, "an operand's DaemonSet"):
        mounts = [mount for c in containers_of(each) for mount in c.get("volumeMounts", ())]
        writable = {mount["name"] for mount in mounts if not mount.get("readOnly")}
        for volume in pod_spec_of(each).get("volumes", ()):
            path = dig(volume, "hostPath", "path", default="")
            is_made = dig(volume, "hostPath", "type", default="").endswith("OrCreate")
            if _is_read_only(PurePosixPath(path)) and (is_made or volume["name"] in writable):
                how = "has the kubelet make it" if is_made else "may write to it"
                yield Problem(f"{name_of(each)} mounts the host's {path}, and {how}", [each])


def malformed(daemon_set: Obj) -> Iterator[Problem]:
    for container in containers_of(daemon_set):
        where = f"in {name_of(daemon_set)}, container {container['name']}"
        yield from (Problem(f"{where}: {fault}", [daemon_set]) for fault in faults_of(container))


def faults_of(container: Obj) -> Iterator[str]:
    if command := container.get("command"):
        words = [*command, *container.get("args", ())]
        yield from (f"its command {fault}" for fault in _faults_of_command(words))
    handlers = {key: container.get(key) for key in _PROBES} | container.get("lifecycle", {})
    ports = {port.get("name") for port in container.get("ports", ())}
    for name, handler in handlers.items():
        for fault in _faults_of_command(dig(handler, "exec", "command", default=[])):
            yield f"its {name} {fault}"
        for port in (dig(handler, way, "port") for way in ("httpGet", "tcpSocket")):
            if isinstance(port, str) and not port.isdigit() and port not in ports:
                yield f"its {name} names the port {port}, which it does not declare"
    # Whole ConfigMaps and Secrets bring variables that the pod's spec does not show.
    if not container.get("envFrom"):
        yield from _undefined_references(container)


def _is_read_only(path: PurePosixPath) -> bool:
    return path.is_relative_to("/etc") and not any(map(path.is_relative_to, _WRITABLE))


def _faults_of_command(words: list[str]) -> Iterator[str]:
    if not words:
        return
    if len(words[0].split()) != 1:
        yield f"takes '{words[0]}' for the name of a program"
    elif PurePosixPath(words[0]).name in _SHELLS and _SCRIPT_FOLLOWS.fullmatch([*words, ""][1]):
        script, *rest = [*dropwhile(lambda word: word.startswith("-"), words[2:])] or [""]
        if not script.strip():
            yield "gives the shell no script"
        # The first further word is `$0`, which some give only to name the script.
        elif rest and len(script.split()) == 1 and not _READS_ARGUMENTS.search(script):
            yield f"runs '{script}' without its arguments, which belong inside the script"


def _undefined_references(container: Obj) -> Iterator[str]:
    """A variable may refer only to those before it. The image's own are never expanded."""
    defined: set[str] = set()
    for variable in container.get("env", ()):
        for name in sorted(_references_in(variable.get("value", "")) - defined):
            yield f"its variable {variable['name']} refers to $({name}), which is not set before it"
        defined.add(variable["name"])
    words = " ".join((*container.get("command", ()), *container.get("args", ())))
    for name in sorted(_references_in(words) - defined):
        yield f"its command refers to $({name}), which is not set"


def _references_in(text: str) -> set[str]:
    return {name for name in _REFERENCE.findall(text) if not _OF_A_SERVICE.fullmatch(name)}

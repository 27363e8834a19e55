"""Running probes on the GPU nodes that can spare one, and noting what they read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.fleet.model import DEVICE_PLUGIN
from gpu_conformance.history import notes
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import POD, Kind
from gpu_conformance.kube.objects import Obj, containers_of, dig, is_cordoned, is_finished
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.node import probe as probes
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.facts import note_facts

_RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)


@dataclass(frozen=True)
class Probed:
    nodes: list[str]
    # Those where a pod also asked for a GPU.
    allocated: list[str]


def probe(context: ScenarioContext, now: float) -> Probed:
    backend, vendor, state = context.backend, context.vendor.probing, context.state()
    nodes, spared = _choose(context, state, now)
    if spared:
        note_facts(context, {"not probed": "; ".join(f"{n}: {why}" for n, why in spared.items())})
    if not nodes:
        first = next((f": on {name}, {why}" for name, why in spared.items()), "")
        raise Unavailable(f"needs a GPU node that can spare a probe{first}")
    config = context.config().obj

    @cache
    def class_for(sees_all: bool) -> str | None:
        name = vendor.runtime_class(config, sees_all)
        return name if name and context.run(context.api.find(_RUNTIME_CLASS, name)) else None

    def pod_for(node: str, asks_for: str | None = None) -> Obj:
        return probes.probe_pod(
            node,
            backend.probe_namespace,
            backend.idle_image,
            vendor.probe_env(sees_all=not asks_for),
            asks_for=asks_for,
            privileged=not asks_for and context.vendor.labels.is_partitioned(nodes[node]),
            runtime_class=class_for(not asks_for),
        )

    context.observe(f"probe the GPUs of {', '.join(nodes)}")
    if why := vendor.why_unreadable(config):
        readings = {name: {"skipped": why} for name in nodes}
    else:
        pods = _run(context, {name: pod_for(name) for name in nodes})
        readings = {name: probes.reading_of(pod) for name, pod in pods.items()}
    for name, reading in readings.items():
        context.recorder.note(notes.gpu_inventory(name), reading)

    # Counted afresh, because others' pods come and go.
    free = {name: next(iter(_free_and_used(context, name)[0]), None) for name in nodes}
    context.observe("run a pod that asks for one GPU on each of them")
    ended = _run(context, {name: pod_for(name, each) for name, each in free.items() if each})
    for name, pod in ended.items():
        note = {"asked for": free[name], "reading": probes.reading_of(pod)}
        context.recorder.note(notes.gpu_allocation(name), note)

    runtimes = (probes.container_status(pod).get("containerID", "") for pod in ended.values())
    stand_ins = {
        "gpu": any(map(probes.is_fake, nodes.values())),
        "container-runtime": any(each.startswith("model://") for each in runtimes),
    }
    context.recorder.note("stand-ins", [k for k, v in stand_ins.items() if v])
    context.observe("compare the nodes with what the probes read")
    return Probed(list(nodes), list(ended))


def _choose(
    context: ScenarioContext, state: State, now: float
) -> tuple[dict[str, Obj], dict[str, str]]:
    backend, aside = context.backend, NodeExclusions.of(state, now).aside
    served = {name for w in state.wanted if w.component == DEVICE_PLUGIN for name in w.nodes}
    chosen, spared = {}, {}
    for name, node in sorted(state.world.nodes().items()):
        is_usable = backend.own_nodes is None or name in backend.own_nodes
        if is_usable and context.vendor.has_gpu(node):
            free, used = _free_and_used(context, name)
            reasons = (
                aside.get(name),
                is_cordoned(node) and "it is cordoned",
                name not in served and "the operator runs no device plugin there",
                used and not free and "it has no free GPU",
            )
            if why := next(filter(None, reasons), None):
                spared[name] = str(why)
            else:
                chosen[name] = node
    return chosen, spared


def _free_and_used(context: ScenarioContext, node: str) -> tuple[Counter[str], Counter[str]]:
    def gpus(amounts: Mapping[str, str]) -> Counter[str]:
        names = filter(context.vendor.labels.is_gpu_resource, sorted(amounts))
        return Counter({name: whole_quantity(amounts[name]) for name in names})

    used = Counter[str]()
    for pod in context.run(context.api.list(POD, fieldSelector=f"spec.nodeName={node}")):
        for each in () if is_finished(pod) else containers_of(pod):
            used += gpus(dig(each, "resources", "limits", default={}))
    present = context.world.nodes().get(node)
    return gpus(dig(present, "status", "allocatable", default={})) - used, used


def _run(context: ScenarioContext, pods: Mapping[str, Obj]) -> dict[str, Obj]:
    """Each node's pod as it was when all had ended, or when time ran out."""
    made = {node: context.run(context.api.create(POD, pod)) for node, pod in pods.items()}

    def seen(state: State) -> dict[str, Obj]:
        return {n: state.world.latest(pod) or pod for n, pod in made.items()}

    context.await_operator(
        lambda state: None if all(map(is_finished, seen(state).values())) else "a probe runs",
        "startup",
    )
    ended = seen(context.state())
    for pod in made.values():
        context.run(context.api.delete(POD, pod))
    return ended

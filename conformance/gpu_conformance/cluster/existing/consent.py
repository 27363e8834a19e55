"""The checks before a disruptive run, and the announcement of what it will change."""

import shlex
from collections.abc import Iterator, Sequence

from gpu_conformance.cluster.existing.eviction import workloads_on
from gpu_conformance.cluster.existing.survey import Survey
from gpu_conformance.cluster.existing.write_guards import nodes_reached
from gpu_conformance.errors import InputError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CRD, DAEMON_SET, DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, controller_of, name_of, namespace_of, node_of
from gpu_conformance.node.probe import RUN_NAMESPACE


async def check_installable(api: Api, survey: Survey, manifest: Sequence[Obj]) -> None:
    """The operator's own writes are not guarded, so each node that it reaches must be selected."""
    if survey.deployment:
        where = f"{name_of(survey.deployment)} in {namespace_of(survey.deployment)}"
        raise InputError(
            f"refusing to replace the operator {where}, which this run did not install"
        )
    for crd in (obj for obj in manifest if obj["kind"] == CRD.name):
        if await api.find(CRD, name_of(crd)):
            raise InputError(
                f"refusing to replace the CRD {name_of(crd)}, which this run did not install"
            )
    for kind in (POD, DAEMON_SET, DEPLOYMENT):
        if await api.list(kind, survey.namespace, limit="1"):
            raise InputError(
                f"refusing to install into {survey.namespace}, which has {kind.plural}"
            )
    reached = {name_of(node): "the operator" for node in survey.gpu_nodes()}
    for each in (obj for obj in manifest if obj["kind"] == DAEMON_SET.name):
        reached |= dict.fromkeys(nodes_reached(each, survey.nodes), f"DaemonSet {name_of(each)}")
    if outside := sorted(reached.keys() - survey.selected):
        raise InputError(
            f"refusing to install: {reached[outside[0]]} would reach {outside[0]}, which "
            f"--node-selector leaves out ({len(outside)} such nodes in all)"
        )


async def workloads_at_stake(
    api: Api, survey: Survey, nodes: list[str], reboots: bool
) -> list[Obj]:
    found = [await workloads_on(api, each, survey.vendor, not reboots) for each in nodes]
    return [pod for pods in found for pod in pods]


def announcement(
    survey: Survey, nodes: Sequence[str], server: str, reboot: Sequence[str], workloads: list[Obj]
) -> Iterator[str]:
    yield f"This run is disruptive. On {server} it will:"
    yield f"  - label, taint, cordon and repartition {', '.join(nodes)}"
    yield "  - stop and restart the operands on them, which can end their GPU workloads"
    if reboot:
        yield f"  - reboot them with: {shlex.join(reboot)}"
    if workloads:
        yield "  - before a repartition or a reboot, evict these pods within their budgets:"
    for pod in workloads:
        alone = "" if controller_of(pod) else ", which nothing will make again"
        yield f"      {namespace_of(pod)}/{name_of(pod)} on {node_of(pod)}{alone}"
    if survey.installs:
        yield f"  - install, reconfigure and remove the chart and its CRDs, in {survey.namespace}"
        reached = ", ".join(map(name_of, survey.gpu_nodes()))
        yield f"    and other namespaces; its operands will run on {reached}"
    else:
        yield f"  - leave the operator in {survey.namespace}, and its settings, as they are"
    yield f"  - keep its Lease, its journal and its probes in the namespace {RUN_NAMESPACE}"
    yield "It undoes each change but an eviction. If it is killed, `gpu-conformance clean` does."

"""A first look at the cluster, which only reads: its operator, and the nodes that may be used."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import DAEMON_SET, DEPLOYMENT, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, dig, has_container, labels_of, name_of, namespace_of
from gpu_conformance.node.probe import is_fake


@dataclass
class Survey:
    vendor: Vendor
    nodes: list[Obj]
    # Fixed now, so that no label that a scenario sets can widen it.
    selected: frozenset[str]
    # None where there is no operator yet.
    policy: Obj | None
    deployment: Obj | None
    serves_drivers: bool
    # The namespace in which the operands run.
    namespace: str

    @property
    def installs(self) -> bool:
        return self.policy is None

    @property
    def namespaces(self) -> list[str]:
        """That of the operands, and that of the operator's Deployment."""
        own = [namespace_of(self.deployment)] if self.deployment else []
        return list(dict.fromkeys([self.namespace, *own]))

    def node_at(self, hostname: str | None) -> str:
        """The one node with this hostname label; empty if there is none, or several."""
        found = [
            n for n in self.nodes if labels_of(n).get("kubernetes.io/hostname", "") == hostname
        ]
        return name_of(found[0]) if len(found) == 1 else ""

    def gpu_nodes(self) -> list[Obj]:
        return list(filter(self.vendor.has_gpu, self.nodes))

    def usable(self, gpus: str) -> list[str]:
        """The selected GPU nodes of the sort that `--gpus` asks for."""
        nodes = [node for node in self.gpu_nodes() if name_of(node) in self.selected]
        fake = [name_of(node) for node in nodes if is_fake(node)]
        real = [name_of(node) for node in nodes if not is_fake(node)]
        chosen = {"auto": real or fake, "real": real, "fake": fake}[gpus]
        if not chosen:
            raise InputError(
                f"--gpus {gpus}: none of the {len(self.selected)} selected nodes has such a GPU"
                if nodes
                else "no selected node has the PCI label by which Node Feature Discovery marks GPUs"
            )
        return chosen


async def take_survey(
    api: Api, vendor: Vendor, deployment_name: str, namespace: str, selector: str | None
) -> Survey:
    with _as_input_error():
        nodes = selected = await api.list(NODE)
        if selector:
            selected = await api.list(NODE, labelSelector=selector)
            if not selected:
                raise InputError(f"--node-selector {selector} matches no node")
        world = World.of(await list_if_served(api, vendor.kind()) or ())
        config = next(iter(Fleet(world, vendor).in_force()), None)
        if not config:
            await _refuse_other_modes(api, vendor)
        policy, reported = (config.obj, config.namespace) if config else (None, None)
        deployment = await _find_operator(api, deployment_name, reported)
        if reported and not deployment:
            deployment = await _find_operator_elsewhere(api, deployment_name)
        namespace = reported or (namespace_of(deployment) if deployment else namespace)
        for kind in (POD, DAEMON_SET):
            await api.list(kind, namespace, limit="1")
        drivers = vendor.kinds.get("driver")
        serves_drivers = bool(drivers and await list_if_served(api, drivers) is not None)
    names = frozenset(map(name_of, selected))
    return Survey(vendor, nodes, names, policy, deployment, serves_drivers, namespace)


async def has_configs(api: Api, vendor: Vendor) -> bool:
    with _as_input_error():
        if not (configs := await list_if_served(api, vendor.kind())):
            await _refuse_other_modes(api, vendor)
    return bool(configs)


async def _refuse_other_modes(api: Api, vendor: Vendor) -> None:
    for kind, mode in vendor.other_modes.items():
        with suppress(ApiError):
            if await api.list(kind, limit="1"):
                raise InputError(f"the operator runs in {mode} mode, which cannot be judged")


async def _find_operator(api: Api, name: str, namespace: str | None) -> Obj | None:
    """A release or an overlay may rename the Deployment, but leaves its container's name."""
    found = [
        each
        for each in await api.list(DEPLOYMENT, namespace)
        if name_of(each) == name or has_container(each["spec"]["template"]["spec"], name)
    ]
    return max(
        found, key=lambda each: dig(each, "status", "readyReplicas", default=0), default=None
    )


async def _find_operator_elsewhere(api: Api, name: str) -> Obj | None:
    """It may run apart from its operands, where a read-only account need not be let in."""
    try:
        return await _find_operator(api, name, None)
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def list_if_served(api: Api, kind: Kind) -> list[Obj] | None:
    try:
        return await api.list(kind)
    except ApiError as error:
        if error.status != 404:
            raise
        return None


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        advice = ". The rights that a run needs are in ci/in-cluster/rbac.yaml" * (
            error.status == 403
        )
        raise InputError(f"cannot read the cluster: {error}{advice}") from None

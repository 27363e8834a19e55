"""The chart's last hook: it takes our marks off the nodes, and the CRDs away if asked to."""

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import CRD, NODE
from gpu_conformance.kube.objects import Obj, labels_of
from reference_operator import names, node_labels, upgrade


async def run(with_crds: bool) -> None:
    api = Api(Connection.in_cluster())
    try:
        for node in await api.list(NODE):
            if names.PRESENT in labels_of(node):
                await api.patch(NODE, node, unmarked(node))
        for name in crds_to_remove(with_crds):
            await api.delete(CRD, {"metadata": {"name": name}})
    finally:
        await api.close()


def unmarked(node: Obj) -> Obj:
    """What a user chose stays: an opt-out, a MIG layout, a cordon."""
    labels = labels_of(node)
    gone = dict.fromkeys((names.PRESENT, names.UPGRADE_STATE, names.MIG_STATE))
    gone |= node_labels.withdrawn(labels) | node_labels.forgotten(labels)
    is_our_cordon = upgrade.is_busy(node) and not upgrade.stays_cordoned(node)
    return {
        "metadata": {"labels": gone, "annotations": {names.WAS_CORDONED: None}},
        "spec": {"unschedulable": None} if is_our_cordon else {},
    }


def crds_to_remove(with_crds: bool) -> list[str]:
    own = [f"{kind.plural}.{kind.group}" for kind in (names.POLICY, names.DRIVER)]
    return own if with_crds else []

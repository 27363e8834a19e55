"""What a run may write. The harness, helm and kubectl all ask here; all else is refused."""

import asyncio
import secrets
from collections.abc import Sequence
from urllib.parse import quote

from gpu_conformance.cluster.existing.authorship import MANAGER, is_marked, mark
from gpu_conformance.cluster.existing.fields import changes_by, fields_of
from gpu_conformance.cluster.existing.foreign_objects import GITOPS_KEYS
from gpu_conformance.cluster.existing.journal import Created, Edited, Journal
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.survey import Survey
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import MERGE, Api
from gpu_conformance.kube.guard import Address, Unavailable, Write
from gpu_conformance.kube.kinds import NAMESPACE, NODE
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from gpu_conformance.kube.placement import exclusion
from gpu_conformance.node.probe import RUN_NAMESPACE

_NODE_IS_DOWN = ("not-ready", "unreachable", "network-unavailable")
_APPLY = "application/apply-patch"


class ReadOnly:
    async def permit(self, write: Write) -> None:
        raise Unavailable(f"needs --allow-disruptive, to {_told(write)}")

    async def confirm(self, write: Write) -> None:
        pass


class ProbesOnly(ReadOnly):
    """Pods in the run's own namespace, on selected nodes."""

    def __init__(self, survey: Survey, lock: RunLock) -> None:
        self._survey = survey
        self._lock = lock

    async def permit(self, write: Write) -> None:
        address = Address.of(write.path)
        if not _is_own_pod(address) or write.method not in ("POST", "DELETE"):
            await super().permit(write)
        await self._lock.check_held()
        if write.method == "POST":
            self._check_pinned(write.body or {})
            mark(write.body or {}, self._lock.run)

    def _check_pinned(self, pod: Obj) -> None:
        hostname = dig(pod, "spec", "nodeSelector", "kubernetes.io/hostname")
        self._check_selected(dig(pod, "spec", "nodeName") or self._survey.node_at(hostname))

    def _check_selected(self, node: str) -> None:
        if node not in self._survey.selected:
            raise Unavailable(f"needs {node or 'any node'}, which --node-selector does not allow")


class Disruptive(ProbesOnly):
    """Also selected nodes, and an operator that the run installs. All goes in the journal first."""

    def __init__(self, survey: Survey, lock: RunLock, api: Api, journal: Journal) -> None:
        super().__init__(survey, lock)
        # Whether what is created now stays until the run ends.
        self.lasting = False
        self._api = api
        self._journal = journal
        self._changes = journal.changes
        self._one_at_a_time = asyncio.Lock()

    async def permit(self, write: Write) -> None:
        address = Address.of(write.path)
        if _is_own_pod(address):
            return await super().permit(write)
        await self._lock.check_held()
        if write.method != "DELETE":
            write.query["fieldManager"] = MANAGER
        async with self._one_at_a_time:
            if write.method == "POST" and not address.name:
                return await self._create(write, address)
            if not address.name:
                raise Unavailable(f"would {_told(write)}")
            present = await self._api.get(address.path)
            if present is None:
                if _states_it_whole(write):
                    await self._create(write, address)
            elif not self._is_ours(address, present):
                await self._edit(write, address, present)
            elif _states_it_whole(write) and is_marked(present, self._lock.run):
                mark(write.body or {}, self._lock.run)
        return None

    async def confirm(self, write: Write) -> None:
        async with self._one_at_a_time:
            path = _path_made(write)
            created = self._changes.created.get(path)
            made = await self._api.get(path) if created and not created.uid else None
            if created and made and is_marked(made, self._lock.run):
                created.uid = uid_of(made)
                await self._journal.save()

    def _is_ours(self, address: Address, obj: Obj) -> bool:
        created = self._changes.created
        if address.path in created:
            is_it = created[address.path].uid in (None, uid_of(obj))
            return is_it and is_marked(obj, self._lock.run)
        # The rest is ours only if a controller made it: anyone may put objects in our namespaces.
        if not controller_of(obj):
            return False
        if address.namespace and NAMESPACE.path(name=address.namespace) in created:
            return True
        # The survey found no workload there before we installed.
        is_workload = address.plural in ("pods", "daemonsets", "replicasets")
        return self._survey.installs and is_workload and address.namespace == self._survey.namespace

    async def _create(self, write: Write, address: Address) -> None:
        if address.plural == "nodes":
            raise Unavailable("needs node-lifecycle: it would add a node")
        if not self._survey.installs:
            raise Unavailable(f"would {_told(write)}, beside an operator that is not this run's")
        if write.body is None:
            raise Unavailable(f"would {_told(write)} in a form that cannot be marked as the run's")
        mark(write.body, self._lock.run)
        metadata = write.body["metadata"]
        if not (address.name or metadata.get("name")):
            if not metadata.get("generateName"):
                raise Unavailable(f"would {_told(write)} without a name")
            metadata["name"] = metadata["generateName"][:55] + secrets.token_hex(3)
        if address.plural == "pods":
            self._check_pinned(write.body)
        elif address.plural == "daemonsets":
            others = [
                n for n in await self._api.list(NODE) if name_of(n) not in self._survey.selected
            ]
            if reached := nodes_reached(write.body, others):
                self._check_selected(reached[0])
        path = _path_made(write)
        if present := await self._api.get(path):
            if not self._is_ours(Address.of(path), present):
                raise Unavailable(f"would replace {Address.of(path)}, which this run did not make")
            return
        self._changes.created.pop(path, None)
        self._changes.created[path] = Created(lasting=self.lasting)
        if address.plural == "deployments":
            self._changes.deployments.add(Address.of(path).name)
        await self._journal.save()

    async def _edit(self, write: Write, address: Address, obj: Obj) -> None:
        is_node = address.collection == NODE.path()
        is_operand = (
            address.plural == "pods"
            and address.namespace == self._survey.namespace
            and controller_of(obj).get("kind") == "DaemonSet"
        )
        if not (is_node or is_operand):
            nature = (
                "GitOps-managed" if _is_gitops(obj) else "" if address.namespace else "cluster-wide"
            )
            raise Unavailable(
                f"would {_told(write)}, which this run did not install"
                + f" ({nature})" * bool(nature)
            )
        self._check_selected(address.name if is_node else node_of(obj))
        if is_node and _is_gitops(obj):
            raise Unavailable(f"would {_told(write)} (GitOps-managed)")
        if is_operand and write.method == "DELETE":
            # Its DaemonSet makes another.
            return
        is_merge = write.method == "PATCH" and write.content_type == MERGE and not address.part
        changes = changes_by(write.body, obj) if is_merge and write.body else None
        if changes is None:
            raise Unavailable(f"would {_told(write)} in a way that cannot be undone")
        edited = self._changes.edited.setdefault(address.path, Edited(uid=uid_of(obj)))
        caused = {key: [value] for key, value in changes.items()}
        vendor, labels = self._survey.vendor, self._survey.vendor.labels
        if is_node and any(
            key.removeprefix("labels ").startswith(labels.prefixes) for key in changes
        ):
            caused = {f"labels {key}": [None, "true"] for key in labels.opt_outs(obj)} | caused
            # An operator that we installed is removed anyway, so only a repartition is awaited.
            matters = not self._survey.installs or f"labels {labels.partitioning_key}" in changes
            is_pending = vendor.node(World(), obj).partitioning == "pending"
            if matters and edited.gpu_facts is None and not is_pending:
                edited.gpu_facts = labels.gpu_facts(obj)
        for key, values in caused.items():
            edited.before.setdefault(key, fields_of(obj).get(key))
            edited.written.setdefault(key, []).extend(values)
        await self._journal.save()


def nodes_reached(daemon_set: Obj, nodes: Sequence[Obj]) -> list[str]:
    """The nodes that would get its pods. Those that are down count, as they may come back."""
    pod = dig(daemon_set, "spec", "template", "spec", default={})
    passing = [{"key": f"node.kubernetes.io/{key}", "operator": "Exists"} for key in _NODE_IS_DOWN]
    pod = pod | {"tolerations": [*(pod.get("tolerations") or ()), *passing]}
    return [name_of(node) for node in nodes if not exclusion(pod, node)]


def _path_made(write: Write) -> str:
    address = Address.of(write.path)
    name = dig(write.body, "metadata", "name", default="")
    return address.path if address.name else f"{address.collection}/{quote(name, safe=':')}"


def _states_it_whole(write: Write) -> bool:
    """Such a write makes the object if it is absent, and drops a mark that it does not repeat."""
    is_whole = write.content_type.startswith(_APPLY) or write.method == "PUT"
    return is_whole and not Address.of(write.path).part


def _is_own_pod(address: Address) -> bool:
    return (address.namespace, address.plural, address.part) == (RUN_NAMESPACE, "pods", "")


def _is_gitops(obj: Obj) -> bool:
    return any(key.startswith(GITOPS_KEYS) for key in (*labels_of(obj), *annotations_of(obj)))


def _told(write: Write) -> str:
    verb = {"POST": "create", "DELETE": "delete"}.get(write.method, "edit")
    return f"{verb} {Address.of(write.path)}"

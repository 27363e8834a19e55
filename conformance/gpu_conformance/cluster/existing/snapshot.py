"""Reading a cluster into a snapshot. Nothing is written to the cluster."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Iterator

from gpu_conformance.cluster.existing.survey import Survey, list_if_served
from gpu_conformance.history.dumps.snapshots import (
    Budget,
    Contents,
    Named,
    Release,
    Snapshot,
    Workload,
)
from gpu_conformance.kube import objects
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import (
    BUDGET,
    CONFIG_MAP,
    CRD,
    DAEMON_SET,
    DEPLOYMENT,
    POD,
    SECRET,
    Kind,
)
from gpu_conformance.kube.objects import Obj, dig, labels_of, name_of, namespace_of
from gpu_conformance.kube.placement import selects
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.kube.schemas import texts_in

_RUNNING = "status.phase=Running"
_FORBIDDEN = 403


class SnapshotReader:
    def __init__(self, api: Api, survey: Survey) -> None:
        # The chart's own defaults and templates, which tell nothing of the user.
        self.chart: Obj = {}
        self._api, self._survey, self._vendor = api, survey, survey.vendor
        self._unread: list[str] = []

    async def read(self, target: str) -> Snapshot:
        """With all its free text."""
        api, survey, vendor = self._api, self._survey, self._vendor
        found = list(survey.nodes)
        for kind in dict.fromkeys([*vendor.kinds.values(), *vendor.record_kinds]):
            found += await list_if_served(api, kind) or ()
        for namespace in survey.namespaces:
            for kind in (DAEMON_SET, DEPLOYMENT, POD):
                found += await api.list(kind, namespace)
        for name in dict.fromkeys(kind.crd_name for kind in vendor.kinds.values()):
            found += await self._if_allowed(CRD, None, fieldSelector=f"metadata.name={name}")
        release, kept = await self._release(), list(self._operators(found))
        given = [release and release.values, *(o.get("spec") for o in kept if vendor.is_config(o))]
        pods = await self._gpu_pods()
        budgets = await self._if_allowed(BUDGET, None) if pods else []
        workloads = [self._workload(pod, budgets) for pod in pods]
        covering = {(each.namespace, name) for each in workloads for name in each.budgets}
        contents = Contents(
            taken=await api.server_time(),
            target=target,
            namespace=survey.namespace,
            release=release,
            workloads=workloads,
            budgets=[_budget(each) for each in budgets if objects.key_of(each) in covering],
            named=await self._named({text for _, text in texts_in(given)}),
            unread=list(dict.fromkeys(self._unread)),
        )
        return Snapshot(contents, kept)

    def _operators(self, found: list[Obj]) -> Iterator[Obj]:
        """Others may run things in the operator's namespace."""
        vendor, own = self._vendor, name_of(self._survey.deployment or {"metadata": {"name": ""}})

        def is_operand(obj: Obj) -> bool:
            return bool(vendor.is_config(objects.controller_of(obj)) or vendor.operand(obj))

        owners = {
            objects.uid_of(o) for o in found if o["kind"] == DAEMON_SET.name and is_operand(o)
        }
        for obj in found:
            if obj["kind"] == DEPLOYMENT.name:
                yield from [obj] * (name_of(obj) == own)
            elif obj["kind"] in (POD.name, DAEMON_SET.name):
                is_owned = objects.controller_of(obj).get("uid") in owners
                yield from [obj] * (is_owned or is_operand(obj) or objects.is_pod_of(obj, own))
            else:
                yield obj

    async def _release(self) -> Release | None:
        if not (deployment := self._survey.deployment):
            return None
        name = objects.annotations_of(deployment).get("meta.helm.sh/release-name")
        selector, namespace = f"owner=helm,status=deployed,name={name}", namespace_of(deployment)
        stored = await self._if_allowed(SECRET, namespace, labelSelector=selector) if name else []
        for secret in sorted(stored, key=lambda each: -int(labels_of(each)["version"]))[:1]:
            packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
            record = json.loads(gzip.decompress(packed))
            self.chart = record["chart"]
            chart, version = (self.chart["metadata"][key] for key in ("name", "version"))
            values = record.get("config") or {}
            return Release(name=record["name"], chart=chart, version=version, values=values)
        # A chart that was only rendered still labels what it makes.
        labels = labels_of(deployment)
        chart, _, version = labels.get("helm.sh/chart", "").rpartition("-")
        name = name or labels.get("app.kubernetes.io/instance")
        return Release(name=name, chart=chart, version=version) if name else None

    async def _gpu_pods(self) -> list[Obj]:
        found: list[Obj] = []
        try:
            async for page, _ in self._api.pages(POD, fieldSelector=_RUNNING):
                found += (p for p in page if self._gpus(p) and not self._vendor.operand(p))
        except ApiError as error:
            self._note_refusal(error, "the pods of all namespaces")
        return [pod for pod in found if not objects.is_deleting(pod)]

    def _gpus(self, pod: Obj) -> Counter[str]:
        asked = Counter[str]()
        for container in pod["spec"]["containers"]:
            for name, amount in dig(container, "resources", "limits", default={}).items():
                if self._vendor.labels.is_gpu_resource(name):
                    asked[name] += whole_quantity(amount)
        return +asked

    def _workload(self, pod: Obj, budgets: list[Obj]) -> Workload:
        owner, near = objects.controller_of(pod), namespace_of(pod)
        covering = (b for b in budgets if namespace_of(b) == near)
        return Workload(
            name=name_of(pod),
            namespace=near,
            node=objects.node_of(pod),
            labels=labels_of(pod),
            resources=self._gpus(pod),
            owner=(owner["kind"], owner["name"]) if owner else None,
            has_local_storage=any("emptyDir" in v for v in pod["spec"].get("volumes") or ()),
            budgets=[name_of(b) for b in covering if selects(dig(b, "spec", "selector"), pod)],
        )

    async def _named(self, names: set[str]) -> list[Named]:
        """Without those that the chart or the operator makes."""
        return [
            Named(sort=obj["kind"], name=name_of(obj), keys=sorted(obj.get("data") or ()))
            for kind in (CONFIG_MAP, SECRET)
            for obj in await self._if_allowed(kind, self._survey.namespace)
            if name_of(obj) in names and not obj["metadata"].get("ownerReferences")
            if "meta.helm.sh/release-name" not in objects.annotations_of(obj)
        ]

    async def _if_allowed(self, kind: Kind, namespace: str | None, **query: str) -> list[Obj]:
        try:
            return await self._api.list(kind, namespace, **query)
        except ApiError as error:
            self._note_refusal(error, kind.plural)
            return []

    def _note_refusal(self, error: ApiError, what: str) -> None:
        if error.status != _FORBIDDEN:
            raise error
        self._unread.append(what)


def _budget(obj: Obj) -> Budget:
    allowed = dig(obj, "status", "disruptionsAllowed", default=0)
    return Budget(name=name_of(obj), namespace=namespace_of(obj), disruptions_allowed=allowed)

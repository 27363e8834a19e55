"""One simulated machine: its files, its GPUs and its Node object. Its pods are the kubelet's."""

import asyncio
from collections import UserDict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from gpu_conformance.kube.api import STRATEGIC, Api, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, LEASE, NODE
from gpu_conformance.kube.objects import Obj, dig, timestamp, uid_of, version_of
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.fake_gpus import FakeGpus
from gpu_conformance.node.gpus import Gpus
from gpu_conformance.node.holds import HoldPoints
from gpu_conformance.node.machine import MachineState, machine_patch, machine_reference
from gpu_conformance.node.nvml import ReadOnlyGpus

_CAPACITY = {"cpu": "64", "memory": "512Gi", "pods": "110", "ephemeral-storage": "1Ti"}
# Every kubelet sets it, so operators take for granted that a node has annotations.
_ANNOTATIONS = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}


class HostFiles(UserDict[str, str]):
    def __init__(self, changes: Changes) -> None:
        super().__init__()
        self._changes = changes

    def __setitem__(self, name: str, text: str) -> None:
        super().__setitem__(name, text)
        self._changes.announce()

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self._changes.announce()


class Machine:
    def __init__(
        self, api: Api, state: MachineState, holds: Callable[[], Iterable[Obj]], version: str
    ) -> None:
        self.api = api
        self.state = state
        self.name = state.name
        self.node: Obj = {}
        self.pods: dict[str, Obj] = {}
        # False from the moment that it loses power or leaves: nothing on it may act any more.
        self.up = False
        self.changes = Changes()
        self.files = HostFiles(self.changes)
        self.holds = HoldPoints(api, self.name, holds, self.changes)
        self.gpus: Gpus = (
            ReadOnlyGpus()
            if state.real
            else FakeGpus(api, lambda: self.state, self.holds, self.changes)
        )
        self._version = version
        self._features: Mapping[str, str] = {}
        self._published = state.feature_labels()

    def update(self, state: MachineState) -> None:
        self.state = state
        self.changes.announce()

    def see_node(self, node: Obj) -> None:
        if not self.node or version_of(node) > version_of(self.node):
            self.node = node
            self.changes.announce()

    def see_pod(self, pod: Obj, gone: bool) -> None:
        if gone:
            self.pods.pop(uid_of(pod), None)
        else:
            self.pods[uid_of(pod)] = pod
        self.changes.announce()

    def publish_features(self, labels: Mapping[str, str]) -> None:
        """Hands labels to the model of Node Feature Discovery, in place of the last ones."""
        if labels != self._features:
            self._features = labels
            self.changes.announce()

    async def advertise(self, resources: Mapping[str, int]) -> None:
        """Sets the devices of the node. As on a kubelet, one that has gone stays on at zero."""
        present = dig(self.node, "status", "capacity", default={})
        amounts = {name: "0" for name in present if "/" in name}
        amounts |= {name: str(amount) for name, amount in resources.items()}
        if not amounts.items() <= present.items():
            await self._patch_status({"capacity": amounts, "allocatable": amounts})

    async def patch_node(self, patch: Obj, part: str = "") -> None:
        try:
            self.see_node(await self.api.patch(NODE, self.node, patch, part, STRATEGIC))
        except ApiError as error:
            if error.status != 404:
                raise

    async def register(self) -> None:
        labels = {
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": self.state.arch,
            **self.state.joining_labels(),
        }
        node = {
            "metadata": {"name": self.name, "labels": labels, "annotations": _ANNOTATIONS},
            "spec": {"taints": self.state.taints},
            "status": {"capacity": _CAPACITY, "allocatable": _CAPACITY, **self._health(True)},
        }
        self.see_node(await self.api.create(NODE, node))

    async def report_up(self) -> None:
        await self._patch_status(self._health(True))

    async def lose_state(self) -> None:
        """What a loss of power does, once the containers are dead."""
        self.files.clear()
        await self._patch_status({"conditions": self._health(False)["conditions"]})
        await self.advertise({})
        if self.state.layouts:
            with suppress(ApiError):
                await self.api.patch(
                    CONFIG_MAP, machine_reference(self.name), machine_patch(layouts=[])
                )

    async def discover_features(self, first: Callable[[], Awaitable[None]] | None = None) -> None:
        """The model of Node Feature Discovery: it removes what is no longer published.

        `first` is awaited before each change to the node.
        """
        while True:
            state, features = self.state, self._features
            wanted = state.feature_labels() | dict(features)
            if wanted != self._published:
                if first:
                    await first()
                labels = dict.fromkeys(self._published) | wanted
                await self.patch_node({"metadata": {"labels": labels}})
                self._published = wanted
            await self.changes.until(partial(self._differs_from, state, features))

    def _differs_from(self, state: MachineState, features: Mapping[str, str]) -> bool:
        return self.state is not state or self._features is not features

    async def renew_lease(self, seconds: int) -> None:
        owner = {"apiVersion": "v1", "kind": "Node", "name": self.name, "uid": uid_of(self.node)}
        metadata = {"name": self.name, "namespace": "kube-node-lease", "ownerReferences": [owner]}
        while True:
            await asyncio.sleep(seconds / 4)
            spec = {
                "holderIdentity": self.name,
                "leaseDurationSeconds": seconds,
                "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            }
            lease = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": metadata}
            await self.api.request(
                "PATCH",
                LEASE.path("kube-node-lease", self.name),
                lease | {"spec": spec},
                query={"fieldManager": "kubelet", "force": "true"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )

    async def _patch_status(self, status: Obj) -> None:
        await self.patch_node({"status": status}, "status")

    def _health(self, ready: bool) -> Obj:
        condition = {
            "type": "Ready",
            "status": str(ready),
            "reason": "KubeletReady" if ready else "KubeletNotReady",
            "lastHeartbeatTime": timestamp(),
            "lastTransitionTime": timestamp(),
        }
        info = {
            "architecture": self.state.arch,
            "bootID": f"{self.name}-{self.state.boot}",
            "containerRuntimeVersion": "containerd://2.1.0",
            "kernelVersion": self.state.kernel,
            "kubeletVersion": self._version,
            "operatingSystem": "linux",
            "osImage": f"{self.state.os_id} {self.state.os_version}",
        }
        return {"conditions": [condition], "nodeInfo": info}

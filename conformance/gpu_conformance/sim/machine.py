"""One simulated machine: its files, its GPUs and its Node object. Its pods are the kubelet's."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from gpu_conformance.kube.api import STRATEGIC, Api, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, LEASE, NODE
from gpu_conformance.kube.objects import Obj, uid_of, version_of
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.fake_gpus import FakeGpus
from gpu_conformance.node.gpus import Gpus
from gpu_conformance.node.holds import HoldPoints
from gpu_conformance.node.machine import MachineState, machine_patch, machine_reference
from gpu_conformance.node.nvml import ReadOnlyGpus
from gpu_conformance.sim.driver import DriverStandIn
from gpu_conformance.sim.events import EventRecorder, EventWriter
from gpu_conformance.sim.host import HostFiles, HostTree
from gpu_conformance.sim.network import Network
from gpu_conformance.sim.node_status import DeviceResources, NodeStatus, conditions

# A real node is NotReady for seconds after it joins. Each scenario would wait for that.
_JOINING_SECONDS = 0.1
_STATUS_CHECK_SECONDS = 10
# As often as a kubelet reports a status that has not changed.
_STATUS_REPORT_SECONDS = 300


class Machine:
    def __init__(
        self,
        api: Api,
        state: MachineState,
        holds: Callable[[], Iterable[Obj]],
        version: str,
        network: Network,
        events: EventWriter,
        peer: Callable[[str], "Machine | None"],
        folder: Path,
    ) -> None:
        # Finds another machine by name, for the model of a controller that acts on all.
        self.peer = peer
        self.api = api
        self.state = state
        self.name = state.name
        self.node: Obj = {}
        self.pods: dict[str, Obj] = {}
        # False from the moment that it loses power or leaves: nothing on it may act any more.
        self.up = False
        # How long it stays down in a reboot.
        self.boot_seconds = 0.0
        self.changes = Changes()
        self.host = HostTree(folder)
        self.files = HostFiles(self.host, self.changes)
        # The rest of this block is for a node on which agents run from their images.
        self.runs_images = False
        self.driver: DriverStandIn | None = None
        # Gives a pod its devices. Returns why a device plugin refuses, if one does.
        self.allocate: Callable[[Obj, Mapping[str, int]], Awaitable[str | None]] | None = None
        self.node_features: dict[str, Obj] = {}
        self.holds = HoldPoints(api, self.name, holds, self.changes)
        self.gpus: Gpus = (
            ReadOnlyGpus()
            if state.real
            else FakeGpus(api, lambda: self.state, self.holds, self.changes)
        )
        self.network = network
        self.events = events
        self.status = NodeStatus(network.nodes.address_of(self.name), version)
        self._devices = DeviceResources()
        self._features: Mapping[str, Mapping[str, str]] = {}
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

    def publish_features(self, labels: Mapping[str, str], source: str = "model") -> None:
        """Hands labels to the model of Node Feature Discovery, in place of that source's last."""
        if labels != self._features.get(source, {}):
            self._features = {**self._features, source: labels}
            self.changes.announce()

    async def advertise(
        self, resources: Mapping[str, int], unhealthy: Mapping[str, int] | None = None
    ) -> None:
        """Sets the devices that the node's plugin offers, and how many of them are unhealthy."""
        await self._set_resources(self._devices.offer(resources, time.monotonic(), unhealthy))

    async def patch_node(self, patch: Obj, part: str = "") -> None:
        try:
            self.see_node(await self.api.patch(NODE, self.node, patch, part, STRATEGIC))
        except ApiError as error:
            if error.status != 404:
                raise

    async def register(self) -> None:
        self.see_node(await self.api.create(NODE, self.status.registration(self.state)))
        await asyncio.sleep(_JOINING_SECONDS)
        await self._patch_status({"conditions": conditions(self.node, ready=True)})
        self._recorder().note("NodeReady", f"Node {self.name} status is now: NodeReady")

    async def report_reboot(self) -> None:
        self.status.reboot()
        info = self.status.info(self.state)
        await self._patch_status({"conditions": conditions(self.node, True), "nodeInfo": info})
        message = f"Node {self.name} has been rebooted, boot id: {self.status.boot_id}"
        self._recorder().warn("Rebooted", message)

    async def report_slow_changes(self) -> None:
        """Capacity that has expired, and images that no other write of the status has carried.

        A write for each new image would wake the operator, and could hide a missed watch.
        """
        while True:
            for _ in range(_STATUS_REPORT_SECONDS // _STATUS_CHECK_SECONDS):
                await asyncio.sleep(_STATUS_CHECK_SECONDS)
                await self._set_resources(self._devices.expire(time.monotonic()))
            if images := self.status.new_images():
                await self._patch_status(images)

    async def report_os_changes(self) -> None:
        reported = self.state.os
        while True:
            await self.changes.until(partial(self._runs_other_than, reported))
            reported = self.state.os
            await self._patch_status({"nodeInfo": self.status.info(self.state)})

    async def lose_state(self) -> None:
        """What a loss of power does, once the containers are dead."""
        self.host.reboot()
        down = {"conditions": conditions(self.node, ready=False)} | self._devices.reset(self.node)
        await self.patch_node({"status": down}, "status")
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
            given = {key: value for each in features.values() for key, value in each.items()}
            wanted = state.feature_labels() | given
            if wanted != self._published:
                if first:
                    await first()
                labels = dict.fromkeys(self._published) | wanted
                await self.patch_node({"metadata": {"labels": labels}})
                self._published = wanted
            await self.changes.until(partial(self._differs_from, state, features))

    def _differs_from(self, state: MachineState, features: object) -> bool:
        return self.state is not state or self._features is not features

    def _runs_other_than(self, os: str) -> bool:
        return self.state.os != os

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

    def _recorder(self) -> EventRecorder:
        return EventRecorder(self.events, self.name, self.node)

    async def _set_resources(self, status: Obj) -> None:
        present = self.node["status"]
        if any(not new.items() <= present.get(key, {}).items() for key, new in status.items()):
            await self._patch_status(status)

    async def _patch_status(self, status: Obj) -> None:
        await self.patch_node({"status": status | self.status.new_images()}, "status")

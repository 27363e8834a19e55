"""Watches the cluster once for all simulated nodes, and hands each change to its machine."""

import asyncio
from collections.abc import Coroutine
from itertools import count
from typing import Any

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD
from gpu_conformance.kube.objects import Obj, name_of, uid_of
from gpu_conformance.kube.watch import Mirror
from gpu_conformance.node import api_faults
from gpu_conformance.node.holds import is_armed
from gpu_conformance.node.machine import MachineState, role_of
from gpu_conformance.sim.config import MOST_NODES_WITH_IMAGES, SimulatorConfig
from gpu_conformance.sim.events import EventWriter
from gpu_conformance.sim.features import NODE_FEATURE, node_of_feature
from gpu_conformance.sim.kubelet import Kubelet
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.network import Network
from gpu_conformance.sim.real_node import RealNode, check_image_is_there
from gpu_conformance.sim.runtime import Runtime


class Simulator:
    """Any error that is not foreseen ends the process: a half-working kubelet would mislead."""

    def __init__(self, config: SimulatorConfig) -> None:
        self._config = config
        self._api = Api(Connection(config.server, config.ca_file, lambda: config.token))
        self._runtime = Runtime(self._api, config)
        self._kubelets: dict[str, Kubelet | RealNode] = {}
        self._named_images: set[tuple[str, str]] = set()
        self._network = Network()
        self._numbers = count()
        self._events = EventWriter(self._api)
        self._holds: dict[str, Obj] = {}
        self._tasks = asyncio.TaskGroup()
        self._pods = Mirror(self._api, POD, self._on_pod, fieldSelector="spec.nodeName!=")

    async def run(self) -> None:
        nodes = Mirror(self._api, NODE, self._on_node)
        records = Mirror(self._api, CONFIG_MAP, self._on_record)
        has_agents = self._config.programs.has_agent_images
        is_served = has_agents and NODE_FEATURE in await discover(self._api)
        features = [Mirror(self._api, NODE_FEATURE, self._on_node_feature)] * is_served
        try:
            async with self._tasks:
                self._spawn(self._events.run())
                if not self._config.real:
                    self._spawn(self._runtime.processes.egress.run())
                for mirror in (nodes, self._pods, *features, records):
                    self._spawn(mirror.run())
                    await mirror.listed.wait()
        finally:
            await self._api.close()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.create_task(work)

    def _on_record(self, record: Obj, gone: bool) -> None:
        if role_of(record) == "hold":
            self._on_hold(record, gone)
        elif role_of(record) == api_faults.ROLE:
            self._spawn(self._runtime.processes.faults.see(record, gone))
        elif role_of(record) == "machine":
            self._on_machine(MachineState.from_config_map(record), gone)
        else:
            self._runtime.config_maps.see(record)

    def _on_node_feature(self, node_feature: Obj, gone: bool) -> None:
        if machine := self._peer(node_of_feature(node_feature)):
            machine.node_features.pop(uid_of(node_feature), None)
            machine.node_features |= {} if gone else {uid_of(node_feature): node_feature}

    def _on_hold(self, hold: Obj, gone: bool) -> None:
        is_news = gone or uid_of(hold) not in self._holds
        if gone:
            self._holds.pop(uid_of(hold), None)
        else:
            self._holds[uid_of(hold)] = hold
            if not is_armed(hold):
                self._spawn(self._arm(hold))
        # Otherwise a node has only marked its arrival, which must not wake all the others.
        for name, kubelet in self._kubelets.items() if is_news else ():
            if hold["data"]["node"] in ("", name):
                kubelet.machine.changes.announce()

    async def _arm(self, hold: Obj) -> None:
        try:
            await self._api.patch(CONFIG_MAP, hold, {"data": {"armed": "true"}})
        except ApiError as error:
            if error.status != 404:
                raise

    def _on_machine(self, state: MachineState, gone: bool) -> None:
        kubelet = self._kubelets.get(state.name)
        if gone:
            if kubelet:
                self._kubelets.pop(state.name).leave()
        elif kubelet:
            kubelet.machine.update(state)
        else:
            version = self._config.kubelet_version
            machine = Machine(
                self._api,
                state,
                self._holds.values,
                version,
                self._network,
                self._events,
                self._peer,
                self._config.folder / "hosts" / str(next(self._numbers)),
            )
            machine.runs_images = self._has_room_for_images(state)
            if (real := self._config.real) and state.name in real.workers:
                self._kubelets[state.name] = RealNode(machine, real, self._named_images)
            else:
                self._kubelets[state.name] = Kubelet(
                    machine, self._runtime, self._config.lease_seconds
                )
            self._spawn(self._kubelets[state.name].run())

    def _has_room_for_images(self, state: MachineState) -> bool:
        """Agents treat a driver that the system brings otherwise, which is not simulated."""
        suits = state.gpu is not None and not (state.has_own("driver") or state.real)
        if not (suits and self._config.programs.has_agent_images):
            return False
        taken = sum(each.machine.runs_images for each in self._kubelets.values())
        return taken < MOST_NODES_WITH_IMAGES

    def _peer(self, name: str) -> Machine | None:
        return self._kubelets[name].machine if name in self._kubelets else None

    def _on_node(self, node: Obj, gone: bool) -> None:
        if not gone and (kubelet := self._kubelets.get(name_of(node))):
            kubelet.machine.see_node(node)

    def _on_pod(self, pod: Obj, gone: bool) -> None:
        if gone:
            self._network.pods.release(uid_of(pod))
        if self._config.real:
            check_image_is_there(pod, self._config.real)
        if kubelet := self._kubelets.get(pod["spec"]["nodeName"]):
            kubelet.machine.see_pod(pod, gone)

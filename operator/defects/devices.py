"""Defects in how agents share GPUs, withdraw them, and end their work on a node."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, GpuError
from reference_operator import names, operands
from reference_operator.agents import capacity, discovery, mig_manager, node, sharing, stand_in


def rename_ignored() -> None:
    @around(capacity, "shared")
    def _(original: Any, amounts: dict[str, int], how: sharing.Sharing) -> Any:
        return original(amounts, replace(how, is_renamed=False))


def one_configuration_for_all() -> None:
    around(sharing, "entry_name")(lambda original, container: "default")


def configuration_read_once() -> None:
    kept: dict[tuple[str, str], sharing.Sharing] = {}

    @around(sharing, "in_force")
    def _(original: Any, container: Container) -> Any:
        key = container.node()["metadata"]["uid"], sharing.entry_name(container)
        return kept.setdefault(key, original(container))


def mps_called_time_slicing() -> None:
    @around(discovery, "shared")
    def _(original: Any, product: str, how: sharing.Sharing) -> Any:
        return original(product, replace(how, way="time-slicing"))


def errors_ignored() -> None:
    always(capacity, "is_healthy", True)


def one_replica_withdrawn() -> None:
    @around(capacity, "offer")
    async def _(original: Any, container: Container) -> dict[str, int]:
        gpus = await node.visible_gpus(container)
        every = capacity.resources(gpus, container.env["MIG_STRATEGY"])
        every, broken = capacity.shared(every, sharing.in_force(container)), _broken(gpus)
        return {name: max(0, amount - len(broken)) for name, amount in every.items()}


def error_remembered() -> None:
    @cache
    def ever_broken(uid: str) -> set[int]:
        return set()

    @around(node, "visible_gpus")
    async def _(original: Any, container: Container) -> list[Gpu]:
        gpus, broken = await original(container), ever_broken(container.node()["metadata"]["uid"])
        broken |= _broken(gpus)
        return [replace(gpu, errors=(48,) * (n in broken)) for n, gpu in enumerate(gpus)]


def any_error_withdraws() -> None:
    around(capacity, "is_healthy")(lambda original, gpu: not gpu.errors)


def lost_gpu_still_offered() -> None:
    @around(capacity, "_refresh")
    async def _(original: Any, container: Container) -> None:
        try:
            await container.gpus.read()
        except GpuError:
            return
        await original(container)


def paused_after_a_failure() -> None:
    @around(node, "set_labels")
    def _(original: Any, container: Container, wanted: dict[str, str | None]) -> Any:
        has_failed = wanted.get(names.MIG_STATE) == "failed"
        return original(container, {names.MIG_STATE: "failed"} if has_failed else wanted)


def gives_up_on_slow_pods() -> None:
    @around(mig_manager, "_await_clients")
    async def _(original: Any, container: Container) -> None:
        try:
            await asyncio.wait_for(original(container), 0.8)
        except TimeoutError:
            await asyncio.Future()


def failed_resume_is_final() -> None:
    @around(node, "set_labels")
    async def _(original: Any, container: Container, wanted: dict[str, str | None]) -> None:
        try:
            await original(container, wanted)
        except ApiError:
            await asyncio.Future()


def driver_forgets_to_resume() -> None:
    @around(stand_in, "run")
    async def _(original: Any, container: Container) -> None:
        if labels_of(container.node()).get(names.UPGRADE_STATE, "upgrade-done") != "upgrade-done":
            switch = operands.EXPORTER.deploy_label
            await node.set_labels(container, {switch: "paused-for-a-new-driver"})
            with suppress(ApiError):
                await node.set_labels(container, {switch: "true"})
        await original(container)


def _broken(gpus: list[Gpu]) -> set[int]:
    return {number for number, gpu in enumerate(gpus) if not capacity.is_healthy(gpu)}

"""The MIG manager. It acts at its start and when the node's label changes, and never retries."""

from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import GpuError, Layout
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys, mig
from gpu_conformance.vendors.nvidia.models.devices import layout_of
from gpu_conformance.vendors.nvidia.models.pausing import deploy_labels, placed_by, set_labels

_PAUSE = "paused-for-mig-change"
_CLIENTS = ("device-plugin", "gpu-feature-discovery", "dcgm-exporter", "dcgm", "nvsm")


async def run(container: Container, machine: Machine) -> None:
    await container.ready()
    handled, has_repartitioned = None, False
    async for _ in container.changes:
        config = labels_of(container.node()).get(keys.MIG_CONFIG)
        if config and config != handled:
            handled = config
            state = await _apply(container, machine, config)
            paused = [k for k, v in deploy_labels(container, _CLIENTS).items() if v == _PAUSE]
            # Upstream resumes them after a failure only until its process's first repartition.
            is_resumed = state == "repartitioned" or not has_repartitioned
            has_repartitioned |= state == "repartitioned"
            outcome = {keys.MIG_STATE: "failed" if state == "failed" else "success"}
            await set_labels(machine, dict.fromkeys(paused * is_resumed, "true") | outcome)


async def _apply(container: Container, machine: Machine, config: str) -> str:
    try:
        gpus = await container.gpus.read()
        layouts: list[Layout] = [mig.layout(config, gpu.profiles) for gpu in gpus]
    except (KeyError, GpuError):
        return "failed"
    if layouts == [layout_of(gpu) for gpu in gpus]:
        return "as asked"
    running = [key for key, value in deploy_labels(container, _CLIENTS).items() if value != "false"]
    await set_labels(machine, {keys.MIG_STATE: "pending", **dict.fromkeys(running, _PAUSE)})
    await container.changes.until(lambda: not placed_by(container, running))
    try:
        await container.gpus.partition(layouts)
    except GpuError:
        return "failed"
    for pod in container.pods():
        if labels_of(pod).get("app") == keys.OPERANDS["validator"].app:
            await container.api.delete(POD, pod)
    return "repartitioned"

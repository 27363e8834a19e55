"""A user's node agent. It becomes ready only if all that its container hands out works."""

import asyncio

from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.node.container import Container


async def run(container: Container):
    node = container.node()["metadata"]["name"]
    assert node in [each["metadata"]["name"] for each in await container.api.list(NODE)]
    assert {pod["spec"]["nodeName"] for pod in container.pods()} == {node}
    assert container.env["NODE_NAME"] == node
    assert [gpu.name for gpu in await container.gpus.read()] == ["NVIDIA H100 80GB HBM3"] * 2

    container.host_files["agent/seen"] = "yes"
    await container.changes.until(lambda: "agent/seen" in container.host_files)
    assert container.host_files.pop("agent/seen") == "yes"

    namespace = container.pods()[0]["metadata"]["namespace"]
    while not any(map(runs_every_model, await container.api.list(POD, namespace))):
        await asyncio.sleep(0.1)
    await container.ready()
    await asyncio.Future()


def runs_every_model(pod):
    states = [each["state"] for each in pod["status"].get("containerStatuses", ())]
    well = [s for s in states if "running" in s or s.get("terminated", {}).get("exitCode") == 0]
    return pod["metadata"]["name"] == "models" and len(well) == len(pod["spec"]["containers"])

"""The note that tells a report's reader what cluster a scenario ran on."""

from collections.abc import Mapping

from gpu_conformance.dialects.live import live
from gpu_conformance.node.probe import is_fake
from gpu_conformance.scenario.scene import Scene


def note_facts(scene: Scene, facts: Mapping[str, str]) -> None:
    known = scene.recorder.world().notes.get("cluster", {})
    scene.recorder.add("note", name="cluster", value={**known, **facts})


def note_gpus(scene: Scene) -> None:
    world = scene.recorder.world()
    sorts: dict[str, list[str]] = {"real": [], "fake": []}
    for name, node in sorted(world.nodes().items()):
        if live(scene.dialect).has_gpu(node):
            sorts["fake" if is_fake(node) else "real"].append(name)
    if text := "; ".join(f"{sort}: {', '.join(names)}" for sort, names in sorts.items() if names):
        note_facts(scene, {"GPUs": text})

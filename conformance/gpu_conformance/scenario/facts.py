"""The note that tells a report's reader what cluster a scenario ran on."""

from collections.abc import Mapping

from gpu_conformance.node.probe import is_fake
from gpu_conformance.scenario.context import ScenarioContext


def note_facts(context: ScenarioContext, facts: Mapping[str, str]) -> None:
    known = context.world.notes.get("cluster", {})
    context.recorder.note("cluster", {**known, **facts})


def note_gpus(context: ScenarioContext) -> None:
    sorts: dict[str, list[str]] = {"real": [], "fake": []}
    for node in context.state().gpu_nodes:
        sorts["fake" if is_fake(node.obj) else "real"].append(node.name)
    if text := "; ".join(f"{sort}: {', '.join(names)}" for sort, names in sorts.items() if names):
        note_facts(context, {"GPUs": text})

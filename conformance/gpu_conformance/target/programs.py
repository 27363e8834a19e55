"""Turning a target file's container rules into the simulator's."""

import glob
import sys
from collections.abc import Sequence
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.sim.config import ImageRoot, Rule
from gpu_conformance.target.agents import root_of
from gpu_conformance.target.file import ContainerRule, OperatorProcess, TargetFile
from gpu_conformance.target.images import Image


def rules(target: TargetFile, folder: Path, operator_image: str, in_image: bool) -> list[Rule]:
    """`operator_image` is the name that the chart gives it."""
    return [operator_rule(target, folder, operator_image, in_image), *map(_rule, target.containers)]


def operator_rule(target: TargetFile, folder: Path, operator_image: str, in_image: bool) -> Rule:
    own = Rule(mode="process", image=glob.escape(operator_image), daemon_pods=False)
    if not in_image:
        # A local program stands for the operator's container alone, not for all of its image.
        command = _local_command(target.operator, folder)
        own = own.model_copy(update={"command": command, "name": target.operator.container or "*"})
    return own


def image_root(image: Image, operator: OperatorProcess, arguments: Sequence[str]) -> ImageRoot:
    own = {"entrypoint": list(image.entrypoint or operator.entrypoint), "mounts": mounts(arguments)}
    return root_of(image).model_copy(update=own)


def mounts(arguments: Sequence[str]) -> dict[str, Path]:
    """The files that `--operator-mount` names, by their path in the image."""
    return dict(map(_mount, arguments))


def _mount(argument: str) -> tuple[str, Path]:
    source, _, destination = argument.rpartition(":")
    if not source or not destination.startswith("/"):
        raise InputError(f"--operator-mount {argument}: write SRC:DST, where DST starts with /")
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"--operator-mount {argument}: {source} does not exist")
    return destination, path.resolve()


def _local_command(operator: OperatorProcess, folder: Path) -> list[str]:
    if operator.python:
        return [sys.executable, "-m", "gpu_conformance.node.launch", operator.python]
    program, *arguments = operator.command
    return [str(folder / program) if "/" in program else program, *arguments]


def _rule(rule: ContainerRule) -> Rule:
    where = rule.model_dump(include={"name", "image", "pod_labels"})
    if rule.coroutine:
        return Rule(mode="coroutine", entry=rule.coroutine, **where)
    if rule.model:
        return Rule(mode="model", entry=_model(rule.model), **where)
    return Rule(mode="idle", **where)


def _model(reference: str) -> str:
    """`VENDOR.MODULE:FUNCTION` is one of that vendor's models. Any other is the target's own."""
    name, _, rest = reference.partition(".")
    package = vendors()[name].models if name in vendors() else None
    return f"{package}.{rest}" if package else reference

"""Defects in carrying settings to containers."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, dig
from reference_operator import containers, manifests, operands
from reference_operator.operands import Operand


def _overlook(overlooked: Operand, field: str) -> None:
    @around(manifests, "settings_of")
    def _(original: Any, operand: Operand, policy: Obj) -> Any:
        settings = original(operand, policy)
        return {k: v for k, v in settings.items() if (operand, k) != (overlooked, field)}


def pull_policy_overlooked() -> None:
    _overlook(operands.EXPORTER, "imagePullPolicy")


def host_network_overlooked() -> None:
    _overlook(operands.EXPORTER, "hostNetwork")


def plugin_config_overlooked() -> None:
    _overlook(operands.DEVICE_PLUGIN, "config")


def vfio_env_overlooked() -> None:
    _overlook(operands.VFIO, "env")


def env_leaks() -> None:
    @around(manifests, "settings_of")
    def _(original: Any, operand: Operand, policy: Obj) -> Any:
        settings = original(operand, policy)
        leaked = dig(policy, "spec", operands.EXPORTER.block, "env", default=[])
        return (
            settings | {"env": [*settings.get("env", ()), *leaked]}
            if operand is operands.TOOLKIT
            else settings
        )


def helpers_without_resources() -> None:
    @around(containers, "helper")
    def _(original: Any, name: str, settings: Obj, of: Obj, program: str) -> Any:
        return original(name, settings, {}, program)


def removed_args_stick() -> None:
    last: Obj = {}

    @around(manifests, "settings_of")
    def _(original: Any, operand: Operand, policy: Obj) -> Any:
        settings = original(operand, policy)
        if operand is not operands.TOOLKIT:
            return settings
        last["args"] = settings.get("args") or last.get("args")
        return settings | last

"""Laying a scenario's settings over the user's values, which hold wherever it tests no other."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.history import notes
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, merged, namespace_of
from gpu_conformance.kube.schemas import FieldPath, leaves, nested
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.target import needs, routes
from gpu_conformance.tools.commands import CommandFailed


def settings_to_install(context: ScenarioContext, asked: Settings) -> Settings:
    """Raises Unavailable if the scenario cannot be played on the user's values or nodes."""
    target = context.target
    context.check_operands(asked.operands() - set(asked.enabled))
    context.check_taints(asked)
    settings = replace(asked, driver_version=asked.driver_version or target.file.driver_versions[0])
    if asked.is_about_the_driver and asked.driver_pools is None and target.has_driver_pools:
        settings = replace(settings, driver_pools=False)
    if asked.tolerations is not None:
        tolerations = [*asked.tolerations, *context.tolerations]
        settings = replace(settings, tolerations=tolerations)
    return settings


def values_for(context: ScenarioContext, settings: Settings, on_top: Obj | None = None) -> Obj:
    """Also notes which of the user's values they replace."""
    target, vendor = context.target, context.vendor
    if target.options.snapshot:
        # A rehearsal changes nothing but what the user asks for.
        return {}
    incidental = dict(leaves(vendor.values(Settings())))
    if settings.operator_on:
        earlier = dict.fromkeys(needs.operator_node_labels(target.rendered))
        settings = replace(settings, operator_on=earlier | dict(settings.operator_on))  # type: ignore[arg-type]

    def users(path: FieldPath) -> object:
        return dig(target.values, *path)

    layers = [
        nested(path, value)
        for path, value in leaves(vendor.values(settings))
        if users(path) is None or not (incidental.get(path) == value or str(users(path)) == value)
    ]
    if settings.default_tolerations:
        paths = (p for p in _tolerations(context, incidental) if users(p) is not None)
        layers += [nested(path, dig(target.helm.defaults(), *path)) for path in paths]
    if settings.mig_strategy or settings.sharing is not None:
        layers += _without_users_sharing(context, settings, incidental)
    values = merged({}, *layers, on_top or {})
    replaced = (path for path, value in leaves(values) if users(path) not in (None, value))
    if names := sorted(map(".".join, replaced)):
        context.recorder.note(notes.REPLACED_VALUES, names)
    return values


def apply_objects(context: ScenarioContext, namespace: str) -> None:
    """Those of `--apply`. A scenario that says who owns the driver brings its own resources."""
    target, is_own = context.target, context.settings.driver_pools is not None
    objects = [
        merged(each, {"metadata": {"namespace": ""}})
        if namespace_of(each) == target.file.namespace
        else each
        for each in target.applied
        if not (is_own and context.vendor.is_config(each))
    ]
    try:
        routes.apply_in(target.helm, context.backend.kubeconfig, objects, namespace)
    except CommandFailed as failure:
        raise InputError(f"cannot make the objects of --apply: {failure}") from None


def _without_users_sharing(
    context: ScenarioContext, settings: Settings, incidental: Collection[FieldPath]
) -> Iterator[Obj]:
    """The user's configuration of the device plugin would divide the GPUs in another way."""
    target, own = context.target, context.vendor.values(settings)
    with suppress(Unavailable):
        every = leaves(context.vendor.values(Settings(sharing="any")))
        for block in {path[:-1] for path, _ in every if path not in incidental}:
            if dig(target.values, *block):
                layers = (dig(each, *block, default={}) for each in (target.helm.defaults(), own))
                yield nested(block, merged({}, *layers))


def _tolerations(
    context: ScenarioContext, incidental: Collection[FieldPath]
) -> Iterator[FieldPath]:
    every = leaves(context.vendor.values(Settings(tolerations=[])))
    return (path for path, _ in every if path not in incidental)

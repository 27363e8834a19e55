"""Defects that no scenario was written for, and that only a rule sees."""

import asyncio
from dataclasses import replace
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, labels_of, merged, pod_spec_of
from gpu_conformance.node.container import Container
from reference_operator import daemon_sets, eviction, manifests, names, plan, status, upgrade
from reference_operator.agents import node as agents_node
from reference_operator.operands import DRIVER, TOOLKIT, Operand
from reference_operator.plan import Plan
from reference_operator.pools import Pool
from reference_operator.view import View

_SPARE = "spare"


def _add_spare(operand: Operand) -> None:
    """A further DaemonSet, which selects no node."""

    @around(plan, "make_plan")
    def _(original: Any, view: View, policy: Obj) -> Any:
        made = original(view, policy)
        pod = manifests.pod_spec(operand, manifests.settings_of(operand, policy), policy)
        pod["nodeSelector"] = {_SPARE: "true"}
        made.daemon_sets.append(
            manifests.daemon_set(operand, _SPARE, view.namespace, policy, pod, {})
        )
        return made


def evicts_nothing() -> None:
    around(eviction, "clear_gpu_pods")(lambda *_: asyncio.sleep(0, True))


def spare_churns_in_upgrades() -> None:
    _add_spare(TOOLKIT)

    @around(daemon_sets, "is_stale")
    def _(original: Any, view: View, made: Plan, present: Obj) -> bool:
        is_spare = present["metadata"]["name"] == _SPARE and any(map(upgrade.is_busy, view.nodes))
        return is_spare or bool(original(view, made, present))


def spare_driver_stays() -> None:
    _add_spare(DRIVER)


def pools_run_an_older_system() -> None:
    @around(manifests, "_built_for")
    def _(original: Any, pool: Pool, settings: Obj) -> Any:
        return original(replace(pool, os_version="20.04"), settings)


def plain_gpus_are_nameless() -> None:
    @around(agents_node, "set_labels")
    def _(original: Any, container: Container, wanted: dict[str, str | None]) -> Any:
        is_plain = wanted.get(names.MIG_CAPABLE) == "false"
        return original(container, wanted | {names.PRODUCT: None} if is_plain else wanted)


def upgrades_drop_labels() -> None:
    @around(upgrade, "finish")
    async def _(original: Any, view: View, node: Obj) -> None:
        await original(view, node)
        plain = dict.fromkeys(key for key in labels_of(node) if "/" not in key)
        await view.api.patch(view.nodes.kind, node, {"metadata": {"labels": plain}})


def unready_after_upgrades() -> None:
    @around(status, "troubles")
    def _(original: Any, view: View, wanted: list[Obj], nodes: list[Obj]) -> Any:
        marked = (each for each in nodes if names.UPGRADE_STATE in labels_of(each))
        return iter([*original(view, wanted, nodes), *("an upgrade" for _ in marked)])


def hook_loses_its_arguments() -> None:
    @around(manifests, "pod_spec")
    def _(original: Any, *arguments: Any) -> Any:
        pod = original(*arguments)
        hook = {"exec": {"command": ["/bin/sh", "-c", "rm", "-f", "/run/ready"]}}
        pod["containers"][0]["lifecycle"] = {"preStop": hook}
        return pod


def updates_keep_old_tolerations() -> None:
    @around(daemon_sets, "update")
    async def _(original: Any, view: View, present: Obj, wanted: Obj) -> None:
        earlier = {"tolerations": pod_spec_of(present).get("tolerations")}
        await original(view, present, merged(wanted, {"spec": {"template": {"spec": earlier}}}))

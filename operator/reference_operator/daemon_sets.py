"""Making the cluster's DaemonSets those of the plan."""

import logging

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    is_deleting,
    name_of,
    uid_of,
)
from reference_operator import names, succession
from reference_operator.plan import Plan
from reference_operator.view import View

log = logging.getLogger(__name__)

_CONFLICT = 409


async def apply(view: View, plan: Plan) -> None:
    for wanted in plan.daemon_sets:
        present = view.daemon_sets.get(name_of(wanted), view.namespace)
        try:
            if present is None:
                await create(view, wanted)
            elif is_ours(present) and (not is_current(present, wanted) or drifted(view, present)):
                await update(view, present, wanted)
        except ApiError as error:
            # Our view is behind. What brings it up to date also brings another pass.
            if error.status != _CONFLICT:
                raise


async def create(view: View, wanted: Obj) -> None:
    _note_generation(view, await view.api.create(DAEMON_SET, wanted))
    log.info("created DaemonSet %s", name_of(wanted))


async def update(view: View, present: Obj, wanted: Obj) -> None:
    log.info("updating DaemonSet %s", name_of(wanted))
    version = {"resourceVersion": present["metadata"]["resourceVersion"]}
    replacement = wanted | {"metadata": wanted["metadata"] | version}
    written = view.daemon_sets.remember(await view.api.replace(DAEMON_SET, replacement))
    _note_generation(view, written)


def drifted(view: View, present: Obj) -> bool:
    """Someone else has edited its spec, or may have before this process began.

    Comparing specs would take the server's defaults, and a webhook's changes, for edits.
    """
    return bool(present["metadata"]["generation"] > view.generations.get(uid_of(present), 0))


def _note_generation(view: View, written: Obj) -> None:
    view.generations[uid_of(written)] = written["metadata"]["generation"]


async def prune(view: View, plan: Plan) -> None:
    for present in view.daemon_sets:
        if is_stale(view, plan, present) and not is_deleting(present):
            log.info("deleting DaemonSet %s", name_of(present))
            await succession.hand_over(view, plan, present)
            await view.api.delete(DAEMON_SET, present)
            view.generations.pop(uid_of(present), None)


def is_stale(view: View, plan: Plan, present: Obj) -> bool:
    """Goes by what is wanted now, never by what the DaemonSet's own selector still matches."""
    frozen = controller_of(present).get("uid") in plan.conflicts
    wanted = name_of(present) in map(name_of, plan.daemon_sets)
    return is_ours(present) and not wanted and not frozen


def is_ours(daemon_set: Obj) -> bool:
    """By its owner: anyone can copy a label."""
    owner = controller_of(daemon_set)
    kinds = [(kind.api_version, kind.name) for kind in (names.POLICY, names.DRIVER)]
    return (owner.get("apiVersion"), owner.get("kind")) in kinds


def is_current(present: Obj, wanted: Obj) -> bool:
    return annotations_of(present).get(names.REVISION) == annotations_of(wanted)[names.REVISION]

"""How the newer release's CRDs reach a cluster that has the older's."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from gpu_conformance.errors import Blocked
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.kinds import CRD, POD, Kind
from gpu_conformance.kube.objects import Obj, controller_of, dig, is_deleting, name_of, uid_of
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.target.prepared import Target

_NOT_RUN = ("idle://", "unmapped://")

# By name, what changes whenever a CRD is made anew or its spec is changed.
Revisions = dict[str, tuple[str, int]]


def revisions(context: ScenarioContext) -> Revisions:
    present = (crd for crd in context.run(context.api.list(CRD)) if not is_deleting(crd))
    return {name_of(crd): (uid_of(crd), crd["metadata"]["generation"]) for crd in present}


def undefined(kinds: Iterable[Kind], crds: Iterable[Obj]) -> list[Kind]:
    names = set(map(name_of, crds))
    return [kind for kind in kinds if kind.crd_name not in names]


def to_apply_by_hand(target: Target) -> list[Obj]:
    """The CRDs that the target's upgrade instructions have the user apply first."""
    older = target.file.older
    if older.apply_crds_unless:
        values = target.helm.chart_values()
        if dig(values, *older.apply_crds_unless.split(".")):
            return []
    return [
        crd
        for crd in target.chart_crds.in_folders
        if any(fnmatchcase(name_of(crd), pattern) for pattern in older.apply_crds)
    ]


def check_hooks_were_run(context: ScenarioContext, since: int, before: Revisions) -> None:
    """A hook whose image does not run here may be the one that brings the CRDs."""
    older, now = {name_of(crd): crd["spec"] for crd in context.crds}, revisions(context)
    outdated = [
        name
        for crd in context.target.chart_crds.in_folders
        if crd["spec"] != older.get(name := name_of(crd)) and now.get(name) == before.get(name)
    ]
    if outdated:
        context.check_cluster()
        entries = context.recorder.history().entries[since:]
        if job := next(filter(None, map(_job_not_run, entries)), None):
            raise Blocked(
                f"the upgrade did not bring the CRD {outdated[0]}, and the image of the Job {job} "
                "does not run on simulated nodes. If that Job applies the CRDs, list them in "
                "`older.apply_crds` of the target file"
            )


def _job_not_run(entry: Entry) -> str | None:
    pod = entry.data["object"] if entry.type == "object" else {}
    if pod.get("kind") != POD.name or (owner := controller_of(pod)).get("kind") != "Job":
        return None
    statuses = (
        status
        for key in ("initContainerStatuses", "containerStatuses")
        for status in dig(pod, "status", key, default=[])
    )
    is_idle = any(status.get("containerID", "").startswith(_NOT_RUN) for status in statuses)
    return owner["name"] if is_idle else None


def hand_to_release_in(context: ScenarioContext, namespace: str) -> None:
    """Helm adopts a templated CRD that was made in advance only if it names the release."""
    owner = {"metadata": {"annotations": {"meta.helm.sh/release-namespace": namespace}}}
    for crd in context.target.chart_crds.templated:
        if context.run(context.api.find(CRD, name_of(crd))):
            context.run(context.api.patch(CRD, crd, owner))

"""`snapshot`: saving what `inspect` and `rehearse` need of a cluster."""

import sys
from contextlib import closing
from pathlib import Path

from gpu_conformance.cluster.existing import kubeconfig as kubeconfigs
from gpu_conformance.cluster.existing import publishing
from gpu_conformance.cluster.existing.snapshot import SnapshotReader
from gpu_conformance.cluster.existing.survey import has_configs, take_survey
from gpu_conformance.cluster.existing.write_guards import ReadOnly
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.dumps.snapshots import KIND, Snapshot
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.report.text import counted, one_line
from gpu_conformance.target.file import bundled_targets
from gpu_conformance.target.installed import target_found


def snapshot(
    *,
    output: Path,
    context: str | None = None,
    in_cluster: bool = False,
    kubeconfig: str | None = None,
    target: str | None = None,
    anonymize: bool = False,
) -> int:
    """Save a cluster for `inspect` and `rehearse`. It only reads, and saves no secret.

    Example: gpu-conformance snapshot --context prod --output prod.snapshot

    Parameters
    ----------
    output
        The file to write. Only an earlier snapshot is replaced.
    context
        The kubeconfig's context. The current one is never used.
    in_cluster
        Use the account of the pod that this runs in.
    kubeconfig
        Default: $KUBECONFIG, or else ~/.kube/config.
    target
        A name or a file. Default: the bundled one whose resources the cluster has.
    anonymize
        Also replace the names of nodes, workloads, labels and registries.
    """
    _check_replaceable(output)
    with closing(Client(kubeconfigs.connect(context, in_cluster, kubeconfig))) as client:
        taken = client.run(_take(client.api.guarded_by(ReadOnly()), target, anonymize))
    unfinished = output.with_name(f".{output.name}.part")
    try:
        unfinished.write_text(taken.as_text(), encoding="utf-8")
        unfinished.replace(output)
    finally:
        unfinished.unlink(missing_ok=True)
    contents, nodes = taken.contents, sum(each["kind"] == NODE.name for each in taken.objects)
    for what in contents.unread:
        print(f"warning: this account may not read {what}, so they are left out", file=sys.stderr)
    counts = (nodes, "node"), (len(contents.workloads), "GPU workload")
    print(f"saved {' and '.join(counted(*each) for each in counts)} in {one_line(str(output))}")
    return 0


async def _take(api: Api, target: str | None, anonymize: bool) -> Snapshot:
    candidates = bundled_targets(target)
    for file in candidates:
        vendor = vendor_named(file.dialect)
        if not await has_configs(api, vendor):
            continue
        survey = await take_survey(api, vendor, file.operator.deployment, file.namespace, None)
        if survey.policy:
            reader = SnapshotReader(api, survey)
            name = file.name if target else target_found(file.name, survey.deployment)
            taken = publishing.without_secrets(await reader.read(name), reader.chart)
            return publishing.without_names(taken, reader.chart, vendor) if anonymize else taken
    kinds = " or ".join(vendor_named(each.dialect).kind().name for each in candidates)
    raise InputError(f"this cluster has no {kinds}. For another vendor's operator, give --target")


def _check_replaceable(output: Path) -> None:
    if not output.absolute().parent.is_dir() or output.is_dir():
        raise InputError(f"--output {output}: name a file in a folder that exists")
    if output.exists() and output.stat().st_size:
        with output.open("rb") as file:
            if f'"kind": "{KIND}"'.encode() not in file.read(256):
                raise InputError(f"{output} is there, and is no snapshot: name another file")

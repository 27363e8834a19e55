"""`clean`: what a killed run left, on this machine and on a cluster that is named."""

from gpu_conformance.cluster import scratch
from gpu_conformance.cluster.existing.journal import Journal
from gpu_conformance.cluster.existing.kubeconfig import connect
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.undo import Undo
from gpu_conformance.cluster.kind import records
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.blocking import Client
from gpu_conformance.report.outcome import INCONCLUSIVE
from gpu_conformance.report.text import printable


def clean(
    *, context: str | None = None, in_cluster: bool = False, kubeconfig: str | None = None
) -> int:
    """Undo what a killed run left behind. A live run's things are never touched.

    Example: gpu-conformance clean --context prod

    The status is 7 if something that the run made, or may have made, has to stay.

    Parameters
    ----------
    context
        Also undo the changes to this existing cluster.
    in_cluster
        The same, for the cluster that this runs in.
    kubeconfig
        The file with that context. Default: KUBECONFIG, or ~/.kube/config.
    """
    leftovers = Leftovers(_tell)
    if context is not None or in_cluster or kubeconfig:
        client = Client(connect(context, in_cluster, kubeconfig))
        try:
            client.run(_clean_cluster(client.api, leftovers))
        finally:
            client.close()
    else:
        _tell("no existing cluster was looked at: name one with --context")
    for folder in scratch.remove_abandoned():
        _tell(f"removed {folder}")
    for name in records.remove_leftovers():
        _tell(f"deleted the kind cluster {name}")
    if leftovers.of_the_run:
        _tell("not all was removed: delete by hand what is named above, if nobody needs it")
        return INCONCLUSIVE
    return 0


async def _clean_cluster(api: Api, leftovers: Leftovers) -> None:
    lock = RunLock(api)
    _tell("looking for a run's Lease; if there is one, it takes 16 s to see that it is dead")
    if not await lock.take_over():
        _tell("no run has left anything on this cluster")
        return
    if journal := await Journal.find(api):
        await Undo(api, journal, lock.run, leftovers).run(lasting_too=True)
    await lock.release(leftovers)


def _tell(text: str) -> None:
    print(printable(text), flush=True)

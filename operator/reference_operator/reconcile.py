"""One pass. It needs nothing from earlier ones, so the process may be killed at any moment."""

from gpu_conformance.kube.objects import Obj, is_deleting, name_of
from reference_operator import (
    daemon_sets,
    monitoring,
    node_labels,
    plan,
    status,
    succession,
    upgrade,
)
from reference_operator.view import View


async def reconcile(view: View) -> None:
    policy = active_policy(view)
    if policy is None:
        return
    await node_labels.label_nodes(view, policy)
    wanted = plan.make_plan(view, policy)
    # Before acting, so that nothing is taken down while the status still says ready.
    await status.report(view, wanted)
    await daemon_sets.prune(view, wanted)
    await daemon_sets.apply(view, wanted)
    await succession.dismiss(view, wanted)
    await upgrade.advance(view, wanted)
    await monitoring.apply(view, policy)


def active_policy(view: View) -> Obj | None:
    policies = (policy for policy in view.policies if not is_deleting(policy))
    return min(
        policies, key=lambda p: (p["metadata"]["creationTimestamp"], name_of(p)), default=None
    )

"""The Service and the ServiceMonitor by which Prometheus finds the metrics exporter."""

import logging

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.objects import Obj, controller_of, dig, is_deleting
from reference_operator import manifests, names, operands
from reference_operator.view import View

log = logging.getLogger(__name__)

_NAME = operands.EXPORTER.daemon_set
_NOT_SERVED, _EXISTS = 404, 409


async def apply(view: View, policy: Obj) -> None:
    """The monitor belongs to the Service, and so goes with it."""
    service = view.services.get(_NAME, view.namespace)
    if not is_wanted(policy):
        is_ours = service and controller_of(service).get("kind") == names.POLICY.name
        if service and is_ours and not is_deleting(service):
            await view.api.delete(names.SERVICE, service)
    elif service is None:
        try:
            await _create(view, policy)
        except ApiError as error:
            if error.status == _NOT_SERVED:
                on_missing_crd()
            elif error.status != _EXISTS:
                raise


def is_wanted(policy: Obj) -> bool:
    asked = dig(policy, "spec", operands.EXPORTER.block, "serviceMonitor", "enabled")
    return bool(asked) and operands.is_enabled(operands.EXPORTER, policy)


def on_missing_crd() -> None:
    log.warning("the cluster has no ServiceMonitor CRD, so none is made")


async def _create(view: View, policy: Obj) -> None:
    labels = {"app": _NAME}

    def owned_by(owner: Obj) -> Obj:
        owners = [manifests.owner_reference(owner) | {"controller": True}]
        identity = {"name": _NAME, "namespace": view.namespace, "labels": labels}
        return {"metadata": identity | {"ownerReferences": owners}}

    spec: Obj = {"selector": labels, "ports": [{"name": "metrics", "port": 9400}]}
    service = await view.api.create(names.SERVICE, owned_by(policy) | {"spec": spec})
    spec = {"selector": {"matchLabels": labels}, "endpoints": [{"port": "metrics"}]}
    await view.api.create(names.SERVICE_MONITOR, owned_by(service) | {"spec": spec})

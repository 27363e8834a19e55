"""Priority and fairness settings that make an operator's lists of pods and nodes take turns.

With the pinned etcd, the API server reads all pods to answer a list of one node's. An operator
that asks about many nodes at once would have all those copies in memory together.
"""

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import Kind

_GROUP = "flowcontrol.apiserver.k8s.io/v1"
_LEVEL = Kind(_GROUP, "PriorityLevelConfiguration", "prioritylevelconfigurations", False)
_SCHEMA = Kind(_GROUP, "FlowSchema", "flowschemas", False)
_NAME = "gpu-conformance-lists"


async def queue_lists(api: Api) -> None:
    queuing = {"queues": 1, "handSize": 1, "queueLengthLimit": 10_000}
    limited = {
        # Three of the API server's 600 seats.
        "nominalConcurrencyShares": 1,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Queue", "queuing": queuing},
    }
    lists = {
        "verbs": ["list"],
        "apiGroups": [""],
        "resources": ["pods", "nodes"],
        "namespaces": ["*"],
        "clusterScope": True,
    }
    accounts = {"kind": "Group", "group": {"name": "system:serviceaccounts"}}
    schema = {
        "priorityLevelConfiguration": {"name": _NAME},
        "rules": [{"subjects": [accounts], "resourceRules": [lists]}],
    }
    metadata = {"name": _NAME}
    await api.create(
        _LEVEL, {"metadata": metadata, "spec": {"type": "Limited", "limited": limited}}
    )
    await api.create(_SCHEMA, {"metadata": metadata, "spec": schema})

"""Why a DaemonSet's pod does not belong on a node, by the DaemonSet controller's rules.

Pod affinity and anti-affinity play no part: only the scheduler looks at them.
"""

from collections.abc import Iterable

from gpu_conformance.kube.objects import (
    Obj,
    dig,
    has_labels,
    labels_of,
    name_of,
    required_node_terms,
)

# What the controller adds to every DaemonSet pod.
_BUILT_IN_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect}
    for effect, keys in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for key in keys
]


def exclusion(pod_spec: Obj, node: Obj) -> str | None:
    """The selector, affinity or taint that keeps the pod off the node; None if it belongs."""
    labels = labels_of(node)
    for key, value in (pod_spec.get("nodeSelector") or {}).items():
        if labels.get(key) != value:
            actual = f"has {key}={labels[key]}" if key in labels else "lacks that label"
            return f"the node selector {key}={value} (the node {actual})"
    terms = required_node_terms(pod_spec)
    unmet = [_unmet_rule(term, node) for term in terms]
    if terms and all(unmet):
        return f"the required node affinity ({' or '.join(filter(None, unmet))})"
    return untolerated_taint(pod_spec.get("tolerations") or (), node)


def untolerated_taint(tolerations: Iterable[Obj], node: Obj) -> str | None:
    known = [*tolerations, *_BUILT_IN_TOLERATIONS]
    for taint in dig(node, "spec", "taints", default=()):
        if taint["effect"] != "PreferNoSchedule" and not any(_tolerates(t, taint) for t in known):
            value = f"={taint['value']}" if taint.get("value") else ""
            return f"the untolerated taint {taint['key']}{value}:{taint['effect']}"
    return None


def _tolerates(toleration: Obj, taint: Obj) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("key") not in (None, "", taint["key"]):
        return False
    same_value = (toleration.get("value") or "") == (taint.get("value") or "")
    return toleration.get("operator") == "Exists" or same_value


def _unmet_rule(term: Obj, node: Obj) -> str | None:
    labels = labels_of(node)
    rules = [(rule, labels.get(rule["key"])) for rule in term.get("matchExpressions") or ()]
    rules += [(rule, name_of(node)) for rule in term.get("matchFields") or ()]
    for rule, actual in rules:
        if not _satisfies(actual, rule["operator"], rule.get("values") or []):
            return f"{rule['key']} {rule['operator']} {','.join(rule.get('values') or ())}".strip()
    return None if rules else "an empty term"


def _satisfies(actual: str | None, operator: str, values: list[str]) -> bool:
    if operator in ("In", "NotIn"):
        return (actual in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (actual is not None) == (operator == "Exists")
    try:
        number, bound = int(actual or ""), int(values[0])
    except ValueError:
        return False
    return number > bound if operator == "Gt" else number < bound


def selects(selector: Obj | None, obj: Obj) -> bool:
    """By a label selector, of which an empty one takes all and an absent one none."""
    if selector is None or not has_labels(obj, selector.get("matchLabels") or {}):
        return False
    return not selector.get("matchExpressions") or not _unmet_rule(selector, obj)

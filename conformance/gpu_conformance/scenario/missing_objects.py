"""An object that the user's values name, and that nobody makes, is not the operator's fault."""

import re

from gpu_conformance.errors import MissingObject
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import dig
from gpu_conformance.kube.schemas import texts_in
from gpu_conformance.target.prepared import Target

# Kubernetes' own words, which kubelets and client libraries pass on.
_NOT_FOUND = re.compile(r'(?i)\b(configmap|secret)s? \\?"([-\w.]+)\\?" not found')


def check(target: Target, fleet: Fleet) -> None:
    """For when something has not come up. Later scenarios then need not wait to find the same."""
    named = {text for _, text in texts_in([target.values, target.applied])}
    given = {
        (each["kind"].lower(), dig(each, "metadata", "name"))
        for each in (*target.rendered, *target.applied)
    }
    configs = [each.obj for each in fleet.configs]
    statuses = [each.get("status") for each in (*fleet.world.all(POD), *configs)]
    for found in filter(None, (_NOT_FOUND.search(text) for _, text in texts_in(statuses))):
        if found[2] in named and (found[1].lower(), found[2]) not in given:
            kind = "Secret" if found[1].lower() == "secret" else "ConfigMap"
            target.missing = f"the values name the {kind} {found[2]}: give it with --apply FILE"
            raise MissingObject(target.missing)

"""Asking a server which kinds it serves."""

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import Kind

# Before Kubernetes 1.30, the same document has a beta version.
_AGGREGATED = {
    "Accept": ",".join(
        f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
        for version in ("v2", "v2beta1")
    )
}


async def discover(api: Api) -> dict[Kind, frozenset[str]]:
    """Each kind, at its most preferred version, with the verbs that it allows."""
    found: dict[tuple[str, str], tuple[Kind, frozenset[str]]] = {}
    for root in ("/api", "/apis"):
        for group in (await api.request("GET", root, headers=_AGGREGATED))["items"]:
            name = group["metadata"].get("name", "")
            for version in group["versions"]:
                api_version = f"{name}/{version['version']}".lstrip("/")
                for each in version.get("resources") or ():
                    kind_name = (each.get("responseKind") or {}).get("kind")
                    if kind_name:
                        namespaced = each["scope"] == "Namespaced"
                        kind = Kind(api_version, kind_name, each["resource"], namespaced)
                        found.setdefault((name, kind.plural), (kind, frozenset(each["verbs"])))
    return dict(found.values())

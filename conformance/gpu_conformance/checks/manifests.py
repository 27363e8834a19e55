"""What the objects of one rendering need of each other."""

from collections.abc import Iterator

from gpu_conformance.kube.objects import Obj, annotations_of, dig

# At these, the release's ordinary objects are not there. GitOps tools run `pre-upgrade` hooks on
# the first sync too.
_HOOKS_WITHOUT_RELEASE = {"pre-install", "pre-upgrade", "post-delete"}


def title(obj: Obj) -> str:
    return f"{obj.get('kind')} {dig(obj, 'metadata', 'name')}"


def pod_in(obj: Obj) -> Obj | None:
    spec: Obj | None = obj["spec"] if obj["kind"] == "Pod" else dig(obj, "spec", "template", "spec")
    return spec if spec and "containers" in spec else None


def hooks_of(obj: Obj) -> set[str]:
    return {each.strip() for each in annotations_of(obj).get("helm.sh/hook", "").split(",")} - {""}


def missing_inputs(objects: list[Obj]) -> Iterator[str]:
    made = set(map(title, objects))
    # cert-manager makes these.
    made |= {
        f"Secret {dig(o, 'spec', 'secretName')}" for o in objects if o["kind"] == "Certificate"
    }
    for obj in objects:
        yield from (f"{title(obj)} needs {each}" for each in _needs(obj) if each not in made)


def dependent_hooks(objects: list[Obj]) -> Iterator[str]:
    for job in filter(pod_in, objects):
        for phase in sorted(hooks_of(job) & _HOOKS_WITHOUT_RELEASE):
            with_it = {title(each) for each in objects if phase in hooks_of(each)}
            needed = [*_needs(job), *_rights(job, objects)]
            for each in dict.fromkeys(needed):
                if each in map(title, objects) and each not in with_it:
                    yield f"{title(job)}, a {phase} hook, needs {each}, which is none"


def _needs(obj: Obj) -> Iterator[str]:
    if (pod := pod_in(obj)) is None:
        return
    if (account := pod.get("serviceAccountName") or "default") != "default":
        yield f"ServiceAccount {account}"
    for volume in pod.get("volumes") or ():
        for kind, key, name in (
            ("ConfigMap", "configMap", "name"),
            ("Secret", "secret", "secretName"),
        ):
            if key in volume and not volume[key].get("optional"):
                yield f"{kind} {volume[key].get(name)}"


def _rights(job: Obj, objects: list[Obj]) -> Iterator[str]:
    account = (pod_in(job) or {}).get("serviceAccountName")
    for binding in objects:
        if any(subject.get("name") == account for subject in binding.get("subjects") or ()):
            yield title(binding)
            yield f"{binding['roleRef']['kind']} {binding['roleRef']['name']}"

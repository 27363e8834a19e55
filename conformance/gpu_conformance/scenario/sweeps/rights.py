"""Asking the API server whether each operand may do what the target file says that it does."""

from gpu_conformance.checks import claims, operands
from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import namespace_of
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target.file import Right

_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", False)


def review(scene: Scene, release: Release) -> str:
    rights = [each for each in scene.target.file.rights if each.operand in scene.target.offers()]
    if not rights:
        raise Unavailable("needs `rights` in the target file")
    env: dict[str, dict[str, str]] = {}
    for right in filter(lambda each: each.env, rights):
        env[right.operand] = env.get(right.operand, {}) | right.env
    release.install(operand_env=env)
    scene.given([claims.operands_are_running(), claims.says_ready()], "startup")
    scene.act("review the operands' rights")
    cases = {
        f"{right.operand} to {verb} {right.resource}": _refusals(scene, right, verb)
        for right in rights
        for verb in right.verbs
    }
    return note_cases(scene.recorder, "rights", cases)


def _refusals(scene: Scene, right: Right, verb: str) -> list[str]:
    found = operands.daemon_sets_of(scene.state(), right.operand)
    if not found:
        raise Blocked(f"the {right.operand} has no DaemonSet")
    namespace = namespace_of(found[0])
    account = found[0]["spec"]["template"]["spec"].get("serviceAccountName", "default")
    resource, _, part = right.resource.partition("/")
    request = {"group": right.group, "resource": resource, "subresource": part, "verb": verb}
    spec = {
        "user": f"system:serviceaccount:{namespace}:{account}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"],
        "resourceAttributes": request | {"namespace": "" if resource == "nodes" else namespace},
    }
    answer = scene.run(scene.api.create(_REVIEW, {"metadata": {}, "spec": spec}))
    return [] if answer["status"]["allowed"] else [f"its account {account} is not allowed to"]

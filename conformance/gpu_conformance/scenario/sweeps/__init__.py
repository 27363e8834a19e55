"""The `sweep` fixture. A sweep plays a table of cases in one scenario, and notes what it sees."""

from functools import cached_property

from gpu_conformance.checks import claims
from gpu_conformance.checks.claim import Claim
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.fleet.setting_tables import Area
from gpu_conformance.history import notes
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, account_of, name_of, namespace_of
from gpu_conformance.scenario.node import Node
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.sweeps.blocks import BlockSweep
from gpu_conformance.scenario.sweeps.chart import ChartSweeps
from gpu_conformance.scenario.sweeps.fields import FieldSweep
from gpu_conformance.scenario.sweeps.fresh_install import FreshInstall
from gpu_conformance.scenario.sweeps.settings import SettingsSweep
from gpu_conformance.scenario.sweeps.values import ValueSweeps

_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews", False)
_RBAC = "rbac.authorization.k8s.io"
# A verb, a group and a resource, for all objects of it; and whether in the operand's namespace.
_SWEEPING = (
    ("*", "*", "*", True),
    ("use", "security.openshift.io", "securitycontextconstraints", True),
    ("escalate", _RBAC, "roles", True),
    ("bind", _RBAC, "clusterroles", True),
    ("impersonate", "", "serviceaccounts", True),
    ("impersonate", "", "users", False),
    ("get", "", "secrets", False),
    ("list", "", "secrets", False),
    ("create", "", "serviceaccounts/token", False),
    ("create", "", "pods/exec", False),
)


class Sweeps:
    def __init__(self, release: Release) -> None:
        self._context = release.context
        self._release = release

    @cached_property
    def chart(self) -> ChartSweeps:
        return ChartSweeps(self._context)

    @cached_property
    def values(self) -> ValueSweeps:
        return ValueSweeps(self._context)

    def settings(self, area: Area) -> SettingsSweep:
        return SettingsSweep(self._release, area)

    def fresh_install(self) -> FreshInstall:
        return FreshInstall(self._release)

    def absent_blocks(self, area: Area, part: int = 0, parts: int = 1) -> None:
        """A long sweep is played in parts, each of which may get a cluster of its own."""
        BlockSweep(self._context, self.settings(area)).play(part, parts)

    def fields(self, *areas: Area) -> Claim:
        has_vms = "vm-workloads" in self._context.target.offers()
        return FieldSweep(self._release, [a for a in areas if a != "vms" or has_vms]).play()

    def outages(self, driver: str | None = None) -> None:
        """Takes each operand down for as long as a status may lag; with `driver`, only its pods."""
        context = self._context
        for wanted in context.state().wanted:
            if wanted.nodes and (not driver or wanted.component == DRIVER):
                node = Node(context, min(wanted.nodes))
                hold = node.hold("start", wanted.component)
                node.delete_pod(wanted.component)
                hold.await_reached()
                context.await_operator(claims.says_not_ready(driver).obstacle, "status")
                context.recorder.note(notes.OUTAGE, [wanted.component, node.name])
                hold.release()
                context.given([claims.operands_are_running(), claims.says_ready(driver)], "step")

    def rights(self) -> None:
        """Installs, and asks whether each operand may do what the target file says that it does."""
        context, target = self._context, self._context.target
        if not (rights := [each for each in target.file.rights if each.operand in target.offers()]):
            raise Unavailable("needs `rights` in the target file")
        env: dict[str, dict[str, str]] = {}
        for right in filter(lambda each: each.env, rights):
            env[right.operand] = env.get(right.operand, {}) | right.env
        self._release.install(operand_env=env)
        context.given([claims.operands_are_running(), claims.says_ready()], "startup")
        context.observe("review the operands' rights")
        reviews = []
        for right in rights:
            if not (found := context.state().daemon_sets(right.operand)):
                raise Blocked(f"the {right.operand} has no DaemonSet")
            namespace = "" if right.resource.startswith("nodes") else namespace_of(found[0])
            asked = ((verb, right.group, right.resource, namespace) for verb in right.verbs)
            reviews += [
                self._review(found[0], *each) | {"operand": right.operand} for each in asked
            ]
        context.recorder.note(notes.ACCESS_REVIEWS, reviews)

    def sweeping_rights(self) -> None:
        """Installs with every operand on, and asks whether any may take over the cluster."""
        context = self._context
        self._release.install(extras=True)
        context.given([claims.operands_are_running(), claims.says_ready()], "startup")
        context.observe("review the operands' rights")
        reviews = [
            self._review(each, verb, group, resource, namespace_of(each) * is_local)
            | {"operand": name_of(each)}
            for each in context.state().managed
            for verb, group, resource, is_local in _SWEEPING
        ]
        context.recorder.note(notes.ACCESS_REVIEWS, reviews)

    def _review(self, daemon_set: Obj, verb: str, group: str, resource: str, where: str) -> Obj:
        plural, _, part = resource.partition("/")
        request = {"group": group, "resource": plural, "subresource": part, "verb": verb}
        spec = {
            "user": (account := account_of(daemon_set)),
            "groups": [
                "system:serviceaccounts",
                f"system:serviceaccounts:{namespace_of(daemon_set)}",
            ],
            "resourceAttributes": request | {"namespace": where},
        }
        answer = self._context.run(
            self._context.api.create(_REVIEW, {"metadata": {}, "spec": spec})
        )
        return {
            "verb": verb,
            "resource": resource,
            "account": account.rpartition(":")[2],
            "allowed": answer["status"]["allowed"],
        }

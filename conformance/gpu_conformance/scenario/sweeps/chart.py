"""Sweeps over the chart's values. Each case is one rendering; nothing is installed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.dialects.base import DRIVER, Settings
from gpu_conformance.dialects.tables import Area, tables
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, leaves, nested
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.scenario.sweeps import manifest
from gpu_conformance.scenario.sweeps.dry_run import DryRun
from gpu_conformance.target.optional_parts import NONE_FOUND, OptionalParts, optional_parts_of

_NAMES_SOMETHING = re.compile(r"(^name|Name|^secretEnv|^config)$")
_NAME = "chosen-name"
_AREAS: tuple[Area, ...] = ("containers", "vms")

# From a value's path and what it is now, the other values to try.
Others = Callable[[FieldPath, Any], Iterable[Any]]


class ChartSweeps:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._tables = tables(scene.dialect)
        self._dry_run = DryRun(scene)
        self._defaults = merged(scene.target.helm.defaults(), scene.target.values)

    def bases(self) -> str:
        if not self._parts.exist and not any(map(self._faults_of_base, self._contexts.values())):
            raise Unavailable(NONE_FOUND)
        return self._each_context("unchanged values", self._faults_of_base, self._contexts)

    def booleans(self) -> str:
        return self._vary("booleans", lambda path, now: [not now] * isinstance(now, bool))

    def digits(self) -> str:
        return self._vary("versions in quotes", lambda path, now: ["580"] * (path[-1] == "version"))

    def numbers(self) -> str:
        return self._vary("bare versions", lambda path, now: [580] * (path[-1] == "version"))

    def names(self) -> str:
        def others(path: FieldPath, now: Any) -> list[str]:
            return [_NAME] * bool(now == "" and _NAMES_SOMETHING.search(path[-1]))

        return self._vary("names", others)

    def needs(self) -> str:
        """Also each `create` with a name and nothing more: the object is made, or that refused."""
        self._scene.act("helm template: what the objects need")
        cases = {
            name: list(manifest.missing_inputs(self._objects(context)))
            for name, context in self._contexts.items()
        }
        for path, _ in leaves(merged(self._defaults, *self._contexts.values())):
            if path[-1] == "create" and not dig(self._defaults, *path):
                rendering = self._dry_run.render(nested(path[:-1], {"create": True, "name": _NAME}))
                is_made = any(dig(obj, "metadata", "name") == _NAME for obj in rendering.objects)
                is_named = _NAME in json.dumps(rendering.objects)
                fault = rendering.crash or (
                    is_named and not is_made and f"{_NAME} is named, and not made"
                )
                cases[f"{'.'.join(path)}=true with a name alone"] = [fault] if fault else []
        return note_cases(self._scene.recorder, "needs", cases)

    def hooks(self) -> str:
        def dependent(values: Obj) -> Iterator[str]:
            return manifest.dependent_hooks(self._objects(values))

        return self._each_context("hooks", dependent, self._all_contexts)

    def repeated(self) -> str:
        def changes(values: Obj) -> Iterator[str]:
            again = self._objects(values)
            differing = (obj for obj in self._objects(values) if obj not in again)
            return (f"{manifest.title(obj)} differs each time" for obj in differing)

        return self._each_context("rendering twice", changes, self._all_contexts)

    def placement(self) -> str:
        """The pods that run the operator's image."""
        selector, toleration = {"pool": "control"}, {"key": "control", "operator": "Exists"}
        given = self._tables.operator_placement(
            {"nodeSelector": selector, "tolerations": [toleration]}
        )

        def misplaced(values: Obj) -> Iterator[str]:
            for obj in self._objects(values, given):
                pod = manifest.pod_spec_of(obj) or {"containers": []}
                if any(
                    each["image"] == self._scene.target.image_name for each in pod["containers"]
                ):
                    if not selector.items() <= (pod.get("nodeSelector") or {}).items():
                        yield f"{manifest.title(obj)} lacks the operator's nodeSelector"
                    if toleration not in (pod.get("tolerations") or ()):
                        yield f"{manifest.title(obj)} lacks the operator's tolerations"

        return self._each_context("the operator's placement", misplaced, self._all_contexts)

    def settings(self) -> str:
        """Each marked value must be in the policy, and in the chart's driver resource."""
        scene, dialect = self._scene, self._scene.dialect
        scene.act("helm template: every setting")
        schema = scene.target.spec_schema(dialect.policy_kind)
        marked = [self._tables.markings(area, schema, self._defaults)[0].fields for area in _AREAS]
        cases: dict[str, list[str]] = {}
        for fields in marked:
            cases |= _arrivals(self._objects(fields), dialect.policy_kind.name, fields)
        if "driver-pools" in scene.target.offers():
            pools = dialect.values(Settings(driver_pools=True, default_driver=True))
            expected = self._tables.in_default_driver(marked[0])
            cases |= _arrivals(self._objects(marked[0], pools), dialect.driver_kind.name, expected)
        return note_cases(scene.recorder, "values", cases)

    def without_driver(self) -> str:
        dialect = self._scene.dialect
        self._scene.act("helm template: driver resources, with the driver off")
        values = dialect.values(Settings(driver_pools=True, default_driver=True, disabled=[DRIVER]))
        rendering = self._dry_run.render(values)
        if rendering.crash:
            raise Blocked(f"the chart does not render: {rendering.crash}")
        objects = rendering.objects
        made = [manifest.title(obj) for obj in objects if obj["kind"] == dialect.driver_kind.name]
        cases = {"the driver off": [f"the chart makes {each}" for each in made]}
        return note_cases(self._scene.recorder, "no driver", cases)

    @property
    def _parts(self) -> OptionalParts:
        return optional_parts_of(self._scene.target, NAMESPACE, self._dry_run.kubernetes)

    @property
    def _contexts(self) -> dict[str, Obj]:
        return {"defaults": {}, "optional parts": self._parts.values}

    @property
    def _all_contexts(self) -> dict[str, Obj]:
        """Also the parts that `optional_values` leave out, for what holds of any rendering."""
        parts = self._parts
        is_more = parts.all_on != parts.values
        return self._contexts | ({"all optional parts": parts.all_on} if is_more else {})

    def _objects(self, *layers: Obj) -> list[Obj]:
        rendering = self._dry_run.render(*layers)
        if not rendering.objects:
            raise Blocked(f"the chart does not render: {rendering.refusal or rendering.crash}")
        return rendering.objects

    def _faults_of_base(self, values: Obj) -> list[str]:
        rendering = self._dry_run.render(values)
        return [rendering.refusal] if rendering.refusal else self._dry_run.faults(rendering)

    def _each_context(
        self, sweep: str, faults: Callable[[Obj], Iterable[str]], contexts: dict[str, Obj]
    ) -> str:
        self._scene.act(f"helm template: {sweep}")
        cases = {name: list(faults(values)) for name, values in contexts.items()}
        return note_cases(self._scene.recorder, sweep, cases)

    def _vary(self, sweep: str, others: Others) -> str:
        """A fault is told once: not if the context has it anyway, nor again in the next one."""
        self._scene.act(f"helm template and a dry run: {sweep}")
        cases: dict[str, list[str]] = {}
        told: set[tuple[FieldPath, str]] = set()
        for name, context in self._contexts.items():
            anyway = self._faults_of_base(context)
            for path, now in leaves(merged(self._defaults, context)):
                for value in others(path, now):
                    found = self._dry_run.faults(self._dry_run.render(context, nested(path, value)))
                    new = [
                        each for each in found if each not in anyway and (path, each) not in told
                    ]
                    told |= {(path, each) for each in new}
                    cases[f"{'.'.join(path)}={json.dumps(value)} on {name}"] = new
        if not cases:
            raise Unavailable(f"needs chart values for the sweep of {sweep}, and found none")
        return note_cases(self._scene.recorder, sweep, cases)


def _arrivals(objects: list[Obj], kind: str, fields: Obj) -> dict[str, list[str]]:
    spec: Obj = next((obj["spec"] for obj in objects if obj["kind"] == kind), {})
    return {
        f"{'.'.join(path)} of the {kind}": [
            f"given {json.dumps(value)}, rendered {json.dumps(dig(spec, *path))}"
        ]
        # False is the same as absent.
        * ((dig(spec, *path) or None) != (value or None))
        for path, value in leaves(fields)
    }

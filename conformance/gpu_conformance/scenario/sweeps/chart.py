"""Sweeps over the chart's values. Each case is one rendering; nothing is installed.

Each sweep notes its renderings, and returns the claim to make of them.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import renderings
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.fleet.setting_tables import Area
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import FieldPath, leaves, nested, sample_of
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.sweeps.dry_run import DryRun
from gpu_conformance.target.optional_parts import NONE_FOUND, OptionalParts, optional_parts_of

_NAMES_SOMETHING = re.compile(r"(^name|Name|^secretEnv|^config)$")
_NAME = "chosen-name"
_AREAS: tuple[Area, ...] = ("containers", "vms")


class ChartSweeps:
    def __init__(self, context: ScenarioContext) -> None:
        self._context, self._vendor = context, context.vendor
        self._render = DryRun(context).render
        self._defaults = merged(context.target.helm.defaults(), context.target.values)

    def bases(self) -> Claim:
        cases = {name: self._render(values) for name, values in self._bases().items()}
        claim = renderings.renderings_are_accepted(self._note("unchanged values", cases))
        if not self._parts.exist and not claim.obstacle(self._context.state()):
            raise Unavailable(NONE_FOUND)
        return claim

    def defaults(self) -> Claim:
        cases = {name: self._whole(values) for name, values in self._bases().items()}
        if not self._context.target.config_in(self._context.target.rendered):
            raise Unavailable("needs a chart that renders a policy")
        return renderings.nothing_is_added(self._note("defaults", cases))

    def booleans(self) -> Claim:
        return self._vary("booleans", lambda path, now: [not now] * isinstance(now, bool))

    def digits(self) -> Claim:
        return self._vary("versions in quotes", lambda path, now: ["580"] * (path[-1] == "version"))

    def numbers(self) -> Claim:
        return self._vary("bare versions", lambda path, now: [580] * (path[-1] == "version"))

    def names(self) -> Claim:
        def others(path: FieldPath, now: Any) -> list[str]:
            return [_NAME] * bool(now == "" and _NAMES_SOMETHING.search(path[-1]))

        return self._vary("names", others)

    def needs(self) -> Claim:
        """Also each `create` with a name and nothing more."""
        cases = {name: self._whole(values) for name, values in self._bases().items()}
        for path, _ in leaves(merged(self._defaults, *self._bases().values())):
            if path[-1] == "create" and not dig(self._defaults, *path):
                case = self._render(nested(path[:-1], {"create": True, "name": _NAME}))
                cases[f"{'.'.join(path)}=true with a name alone"] = case | {"asks_for": _NAME}
        return renderings.renderings_have_their_inputs(self._note("needs", cases))

    def hooks(self) -> Claim:
        return renderings.hooks_stand_alone(self._note("hooks", self._with_all_parts()))

    def repeated(self) -> Claim:
        first = self._with_all_parts()
        cases = {
            name: case | {"base": first[name]} for name, case in self._with_all_parts().items()
        }
        return renderings.renderings_repeat(self._note("rendering twice", cases))

    def placement(self) -> Claim:
        toleration = {"key": "control", "operator": "Exists"}
        given = {"nodeSelector": {"pool": "control"}, "tolerations": [toleration]}
        cases = self._with_all_parts(self._vendor.tables.operator_placement(given))
        sweep, image = (
            self._note("the operator's placement", cases),
            self._context.target.image_name,
        )
        return renderings.operator_pods_are_placed(sweep, image, given)

    def settings(self) -> Claim:
        """Each traced value must be in the policy, and in the chart's driver resource."""
        vendor, target, tables = self._vendor, self._context.target, self._vendor.tables

        def case(kind: Kind, spec: Obj, *values: Obj) -> Obj:
            return self._whole(*values) | {
                "given": {"kind": kind.name, "metadata": {}, "spec": spec}
            }

        schema = target.spec_schema(vendor.kind())
        rounds = {area: tables.traced_settings(area, schema, self._defaults) for area in _AREAS}
        traced = {area: each[0].fields for area, each in rounds.items() if each}
        cases: Obj = {a: case(vendor.kind(), f, tables.as_values(f)) for a, f in traced.items()}
        if {"driver-pools", "one-policy"} <= target.offers():
            pools = vendor.values(Settings(driver_pools=True, default_driver=True))
            expected = tables.in_default_driver(traced["containers"])
            cases["pools"] = case(vendor.kind("driver"), expected, traced["containers"], pools)
        return renderings.values_arrive(self._note("every setting", cases))

    def fields(self) -> Claim:
        """One rendering for each block, and for each of its fields if the chart refuses them."""
        target, tables, kind = self._context.target, self._vendor.tables, self._vendor.kind()
        if not target.config_in(target.rendered):
            raise Unavailable("needs a chart that renders a policy")
        base, cases = self._parts.values, {}
        waiting = list(self._unlisted_fields(target.spec_schema(kind), ()))
        for fields in waiting:
            spec = merged({}, *(nested(path, value) for path, value in fields.items()))
            if (case := self._render(base, tables.as_values(spec)))["objects"]:
                cases[", ".join(map(".".join, fields))] = case | {
                    "kind": kind.name,
                    "fields": list(map(list, fields)),
                }
            elif len(fields) > 1:
                waiting += [{path: value} for path, value in fields.items()]
        if not cases:
            raise Unavailable("needs a field that the CRD has and the chart's values lack")
        return renderings.fields_are_rendered(self._note("unlisted fields", cases))

    def without_driver(self) -> Claim:
        off = Settings(driver_pools=True, default_driver=True, disabled=[DRIVER])
        if (case := self._render(self._vendor.values(off)))["crash"]:
            raise Blocked(f"the chart does not render: {case['crash']}")
        sweep = self._note("driver resources", {"the driver off": case})
        return renderings.kind_is_not_rendered(sweep, self._vendor.kind("driver").name)

    @property
    def _parts(self) -> OptionalParts:
        return optional_parts_of(self._context.target, NAMESPACE, self._context.kubernetes)

    def _unlisted_fields(self, schema: Obj, above: FieldPath) -> Iterator[dict[FieldPath, Any]]:
        """By block. A field that the chart sets by itself, or under another name, is left out."""
        target, own = self._context.target, {}
        for key, field in schema.get("properties", {}).items():
            path = (*above, key)
            [(in_values, _)] = leaves(self._vendor.tables.as_values(nested(path, 0)))
            if (listed := dig(self._defaults, *in_values)) is not None:
                yield from self._unlisted_fields(field, path) if listed else ()
            elif above and not (
                dig(target.main_config and target.main_config.obj, "spec", *path) is not None
                or "deprecated" in field.get("description", "").lower()
                or target.ignores(in_values)
            ):
                own[path] = sample_of(field)
        yield from [own] if own else ()

    def _bases(self) -> dict[str, Obj]:
        return {"defaults": {}, "optional parts": self._parts.values}

    def _with_all_parts(self, *layers: Obj) -> dict[str, Obj]:
        """Also the parts that `optional_values` leave out, for what holds of any rendering."""
        more = {} if self._parts.all_on == self._parts.values else {"all parts": self._parts.all_on}
        return {name: self._whole(base, *layers) for name, base in (self._bases() | more).items()}

    def _whole(self, *layers: Obj) -> Obj:
        if not (case := self._render(*layers))["objects"]:
            raise Blocked(f"the chart does not render: {case['refusal'] or case['crash']}")
        return case

    def _note(self, sweep: str, cases: Obj) -> str:
        self._context.observe(f"helm template and a dry run: {sweep}")
        self._context.recorder.note(sweep, cases)
        return sweep

    def _vary(self, sweep: str, others: Callable[[FieldPath, Any], Iterable[Any]]) -> Claim:
        """`others` gives the values to try, from a value's path and what it is now."""
        cases = {}
        for name, values in self._bases().items():
            base = self._render(values)
            for path, now in leaves(merged(self._defaults, values)):
                for value in others(path, now):
                    case, setting = self._render(values, nested(path, value)), ".".join(path)
                    case |= {"base": base, "setting": setting}
                    cases[f"{setting}={json.dumps(value)} on {name}"] = case
        if not cases:
            raise Unavailable(f"needs chart values for the sweep of {sweep}, and found none")
        return renderings.renderings_are_accepted(self._note(sweep, cases))

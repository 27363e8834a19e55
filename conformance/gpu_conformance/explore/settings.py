"""Drawing settings and field values that the operator under test offers."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from gpu_conformance.fleet.model import Role
from gpu_conformance.fleet.settings import settings_from
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj
from gpu_conformance.kube.schemas import blocks_of, fields_of, sample_of
from gpu_conformance.target.prepared import Target

TAINT_KEY = "team"
_LIMITS = [(1, 1), (1, "25%"), (2, 2), (1, 2), (0, "100%")]
# A setting that rests on a feature or a promise.
_NEEDS = {
    "precompiled": "precompiled",
    "vm_workloads": "vm-workloads",
    "mig_strategy": "mig",
    "service_monitor": "optional-monitoring",
    "reboots": "reboots",
}


class SettingsSource:
    def __init__(self, target: Target, random: Random) -> None:
        self._target, self._random = target, random
        self.operands = sorted(target.offers() & target.vendor.operands.keys())

    def some(self, chance: float) -> Obj:
        """Several at once, because a defect often needs two that change together."""
        drawn = {name: self._random.choice(values) for name, values in self._choices()}
        chosen = {name: value for name, value in drawn.items() if self._random.random() < chance}
        if chosen.get("enabled") == chosen.get("disabled"):
            chosen.pop("enabled", None)
        return {name: value for name, value in chosen.items() if self._is_offered(name, value)}

    def limits(self) -> Obj:
        parallel, unavailable = self._random.choice(_LIMITS)
        settings: Obj = {"upgrades": {"max_parallel": parallel, "max_unavailable": unavailable}}
        reboots = self._is_offered("reboots", True) and self._random.random() < 0.2
        return settings | ({"reboots": True} if reboots else {})

    def field(self, role: Role) -> tuple[str, Any]:
        """Any field of the CRD, with a value or with None. A block is only ever removed."""
        schema = self._target.spec_schema(self._target.vendor.kind(role))
        blocks: list[tuple[tuple[str, ...], Obj | None]] = [(p, None) for p, _ in blocks_of(schema)]
        path, field = self._random.choice([*fields_of(schema), *blocks])
        if field is None or self._random.random() < 0.2:
            return ".".join(path), None
        values = [True, False] if field.get("type") == "boolean" else field.get("enum")
        return ".".join(path), self._random.choice(values or [sample_of(field)])

    def _choices(self) -> Iterator[tuple[str, list[Any]]]:
        each_operand = [[name] for name in self.operands] or [[]]
        yield from ((name, each_operand) for name in ("enabled", "changed"))
        yield "tolerations", [[], [{"key": TAINT_KEY, "operator": "Exists"}]]
        yield "pod_labels", [{"release": name} for name in ("one", "two", "three")]
        yield "mig_strategy", ["single", "mixed"]
        # Each of these changes so much that it would crowd out the others.
        rare = ("auto_upgrade", "precompiled", "extras", "service_monitor", "vm_workloads")
        yield self._random.choice(rare), [True, False]
        yield from [("disabled", each_operand)] * (self._random.random() < 0.4)

    def _is_offered(self, name: str, value: Any) -> bool:
        if name in _NEEDS and _NEEDS[name] not in self._target.offers():
            return False
        with suppress(Unavailable):
            self._target.vendor.values(settings_from({name: value}))
            return True
        return False

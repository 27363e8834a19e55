"""How much of someone else's cluster goes into the evidence, which gets passed around."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpu_conformance.kube.objects import Obj, namespace_of

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Scope:
    # Namespaced objects are recorded in these alone.
    namespaces: Sequence[str]
    # Where all that there is comes from the harness; "" stands for cluster-wide objects.
    own: Collection[str] = ()
    _salt: bytes = field(default_factory=lambda: secrets.token_bytes(16), repr=False)

    def screened(self, obj: Obj) -> Obj:
        """Variables and arguments may hold passwords. A digest still shows when one changes."""
        return obj if namespace_of(obj) in self.own else dict(self._screen(obj))

    def _screen(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._screen(each) for each in value]
        if not isinstance(value, dict):
            return value
        kept = {key: self._screen(each) for key, each in value.items() if key != _LAST_APPLIED}
        for key in ("command", "args"):
            if isinstance(kept.get(key), list):
                kept[key] = [self._digest(each) for each in kept[key]]
        for variable in kept["env"] if isinstance(kept.get("env"), list) else ():
            if isinstance(variable, dict) and "value" in variable:
                variable["value"] = self._digest(variable["value"])
        return kept

    def _digest(self, text: object) -> str:
        return "hidden-" + hashlib.blake2s(str(text).encode(), key=self._salt).hexdigest()[:12]

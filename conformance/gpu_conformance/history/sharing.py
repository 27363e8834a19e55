"""Keeping a long history small: an object's versions share the parts that did not change."""

from gpu_conformance.kube.objects import Obj

_PARTS = ("metadata", "spec", "status")


class Sharing:
    """Nothing may alter an object afterwards, as that would alter its other versions."""

    def __init__(self) -> None:
        self._latest: dict[str, Obj] = {}

    def slim(self, obj: Obj) -> None:
        uid = obj["metadata"].get("uid")
        earlier, self._latest[uid] = self._latest.get(uid), obj
        for key in _PARTS if earlier else ():
            new, old = obj.get(key), earlier and earlier.get(key)
            if not (isinstance(new, dict) and isinstance(old, dict)):
                continue
            if new == old:
                obj[key] = old
            else:
                for field, value in new.items():
                    if field in old and value == old[field]:
                        new[field] = old[field]

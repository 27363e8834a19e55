"""Replacing the names in a snapshot, so that it tells nothing of whose cluster it shows.

Equal names get equal stand-ins, so selectors still select and owners still own.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

from gpu_conformance.redaction.digests import digest, own_text
from gpu_conformance.redaction.fields import ITEM, FieldPath, holds_labels

_WORD = re.compile(r"[\w][\w./-]*\w|\w")
_TRIVIAL = re.compile(r"true|false|\d{0,3}")
_NAME = re.compile(r"(^n|N)ame(s|space|Override)?$|Secrets$|^(secret|default|finalizers|keys)$")
_IMAGE = re.compile(r"(^i|I)mage(s|ID)?$|^(repository|registry)$")
_IMAGE_PARTS = re.compile(r"(?P<place>.*/)?(?P<name>[^:@]*)(?P<tag>.*)")
_TAG = re.compile(r"[:@]?(sha256:[0-9a-f]+|v?\d[\w.+-]*|)")
_RULES = ("taints", "tolerations", "matchExpressions", "matchFields")
# Their values describe a machine, and not its owner.
_OF_MACHINES = re.compile(
    r"feature\.node\.kubernetes\.io/(pci|system|kernel|cpu|amd)-.*"
    r"|(beta\.|node\.)?kubernetes\.io/(os|arch|instance-type)"
)


class Pseudonyms:
    def __init__(
        self,
        salt: bytes,
        public: str,
        private: Collection[str],
        is_operators: Callable[[str, object], bool],
    ) -> None:
        """A word of the `public` text or of the harness stays, unless it is among the `private`.

        `is_operators` tells the node labels that the operator writes.
        """
        self._salt, self._private, self._is_operators = salt, set(private), is_operators
        words = {*_WORD.findall(public), *_WORD.findall(own_text())}
        self._public = words | {word.rpartition("/")[0] for word in words}

    def always(self, text: str) -> str:
        return digest(text, self._salt).replace("hidden", "name")

    def name(self, text: str) -> str:
        is_public = text in self._public or _TRIVIAL.fullmatch(text) or text.startswith("hidden-")
        return text if is_public and text not in self._private else self.always(text)

    def label(self, key: str, value: Any) -> tuple[str, Any]:
        is_fact = _OF_MACHINES.fullmatch(key) or self._is_operators(key, value)
        if not isinstance(value, str) or (is_fact and value not in self._private):
            return key if is_fact else self._key(key), value
        return key if is_fact else self._key(key), self.name(value)

    def throughout(self, value: Any, path: FieldPath = ()) -> Any:
        """A copy of chart values, or of an object."""
        named = [each for each in path if each != ITEM]
        key = named[-1] if named else ""
        if isinstance(value, list):
            return [self.throughout(each, (*path, ITEM)) for each in value]
        if isinstance(value, dict):
            is_flat = not any(isinstance(each, dict | list) for each in value.values())
            if is_flat and (holds_labels(key) or key == "selector" or key.endswith("nnotations")):
                is_amounts = key in ("capacity", "allocatable", "limits", "requests")
                return value if is_amounts else dict(self.label(*each) for each in value.items())
            if key in _RULES and "key" in value:
                return self._rule(value)
            rename = self.name if key in ("data", "nodeModuleStatus") else str
            return {rename(k): self.throughout(v, (*path, k)) for k, v in value.items()}
        if not isinstance(value, str):
            return value
        if "://" in value or key.endswith("Selector"):
            return digest(value, self._salt)
        if _IMAGE.search(key) and key != "osImage":
            return self._image(value) if "mage" in key else self._place(value)
        if key == "mountPath" or key.lower().endswith(("version", "tag")):
            return value if _TAG.fullmatch(value) or key == "apiVersion" else self._path(value)
        return self.name(value) if _NAME.search(key) or value in self._private else value

    def _key(self, key: str) -> str:
        is_known = self._is_operators(key, "true") or key.startswith("node.kubernetes.io/")
        return key if is_known else self.name(key)

    def _rule(self, rule: dict[str, Any]) -> dict[str, Any]:
        key = rule["key"]
        renamed = rule | {"key": self.label(key, "true")[0]}
        if "value" in rule:
            renamed["value"] = self.label(key, rule["value"])[1]
        if "values" in rule:
            renamed["values"] = [self.label(key, each)[1] for each in rule["values"]]
        return renamed

    def _image(self, image: str) -> str:
        parts = _IMAGE_PARTS.fullmatch(image)
        assert parts
        place = f"{self._place(parts['place'][:-1])}/" if parts["place"] else ""
        tag = parts["tag"]
        return (
            place
            + self.name(parts["name"])
            + (tag if _TAG.fullmatch(tag) else f":{self.name(tag[1:])}")
        )

    def _place(self, repository: str) -> str:
        name = self.name(repository)
        return name if name == repository else f"registry.example/{name}"

    def _path(self, path: str) -> str:
        return "/".join(map(self.name, path.split("/")))

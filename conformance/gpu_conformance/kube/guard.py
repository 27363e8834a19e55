"""The interface through which an `Api` asks permission before it sends anything but a GET."""

from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import unquote

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.objects import Obj


class Unavailable(HarnessError):
    """This cluster cannot do, or may not be made to do, what a scenario needs. It is skipped."""


@dataclass(frozen=True)
class Write:
    method: str
    path: str
    # None if there is none, or it is not JSON. A guard may add to its metadata.
    body: Obj | None = None
    content_type: str = "application/json"
    # Parameters that a guard sets, over the caller's.
    query: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Address:
    """What a path points at."""

    collection: str
    plural: str
    namespace: str
    name: str
    part: str

    @classmethod
    def of(cls, path: str) -> "Address":
        words = path.strip("/").split("/")
        if any(unquote(word) in ("", ".", "..") or "/" in unquote(word) for word in words):
            raise Unavailable(f"{path} is not a plain path")
        start = 2 if words[0] == "api" else 3
        is_inside = words[start : start + 1] == ["namespaces"] and len(words) > start + 2
        namespace = words[start + 1] if is_inside else ""
        start += 2 * is_inside
        plural, name, part = [*words[start:], "", "", ""][:3]
        return cls("/" + "/".join(words[: start + 1]), plural, namespace, name, part)

    @property
    def path(self) -> str:
        """Of the object, without its subresource."""
        return f"{self.collection}/{self.name}"

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.plural}/{unquote(self.name) or '*'}{where}"


class Guard(Protocol):
    async def permit(self, write: Write) -> None:
        """Raises Unavailable to keep the request from being sent."""

    async def confirm(self, write: Write) -> None:
        """The server has accepted it."""

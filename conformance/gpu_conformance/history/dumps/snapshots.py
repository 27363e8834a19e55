"""The snapshot file: a List as kubectl prints it, whose first item holds what no object does."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError, TooLarge
from gpu_conformance.kube.objects import Obj
from gpu_conformance.userfiles.text import read_large_text

KIND = "Snapshot"
MOST_BYTES = 2**30


class Release(BaseModel):
    name: str
    chart: str
    version: str
    # As the user gave them. None if helm has no record of the release.
    values: dict[str, Any] | None = None


class Workload(BaseModel):
    """A running pod that has GPUs."""

    name: str
    namespace: str
    node: str
    labels: dict[str, str] = {}
    resources: dict[str, int]
    # The kind and the name of its controller.
    owner: tuple[str, str] | None = None
    has_local_storage: bool = False
    # The names of the disruption budgets that cover it.
    budgets: list[str] = []


class Budget(BaseModel):
    name: str
    namespace: str
    disruptions_allowed: int


class Named(BaseModel):
    """A ConfigMap or Secret that the values name. Its content is never saved."""

    sort: Literal["ConfigMap", "Secret"]
    name: str
    keys: list[str]


class Contents(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    # By the API server's clock, in seconds since the epoch.
    taken: float
    target: str
    namespace: str
    release: Release | None = None
    workloads: list[Workload] = []
    budgets: list[Budget] = []
    named: list[Named] = []
    # What the account was not allowed to read.
    unread: list[str] = []


@dataclass(frozen=True)
class Snapshot:
    contents: Contents
    objects: list[Obj]

    def as_text(self) -> str:
        """One object on each line."""
        first = {"apiVersion": "gpu-conformance/v1", "kind": KIND, "metadata": {"name": "snapshot"}}
        spec = self.contents.model_dump(mode="json", by_alias=True)
        items = ",\n".join(map(json.dumps, [first | {"spec": spec}, *self.objects]))
        return f'{{"apiVersion": "v1", "kind": "List", "items": [\n{items}\n]}}\n'


def contents_of(first: Obj, source: object) -> Contents:
    try:
        return Contents.model_validate(first.get("spec"))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        text = f"{source} is damaged, or needs a newer harness: {where}: {problem['msg']}"
        raise InputError(text) from None


@lru_cache(maxsize=1)
def read_snapshot(path: Path) -> Snapshot:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Looked for {path.absolute()}.")
    if path.stat().st_size > MOST_BYTES:
        raise TooLarge(f"{path}: larger than the limit of {MOST_BYTES // 2**30} GiB")
    try:
        first, *objects = json.loads(read_large_text(path))["items"]
        if first["kind"] != KIND or not all(o["kind"] and o["metadata"]["name"] for o in objects):
            raise ValueError("it begins with another kind of object")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        advice = "Make one with `gpu-conformance snapshot`"
        raise InputError(f"{path} is no whole snapshot ({error}). {advice}") from None
    return Snapshot(contents_of(first, path), objects)

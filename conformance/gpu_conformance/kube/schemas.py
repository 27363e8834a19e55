"""A CRD's schema, and dotted paths into it and into the documents that it describes."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, dig

FieldPath = tuple[str, ...]


def spec_schema(crd: Obj, kind: Kind) -> Obj:
    version = kind.api_version.rpartition("/")[2]
    served: Obj = next((each for each in crd["spec"]["versions"] if each["name"] == version), {})
    return dict(dig(served, "schema", "openAPIV3Schema", "properties", "spec", default={}))


def has_field(schema: Obj, path: str) -> bool:
    steps = (step for key in path.split(".") for step in ("properties", key))
    return dig(schema, *steps) is not None


def blocks_of(schema: Obj, above: FieldPath = ()) -> Iterator[tuple[FieldPath, Obj]]:
    """Each field that has fields of its own, with its schema."""
    for key, block in schema.get("properties", {}).items():
        if "properties" in block:
            yield (*above, key), block
            yield from blocks_of(block, (*above, key))


def nested(path: str | FieldPath, value: Any) -> Obj:
    """`nested("a.b", 1)` is `{"a": {"b": 1}}`."""
    for key in reversed(path.split(".") if isinstance(path, str) else path):
        value = {key: value} if key else value
    return dict(value)


def without(document: Obj, paths: Iterable[str]) -> Obj:
    rest = copy.deepcopy(document)
    for *above, key in (path.split(".") for path in paths):
        dig(rest, *above, default={}).pop(key, None)
    return rest


def leaves(document: Obj, above: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """A list is one leaf, and so is an empty mapping."""
    for key, value in document.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*above, key))
        else:
            yield (*above, key), value


def sample_of(schema: Obj) -> Any:
    """A value that the schema is likely to accept, and that is not its default."""
    if choices := schema.get("enum"):
        return next((each for each in choices if each != schema.get("default")), choices[0])
    match schema.get("type"):
        case "boolean":
            return not schema.get("default")
        case "integer" | "number":
            return max(schema.get("minimum", 0), schema.get("default", 0)) + 1
        case "array":
            return [sample_of(schema["items"])]
        case "object":
            fields = schema.get("properties") or {"key": schema.get("additionalProperties") or {}}
            return {key: sample_of(fields[key]) for key in schema.get("required") or [*fields][:1]}
    return "1"


def fields_of(schema: Obj, above: FieldPath = ()) -> Iterator[tuple[FieldPath, Obj]]:
    """Each field that has no fields of its own, with its schema. Deprecated ones are left out."""
    for key, field in schema.get("properties", {}).items():
        if "deprecated" not in field.get("description", "").lower():
            path = (*above, key)
            yield from fields_of(field, path) if "properties" in field else [(path, field)]


def texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text, after the key that it is under."""
    if isinstance(value, dict):
        yield from (found for name, each in value.items() for found in texts_in(each, name))
    elif isinstance(value, list):
        yield from (found for each in value for found in texts_in(each, key))
    elif isinstance(value, str):
        yield key, value


def choices_in(schema: Obj | list[Any]) -> Iterator[str]:
    """The words among which the CRDs let a user choose."""
    if isinstance(schema, dict) and isinstance(schema.get("enum"), list):
        yield from map(str, schema["enum"])
    for part in schema.values() if isinstance(schema, dict) else schema:
        if isinstance(part, dict | list):
            yield from choices_in(part)

"""The one reader of files that users write. Each refusal names the file, the line and a remedy."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.userfiles.explain import describe, explain
from gpu_conformance.userfiles.shapes import Converter
from gpu_conformance.userfiles.text import read_text
from gpu_conformance.userfiles.tree import Node, Problem, parse

__all__ = ["FileModel", "key_lines", "load", "load_values"]

_SHOWN_PROBLEMS = 20


class FileModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


M = TypeVar("M", bound=BaseModel)


def load(path: Path, model: type[M]) -> M:
    root = _read(path)
    converter = Converter()
    try:
        return model.model_validate(converter.convert(root, [model]))
    except ValidationError as error:
        problems = explain(error, root, converter.known_keys)
    # The other complaints are about a format that this harness does not know.
    problems = [p for p in problems if "needs a newer harness" in p] or problems
    lines = [f"{path}:{problem}" for problem in problems[:_SHOWN_PROBLEMS]]
    if len(problems) > len(lines):
        lines.append(f"and {len(problems) - len(lines)} more")
    raise InputError("\n".join(lines))


def load_values(path: Path) -> dict[str, Any]:
    """Free-form helm values, ready for `json.dumps`."""
    root = _read(path)
    if not isinstance(root.value, dict):
        found = describe(root)
        raise InputError(f"{path}:{root.line}: expected `key: value` lines, found {found}.")
    values: dict[str, Any] = Converter().convert(root, [Any])
    return values


def key_lines(path: Path, section: str) -> dict[str, int]:
    """The line of each key in a top-level section, for a mistake that shows only later."""
    root = _read(path)
    found = root.value.get(section) if isinstance(root.value, dict) else None
    return dict(found.key_lines) if found else {}


def _read(path: Path) -> Node:
    try:
        return parse(read_text(path)) or Node(1, {})
    except Problem as problem:
        raise InputError(f"{path}:{problem}") from None

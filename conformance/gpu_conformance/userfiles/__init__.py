"""The one reader of files that users write. Each refusal names the file, the line and a remedy."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.userfiles.explain import describe, explain
from gpu_conformance.userfiles.shapes import Converter
from gpu_conformance.userfiles.text import read_text
from gpu_conformance.userfiles.tree import Node, Problem, json_as_yaml, parse
from gpu_conformance.userfiles.versions import damaged_versions

__all__ = ["FileModel", "key_lines", "load", "read_values"]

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
    raise _refusal(path, problems)


def read_values(path: Path) -> str:
    """The text of a helm values file, checked. What it means is left to helm."""
    text = json_as_yaml(read_text(path))
    root = _parse(path, text)
    if not isinstance(root.value, dict):
        found = describe(root)
        raise InputError(f"{path}:{root.line}: expected `key: value` lines, found {found}.")
    if problems := list(dict.fromkeys(map(str, damaged_versions(root)))):
        raise _refusal(path, problems)
    return text


def key_lines(path: Path, section: str) -> dict[str, int]:
    """The line of each key in a top-level section, for a mistake that shows only later."""
    root = _read(path)
    found = root.value.get(section) if isinstance(root.value, dict) else None
    return dict(found.key_lines) if found else {}


def _read(path: Path) -> Node:
    return _parse(path, read_text(path))


def _parse(path: Path, text: str) -> Node:
    try:
        return parse(text) or Node(1, {})
    except Problem as problem:
        raise InputError(f"{path}:{problem}") from None


def _refusal(path: Path, problems: list[str]) -> InputError:
    lines = [f"{path}:{problem}" for problem in problems[:_SHOWN_PROBLEMS]]
    if len(problems) > len(lines):
        lines.append(f"and {len(problems) - len(lines)} more")
    return InputError("\n".join(lines))

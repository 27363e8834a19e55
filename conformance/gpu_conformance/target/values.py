"""Chart values in the form that helm takes them: the texts of files, and `--set` words.

The user's are never parsed and written out again. That would change their types and merges.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpu_conformance.kube.objects import Obj
from gpu_conformance.kube.schemas import FieldPath, nested

# One `key=value` of a `--set` word. Commas part them, unless escaped or in a `{list}`.
_ASSIGNMENT = re.compile(
    r"(?P<key>(?:\\.?|[^\\=])+|(?==))(?:=(?:\{(?:\\.?|[^\\}])*\}|(?:\\.?|[^\\,])*))?,?", re.DOTALL
)
_KEY_PART = re.compile(r"((?:\\.?|[^\\.\[])*)([.\[]?)", re.DOTALL)


@dataclass(frozen=True)
class ValuesFile:
    # For messages.
    name: str
    text: str

    @classmethod
    def of(cls, data: Obj) -> "ValuesFile":
        """Helm reads JSON as YAML, which has no surrogate pairs and more kinds of line break."""
        text = json.dumps(data, ensure_ascii=False)
        return cls("values", re.sub("[^ -~]", lambda found: f"\\U{ord(found[0]):08x}", text))


@dataclass(frozen=True)
class Values:
    """Later files win over earlier ones, and `settings` over all files."""

    files: tuple[ValuesFile, ...] = ()
    settings: tuple[str, ...] = ()

    def overlaid(self, layer: Obj) -> "Values":
        """With the layer on top. As `--set` outranks any file, what the layer replaces is unset."""
        if not layer:
            return self
        assignments = [each for word in self.settings for each in _ASSIGNMENT.finditer(word)]
        paths = [_path(each["key"]) for each in assignments]
        replaced = {path for path in paths if _replaces(layer, path)}
        kept = [
            each[0]
            for each, path in zip(assignments, paths, strict=True)
            if not any(path[: len(above)] == above for above in replaced)
        ]
        # What an earlier file had in those places must stay hidden.
        blanks = [nested(path, None) for path in sorted(replaced) if _is_mapping(layer, path)]
        files = (*self.files, *map(ValuesFile.of, (*blanks, layer)))
        return Values(files, tuple(kept) if replaced else self.settings)

    def with_settings(self, *words: str) -> "Values":
        return replace(self, settings=(*self.settings, *words))

    def write_files(self, folder: Path) -> list[Path]:
        """They may hold secrets, so the folder must be private."""
        paths = [folder / f"values-{number}.yaml" for number in range(len(self.files))]
        for path, file in zip(paths, self.files, strict=True):
            path.write_bytes(file.text.encode())
        return paths

    def set_flags(self) -> list[str]:
        return [f"--set={word}" for word in self.settings]


def _path(key: str) -> FieldPath:
    """It ends at the first list, since a layer can only replace a list as a whole."""

    def parts() -> Iterator[str]:
        for part in _KEY_PART.finditer(key):
            yield re.sub(r"\\(.?)", r"\1", part[1], flags=re.DOTALL)
            if part[2] != ".":
                return

    return tuple(parts())


def _replaces(layer: Any, path: FieldPath) -> bool:
    """Whether the layer has a value at the path, or one above it that is no mapping."""
    if not path or not isinstance(layer, Mapping):
        return True
    return path[0] in layer and _replaces(layer[path[0]], path[1:])


def _is_mapping(layer: Any, path: FieldPath) -> bool:
    return isinstance(layer, Mapping) and (not path or _is_mapping(layer[path[0]], path[1:]))

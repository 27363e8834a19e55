"""A digest that tells two builds of an operator apart, where it runs from no image."""

import hashlib
import shutil
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from gpu_conformance.target.file import TargetFile


def code_digest(target: TargetFile, folder: Path) -> str | None:
    """Of the entry point's top-level package, or of the command's program and scripts."""
    operator, files = target.operator, dict[str, Path]()
    if operator.python:
        places = [*(str(folder / each) for each in target.python_path), *sys.path]
        spec = PathFinder.find_spec(operator.python.partition(":")[0].partition(".")[0], places)
        for root in map(Path, (spec and spec.submodule_search_locations) or ()):
            files |= {str(each.relative_to(root)): each for each in root.rglob("*.py")}
        if spec and spec.origin and not files:
            files = {"": Path(spec.origin)}
    for number, word in enumerate(operator.command):
        found = folder / word if number or "/" in word else Path(shutil.which(word) or "")
        files |= {str(number): found} if found.is_file() else {}
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"sha256:{digest.hexdigest()}" if files else None

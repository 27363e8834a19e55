"""Reading a dump: what kubectl printed of a cluster, in files or in a must-gather folder."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from gpu_conformance.errors import InputError, TooLarge
from gpu_conformance.history.dumps.described import nodes_in
from gpu_conformance.history.dumps.listings import objects_in
from gpu_conformance.history.dumps.trimming import trimmed
from gpu_conformance.kube.objects import Obj, key_of
from gpu_conformance.userfiles.text import read_large_text

MOST_BYTES = 4 * 2**30
_START_BYTES = 2**16
_API_VERSION = re.compile(r'^\W{0,2}apiVersion:|"apiVersion": ?"', re.MULTILINE)
_SUFFIXES = (".yaml", ".yml", ".json")
# NVIDIA's must-gather script saves nodes only as `kubectl describe` prints them.
_DESCRIBED_NODES = "gpu_nodes.descr"


def read_dump(paths: Sequence[Path], kinds: Collection[str]) -> list[Obj]:
    """The objects of these kinds. Of one that is there twice, the later counts."""
    files = [file for path in paths for file in _files_in(path)]
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise TooLarge(f"the dump is larger than the limit of {MOST_BYTES // 2**30} GiB")

    def kept(obj: Obj) -> Obj | None:
        return trimmed(obj) if obj["kind"] in kinds else None

    found: dict[object, Obj] = {}
    for file in sorted(files, key=lambda file: file.name != _DESCRIBED_NODES):
        text = read_large_text(file)
        try:
            for obj in nodes_in(text) if file.name == _DESCRIBED_NODES else objects_in(text, kept):
                found[obj["kind"], key_of(obj)] = obj
        except ValueError as error:
            raise InputError(f"{file}: {error}") from None
    return list(found.values())


def is_kubectl_output(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    return bool(_API_VERSION.search(start.decode(json.detect_encoding(start), errors="replace")))


def _files_in(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Looked for {path.absolute()}.")
    if not path.is_dir():
        yield path
        return
    for each in sorted(filter(Path.is_file, path.rglob("*"))):
        if each.suffix.lower() in _SUFFIXES or each.name == _DESCRIBED_NODES:
            yield each

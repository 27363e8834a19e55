"""The objects in what `kubectl get -o yaml` or `-o json` prints.

A list may hold gigabytes, so each item is trimmed as soon as it has been parsed.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import ryaml

from gpu_conformance.kube.objects import Obj

Keep = Callable[[Obj], Obj | None]

# What kubectl writes to standard error, which people often save along with the rest.
_REMARK = re.compile(
    r"^(Warning: |[EWI]\d{4} \d\d:|No resources found|error: |Error from server).*", re.MULTILINE
)
_UNINDENTED = re.compile(r"^[^\s#]", re.MULTILINE)
_WORD = re.compile(r"\S")
_ADVICE = "Give what `kubectl get -o yaml` or `-o json` prints"


def objects_in(text: str, keep: Keep) -> Iterator[Obj]:
    """Raises ValueError, with the line."""
    text = _REMARK.sub("", text)
    is_json = (first := _WORD.search(text)) and first[0] == "{"
    for document in _json_documents(text, keep) if is_json else _yaml_documents(text, keep):
        if not (_is_object(document) or _is_list(document)):
            raise ValueError(f"this is no object of Kubernetes. {_ADVICE}.")
        yield from filter(None, (document["items"] or ()) if _is_list(document) else [document])


def _is_object(value: Any) -> bool:
    metadata = value.get("metadata") if isinstance(value, dict) and "kind" in value else None
    return isinstance(metadata, dict) and isinstance(metadata.get("name"), str)


def _is_list(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("items", 0), list | None)


def _kept(value: Any, keep: Keep) -> Any:
    """An empty list stands for an object that is of no use."""
    if _is_list(value):
        return {"items": [each for item in value["items"] or () for each in _listed(item, keep)]}
    return (keep(value) or {"items": []}) if _is_object(value) else value


def _listed(item: Any, keep: Keep) -> list[Obj]:
    if _is_list(found := _kept(item, keep)):
        return list(found["items"])
    if not _is_object(found):
        raise ValueError(f"an item of the list has no kind or no name. {_ADVICE}.")
    return [found]


def _json_documents(text: str, keep: Keep) -> Iterator[Any]:
    decoder = json.JSONDecoder(object_hook=lambda o: _kept(o, keep) if "kind" in o else o)
    position = 0
    while word := _WORD.search(text, position):
        document, position = decoder.raw_decode(text, word.start())
        yield _kept(document, keep)


def _yaml_documents(text: str, keep: Keep) -> Iterator[Any]:
    """kubectl does not indent the items of a list, so each can be parsed by itself."""
    starts = [found.start() for found in _UNINDENTED.finditer(text)]
    keys: list[str] = []
    began, is_in_items = 0, False
    for start, end in pairwise([*starts, len(text), len(text)]):
        block = text[start:end]
        if is_in_items and block.startswith("- "):
            yield _kept({"items": _parsed(block, text, start)}, keep)
            continue
        # Files that were joined with `cat` have no line between their documents.
        is_next = block.startswith("apiVersion:") and any(k.startswith("apiVersion:") for k in keys)
        if not block or block.startswith("---") or is_next:
            if document := _parsed("".join(keys), text, began):
                yield _kept(document, keep)
            keys = []
        if not block.startswith("---"):
            began, is_in_items = began if keys else start, block.rstrip() == "items:"
            keys.append(block)


def _parsed(part: str, text: str, start: int) -> Any:
    try:
        return ryaml.loads(part) if part.strip() else None
    except ryaml.InvalidYamlError as error:
        line = text.count("\n", 0, start) + 1
        raise ValueError(f"in the YAML that begins at line {line}: {error}. {_ADVICE}.") from None

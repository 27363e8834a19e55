"""Which fields of chart values and Kubernetes objects stay readable. All others are free text."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

# The keys that lead to a value. ITEM stands for any index of a list.
FieldPath = tuple[str, ...]
ITEM = "[]"

# Below these keys everything is free text, whatever the keys further down are called.
_FREE = re.compile(
    r"(^e|[a-z]E)nv(s|Vars|ironment)?$|(^a|A)(rgs|rguments|nnotations)$|(^c|C)ommands?$"
    r"|^(string|binary)?[dD]ata$|^httpHeaders$"
)
# Below these keys Kubernetes has only names, labels and fixed words.
_REFERENCES = frozenset(
    ("affinity", "envFrom", "ownerReferences", "selector", "taints", "tolerations", "valueFrom")
)
_LABELS = re.compile(r"(^l|L)abels$|Selector$|^(allocatable|capacity|limits|requests)$")
_NAMES = re.compile(
    r"(^n|N)ame(s|space|Override)?$|(^v|V)ersion$|(^i|I)mages?$|Selector$"
    r"|^(repository|registry|tag|digest|imagePullSecrets|uid|finalizers|mountPath)$"
    # Fields with a fixed set of words, which verdicts read or Kubernetes fills in.
    r"|^(kind|type|status|state|phase|reason|protocol|scheme|defaultWorkload|maxUnavailable)$"
    r"|(^s|S)trategy$|(Policy|Type|Class)$|Time(stamp)?$|^(started|finished)At$|^(boot|container|image)ID$"
)
# A name, a label, a selector or an image. It has no room for a login or a sentence.
_NAME_LIKE = re.compile(r"(?!https?:)[\w.:/+%=!,-]*(@sha256:[0-9a-f]+)?")
# `single` and `mixed` say how partitions are advertised, and may be given as arguments.
_SWITCH_OR_COUNT = re.compile(r"true|false|single|mixed|\d{0,3}")
_AMOUNT = re.compile(r"\d{1,4}(\.\d+)?(%|[smhkMGT]|ms|[KMGT]i)?")


def is_readable(path: FieldPath, text: str) -> bool:
    if is_free(path):
        return bool(_SWITCH_OR_COUNT.fullmatch(text))
    is_name = holds_names(path) and is_name_like(text)
    return bool(is_name or _SWITCH_OR_COUNT.fullmatch(text) or _AMOUNT.fullmatch(text))


def holds_labels(key: str) -> bool:
    return bool(_LABELS.search(key))


def is_name_like(text: str) -> bool:
    return bool(_NAME_LIKE.fullmatch(text))


@lru_cache(maxsize=8192)
def is_free(path: FieldPath) -> bool:
    """Whether it is a variable's value, an argument, an annotation or a ConfigMap's data."""
    for depth, key in enumerate(path):
        if _FREE.search(key):
            below = path[depth + 1 :]
            return below != (ITEM, "name") and below[:2] != (ITEM, "valueFrom")
    return False


@lru_cache(maxsize=8192)
def holds_names(path: FieldPath) -> bool:
    parent, key = ("", "", *(each for each in path if each != ITEM))[-2:]
    is_named = _NAMES.search(key) or _LABELS.search(parent) or not _REFERENCES.isdisjoint(path)
    return bool(is_named) and not is_free(path)


def free_text_in(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from free_text_in(each, (*path, str(key)))
    elif isinstance(value, list):
        for each in value:
            yield from free_text_in(each, (*path, ITEM))
    elif (text := _as_text(path, value)) and not is_readable(path, text):
        yield path, text


def with_free_text(
    value: Any, replace: Callable[[FieldPath, str], str], path: FieldPath = ()
) -> Any:
    """A copy of the value, in which each free text has been through `replace`."""
    if isinstance(value, dict):
        return {key: with_free_text(v, replace, (*path, str(key))) for key, v in value.items()}
    if isinstance(value, list):
        return [with_free_text(each, replace, (*path, ITEM)) for each in value]
    if (text := _as_text(path, value)) and not is_readable(path, text):
        replaced = replace(path, text)
        return value if replaced == text else replaced
    return value


def _as_text(path: FieldPath, value: object) -> str | None:
    """A number counts as text where a chart would quote it, as in a variable's value."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) in (int, float) and is_free(path) else None

"""The values in a word of helm's `--set`, such as `env[0].value=x,tags={a,b}`."""

import re
from collections.abc import Callable, Iterator

from gpu_conformance.redaction.fields import ITEM, FieldPath, is_free, is_readable

_ASSIGNMENT = re.compile(
    r"(?P<key>(?:\\.|[^\\=,])*=)?(?:\{(?P<list>(?:\\.|[^\\}])*)\}|(?P<one>(?:\\.?|[^\\,])*))",
    re.DOTALL,
)
_ELEMENT = re.compile(r"(?:\\.?|[^\\,])+", re.DOTALL)
_KEY_PART = re.compile(r"\[\d+\]|(?:\\.|[^\\.\[=])+", re.DOTALL)


def free_text_in_word(word: str) -> Iterator[tuple[FieldPath, str]]:
    return ((path, text) for path, text, _ in _values(word) if not is_readable(path, text))


def word_with_free_text(word: str, replace: Callable[[str], str]) -> str:
    for path, text, (start, end) in reversed(list(_values(word))):
        if not is_readable(path, text) and (replaced := replace(text)) != text:
            word = word[:start] + replaced + word[end:]
    return word


def _values(word: str) -> Iterator[tuple[FieldPath, str, tuple[int, int]]]:
    for found in _ASSIGNMENT.finditer(word):
        parts = _KEY_PART.findall(found["key"] or "")
        path = tuple(ITEM if part.startswith("[") else _unescaped(part) for part in parts)
        if found["list"] is not None:
            for element in _ELEMENT.finditer(word, *found.span("list")):
                yield (*path, ITEM), _unescaped(element[0]), element.span()
        elif found["one"] not in ("", "null") and not _is_number(path, found["one"]):
            yield path, _unescaped(found["one"]), found.span("one")


def _is_number(path: FieldPath, text: str) -> bool:
    """As helm types it. In a variable's value, a number is free text all the same."""
    return bool(re.fullmatch(r"-?[1-9]\d{0,17}", text)) and not is_free(path)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.?)", r"\1", text, flags=re.DOTALL)

"""What unquoted text stands for: what it does to helm, unless that would damage a version."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, bool | None] = {
    spelling: meaning
    for words, meaning in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_INTEGER = re.compile(r"[-+]?([0-9]+|0x[0-9a-f]+|0o[0-7]+|0b[01]+)", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?", re.IGNORECASE)
_VERSION_KEY = re.compile(r"(version|tag)$", re.IGNORECASE)
_LONGEST_NUMBER = 64


def resolve(text: str, *, octal: bool) -> Scalar:
    """With `octal`, 0644 is 420 as in helm; without, it is 644."""
    if text in _WORDS:
        return _WORDS[text]
    if text.startswith("_") or len(text) > _LONGEST_NUMBER:
        return text
    digits = text.replace("_", "")
    if octal and _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 10 if digits.lstrip("+-").isdigit() else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def helm_value(text: str, key: str) -> Scalar:
    """For chart values inside a target file."""
    value = resolve(text, octal=True)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if _VERSION_KEY.search(key):
        return text
    dotted = re.fullmatch(r"[0-9]+\.[0-9]+", text)
    return text if dotted and text not in (repr(value), f"{value:.16f}".rstrip("0")) else value

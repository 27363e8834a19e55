"""Keeping text from a cluster, a log or a user's file from acting on whatever shows it."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

# Controls, line separators, direction overrides, and what XML or UTF-8 cannot carry.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[a-z_]+:)|(?<=www)\.")


def printable(text: str) -> str:
    """Line ends and tabs stay; ESC becomes the four characters `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def markdown_inline(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def markdown_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def some(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _printable_if_text(value: Any) -> Any:
    return printable(value) if isinstance(value, str) else value


def _one_line_if_text(value: Any) -> Any:
    return one_line(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_printable_if_text)]
Line = Annotated[str, BeforeValidator(_one_line_if_text)]

"""Turns a file's bytes into text, whichever editor or shell saved it."""

import json
import re
from pathlib import Path

from gpu_conformance.errors import InputError

MAX_BYTES = 4 * 2**20

# Stands for bytes that were not text. They are harmless in a comment and refused in a value.
UNDECODABLE = "\ufffd"

_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Looked for {path.absolute()}.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a YAML or JSON file.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB.")
    text = _decoded(data)
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{path}:{line}: control character U+{ord(control[0]):04X}. "
            "Remove it, or save the file as UTF-8 text."
        )
    return text


def read_large_text(path: Path) -> str:
    """For a program's output, whose size the caller has checked."""
    try:
        return _decoded(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def _decoded(data: bytes) -> str:
    text = data.decode(json.detect_encoding(data), errors="replace").removesuffix("\x1a")
    del data
    # Files that were joined with `cat` have a mark at the start of each part.
    return re.sub("(?m)^\ufeff+", "", text.replace("\r\n", "\n").replace("\r", "\n"))

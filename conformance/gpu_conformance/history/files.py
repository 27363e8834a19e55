"""A history on disk: a header line, then one JSON line per entry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from gpu_conformance.errors import InputError
from gpu_conformance.history.entries import SCHEMA, Entry, Header, History
from gpu_conformance.history.migration import migrated
from gpu_conformance.history.sharing import Sharing
from gpu_conformance.kube import fast_json


def header_line(header: Header) -> bytes:
    return json.dumps(asdict(header)).encode() + b"\n"


def entry_line(entry: Entry) -> bytes:
    fields = {"n": entry.n, "t": entry.t, "rv": entry.rv, "type": entry.type, "data": entry.data}
    return fast_json.dumps(fields) + b"\n"


def read_history(path: Path) -> History:
    """A last line that a killed run left unfinished is dropped; other damage is an error."""
    number, sharing = 1, Sharing()
    try:
        with path.open("rb") as lines:
            fields = json.loads(lines.readline())
            if fields["schema"] > SCHEMA:
                raise InputError(f"{path}: format {fields['schema']} needs a newer harness")
            history = History(Header(**fields | {"schema": SCHEMA}))
            for number, line in enumerate(lines, start=2):
                if not line.endswith(b"\n"):
                    break
                entry = Entry(**fast_json.loads(line))
                if entry.n != number - 2:
                    raise ValueError(f"entry {number - 2} is missing")
                if entry.type == "object":
                    sharing.slim(entry.data["object"])
                history.entries.append(entry)
        if fields["schema"] == 1:
            history.entries = list(migrated(history.entries))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}:{number}: the history is damaged: {error}") from error
    return history


class HistoryFile:
    """After a failure it writes nothing more, so the history has no end and no hole."""

    def __init__(self, path: Path, header: Header) -> None:
        self.trouble: str | None = None
        self._path = path
        self._file: BinaryIO | None = None
        with self._noting_trouble():
            self._file = path.open("wb")
            self._file.write(header_line(header))
            self._file.flush()

    def write(self, entry: Entry, at_once: bool) -> None:
        if self._file and not self.trouble:
            with self._noting_trouble():
                self._file.write(entry_line(entry))
                if at_once:
                    self._file.flush()

    def close(self) -> None:
        if self._file:
            with self._noting_trouble():
                self._file.close()

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.trouble = f"cannot write to {self._path.parent}: {error.strerror}"

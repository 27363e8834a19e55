"""A history on disk: a header line, then one JSON line per entry."""

import json
from dataclasses import asdict
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.history.entries import SCHEMA, Entry, Header, History


def header_line(header: Header) -> str:
    return json.dumps(asdict(header)) + "\n"


def entry_line(entry: Entry) -> str:
    fields = {"n": entry.n, "t": entry.t, "rv": entry.rv, "type": entry.type, "data": entry.data}
    return json.dumps(fields, separators=(",", ":")) + "\n"


def read_history(path: Path) -> History:
    """A last line that a killed run left unfinished is dropped; other damage is an error."""
    number = 1
    try:
        with path.open("rb") as lines:
            fields = json.loads(lines.readline())
            if fields["schema"] > SCHEMA:
                raise InputError(f"{path}: format {fields['schema']} needs a newer harness")
            history = History(Header(**fields))
            for number, line in enumerate(lines, start=2):
                if not line.endswith(b"\n"):
                    break
                entry = Entry(**json.loads(line))
                if entry.n != number - 2:
                    raise ValueError(f"entry {number - 2} is missing")
                history.entries.append(entry)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path}:{number}: the history is damaged: {error}") from error
    return history

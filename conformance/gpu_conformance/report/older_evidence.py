"""Redacting evidence from before release 0.3.0, which took out only what looked like a secret."""

import json
import re
import secrets
import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_conformance.errors import InputError
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.files import entry_line, header_line, read_history
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.machine import role_of
from gpu_conformance.redaction.command import free_text_in_command
from gpu_conformance.redaction.digests import Digests, digest
from gpu_conformance.redaction.evidence import (
    redacted_entry,
    redacted_foreign_object,
    redacted_log,
)
from gpu_conformance.redaction.fields import FieldPath, free_text_in, with_free_text
from gpu_conformance.report import own_files
from gpu_conformance.report.facts import RunFacts, redacted_facts

_GUESSED = "[redacted]"


class OlderEvidence:
    def __init__(self, facts: RunFacts) -> None:
        self._facts = facts
        self._salt = secrets.token_bytes(16)
        self._program, *self._arguments = (facts.local_program or "").split(" ")
        self._given = {
            *free_text_in(facts.values),
            *free_text_in({"args": self._arguments}),
            *free_text_in_command(facts.command),
        }
        self._digests = Digests.of(self._salt, self._given)
        # Then the facts no longer say what the secrets were, but the objects may.
        self._has_guessed = _GUESSED in json.dumps(facts.values)
        self._is_foreign = facts.backend == "existing" and not facts.chart

    def redact(self, evidence: Path, into: Path) -> bool:
        """Writes a redacted copy, unless there is nothing to redact."""
        paths = own_files.stored(evidence)
        histories = [path for path in paths if path.suffix == ".jsonl"]
        if not (self._digests or self._is_foreign) and all(map(_has_ended, histories)):
            return False
        shutil.copyfile(evidence / own_files.PLAN, into / own_files.PLAN)
        (into / own_files.FACTS).write_bytes(self._redacted_facts(evidence / own_files.FACTS))
        for path in histories:
            try:
                history = read_history(path)
            except InputError:
                (into / path.name).write_bytes(self._redacted_lines(path))
                continue
            digests = self._digests
            if self._has_guessed or not _has_ended(path):
                digests = Digests.of(self._salt, {*self._given, *_in_objects(history)})
            with (into / path.name).open("wb") as file:
                file.write(header_line(history.header))
                file.writelines(entry_line(self._redacted(e, digests)) for e in history.entries)
            if (log := path.with_suffix(".log")).is_file():
                text = redacted_log(log.read_bytes().decode(errors="replace"), digests)
                (into / log.name).write_bytes(text.encode())
        return True

    def _redacted_facts(self, path: Path) -> bytes:
        stored = json.loads(path.read_bytes())
        stored |= redacted_facts(stored, self._digests) | {"free_text": "digests"}
        if self._arguments:
            shown = map(self._digests.hide_whole, self._arguments)
            stored["local_program"] = " ".join([self._program, *shown])
        return json.dumps(stored, indent=1).encode() + b"\n"

    def _redacted(self, entry: Entry, digests: Digests) -> Entry:
        data = redacted_entry(entry.type, entry.data, digests)
        if entry.type == "object" and self._is_foreign and not role_of(data["object"]):
            data = data | {"object": redacted_foreign_object(data["object"], self._salt)}
        return replace(entry, data=data)

    def _redacted_lines(self, damaged: Path) -> bytes:
        """It stays damaged, and so inconclusive. A line that is no JSON is not kept."""
        header, *lines = damaged.read_bytes().splitlines(keepends=True) or [b""]

        def redacted(line: bytes) -> bytes:
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                return b"damaged\n"
            hidden = with_free_text(value, lambda _, text: digest(text, self._salt))
            return json.dumps(hidden).encode() + b"\n"

        return b"".join([header, *map(redacted, lines)])


def _has_ended(history: Path) -> bool:
    """A history was searched for secrets only once its scenario had ended."""
    with history.open("rb") as file:
        last = b"".join(deque(file, maxlen=1))
    return bool(re.match(rb'\{[^{]*"type": ?"end".*\n', last))


def _in_objects(history: History) -> Iterator[tuple[FieldPath, str]]:
    """All free text, but that in which a checker looks for a word of the harness's."""
    arguments = [each.arguments for each in history.expectations()]
    sought = list(_mentions(arguments))
    for obj in (entry.data["object"] for entry in history.of_type("object")):
        if not role_of(obj):
            given = {key: value for key, value in obj.items() if key != "status"}
            for path, text in free_text_in(given):
                if not any(word in text for word in sought):
                    yield path, text


def _mentions(value: Obj | list[Any]) -> Iterator[str]:
    if isinstance(value, dict) and value.get("aspect") == "mention":
        yield value["value"]
    for part in value.values() if isinstance(value, dict) else value:
        if isinstance(part, dict | list):
            yield from _mentions(part)

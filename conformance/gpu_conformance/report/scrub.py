"""Taking secrets out of the files of an evidence folder, in place."""

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from gpu_conformance.kube import fast_json
from gpu_conformance.node.machine import role_of
from gpu_conformance.report.secrets import HIDDEN, Secrets

_KEY_BEGINS = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?!.*-----END )")
_KEY_BODY = re.compile(r"[\w+/=]+|-----END .*")


class Scrubber:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._done: set[Path] = set()
        # The containers whose log is in the middle of a private key.
        self._in_key: set[str] = set()

    def folder(self, evidence: Path) -> None:
        for history in sorted(evidence.glob("*.jsonl")):
            self.scenario(history)

    def scenario(self, history: Path) -> None:
        """The history comes first: it teaches the secrets that the log may hold."""
        if history not in self._done:
            _rewrite(history, self._entry)
            _rewrite(history.with_suffix(".log"), self._log_line)
            self._done.add(history)

    def _entry(self, line: str) -> str:
        try:
            entry = fast_json.loads(line)
            data = entry["data"]
            if entry["type"] == "expect" or ("object" in data and role_of(data["object"])):
                return line
        except (ValueError, LookupError, TypeError, RecursionError):
            # The header is kept; a line that a kill left unfinished is never read.
            return line if line.endswith("\n") else ""
        # A note's `value` is read by checkers, unlike a variable's.
        fields = {"note": data["value"]} if entry["type"] == "note" else data
        cleaned = self._secrets.data(fields)
        if cleaned == fields:
            return line
        cleaned = self._secrets.data(cleaned)
        entry["data"] = data | {"value": cleaned["note"]} if entry["type"] == "note" else cleaned
        return json.dumps(entry, separators=(",", ":")) + "\n"

    def _log_line(self, line: str) -> str:
        *prefix, text = line.removesuffix("\n").split(" ", 2)
        source = prefix[-1] if prefix else ""
        if source in self._in_key and _KEY_BODY.fullmatch(text.strip()):
            if text.strip().startswith("-----END"):
                self._in_key.discard(source)
            text = HIDDEN
        elif _KEY_BEGINS.search(text):
            self._in_key.add(source)
        else:
            self._in_key.discard(source)
        return " ".join([*prefix, self._secrets.text(text)]) + "\n"


def _rewrite(path: Path, clean: Callable[[str], str]) -> None:
    """It needs room on the disk only for a file that holds a secret."""
    if not path.is_file():
        return
    with path.open("rb+") as lines:
        for line in lines:
            if (cleaned := clean(line.decode(errors="replace")).encode()) != line:
                break
        else:
            return
        if not cleaned:
            lines.truncate(lines.tell() - len(line))
            return
        draft = Path(shutil.copyfile(path, path.with_name(f"{path.name}.scrubbed")))
        with draft.open("ab") as rest:
            rest.truncate(lines.tell() - len(line))
            rest.write(cleaned)
            rest.writelines(clean(each.decode(errors="replace")).encode() for each in lines)
    draft.replace(path)

"""Finding secrets, by their names, their shapes, or having seen them, and taking them out.

Nothing that a checker reads is touched, so that a verdict is the same before and after.
"""

import base64
import json
import re
import shlex
from contextlib import suppress
from functools import lru_cache
from typing import Any

from gpu_conformance.kube import fast_json
from gpu_conformance.target.prepared import Target

HIDDEN = "[redacted]"

_SECRET_WORD = re.compile(
    r"(passw(or)?d|passphrase|secret|token|credential|dockerconfigjson|apikey)s?(_|$)"
    r"|(^|_)(pass|pwd|auth|authorization|creds)$|_key(_data|_base64)?$"
)
# Of a secret, but not secret.
_REFERENCE = re.compile(
    r"(^|_)(name|ref|path|file|dir|seconds|ttl|enabled|pull_secrets?)$"
    r"|(topology|label|taint|annotation)_key$|(^|_)existing_secret"
)
# What objects are known and matched by.
_IDENTITY = frozenset(
    ("name", "namespace", "kind", "uid", "labels", "selector", "nodeSelector", "affinity",
     "tolerations", "taints", "ownerReferences", "image", "nodeName", "allocatable", "capacity")
)  # fmt: skip
_FREE_TEXT = frozenset(
    ("value", "args", "command", "annotations", "message", "text", "trouble", "refusal")
)
_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|LS0tLS1CRUdJTi[\w+/=]{20,}"  # PEM in base64
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON web token
    r"|\b(?:nvapi-|gh[pousr]_|github_pat_|glpat-|hf_|xox[abp]-)[\w-]{16,}|\bAKIA[A-Z0-9]{16}\b"
    r"|(?<=://)[^/\s:@]*:[^/\s]+(?=@)"  # a login in a URL
    r"|(?<=\b[Bb]earer )[\w.~+/=-]{12,}|(?<=: Basic )[\w+/=]{8,}",
    re.DOTALL,
)
_NAMED = re.compile(r"""(?<![\w.-])([\w.-]{1,80})(=|\\?["']?: ?(?=\\?["'])|: )""")
_NAMED_VALUE = re.compile(r"""\\"[^"]*\\"|"(?:[^"\\]|\\.)*"|'[^']*'|[^\s,&"']+""")
# Shorter ones would match ordinary words; only long ones are looked for outside free text.
_SHORTEST, _LONG = 6, 20
_MOST_REMEMBERED = 20_000


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W+", "_", name).lower().strip("_")
    return bool(_SECRET_WORD.search(words)) and not _REFERENCE.search(words)


class Secrets:
    """It remembers each secret that it finds under a name, and then knows it without."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._cleaned: dict[tuple[str, bool], str] = {}
        # Pods of one DaemonSet, and versions of one pod, have nearly all their parts in common.
        self._harmless: set[tuple[bytes, bool, bool]] = set()

    @classmethod
    def of(cls, target: Target) -> "Secrets":
        secrets = cls()
        for obj in target.rendered:
            if obj["kind"] == "Secret":
                secrets.learn_secret(obj)
        secrets.data(target.values)
        return secrets

    def learn_secret(self, secret: dict[str, Any]) -> None:
        plain = list(map(str, (secret.get("stringData") or {}).values()))
        for encoded in map(str, (secret.get("data") or {}).values()):
            self._learn(encoded)
            with suppress(ValueError):
                plain.append(base64.b64decode(encoded).decode())
        for text in plain:
            self._learn(text)
            # It may be a file with logins in it, such as a registry's.
            self.data(text, free=True)

    def values(self, values: Any) -> Any:
        """Chart values are judged by nobody, so a known secret goes wherever it stands."""
        return self.data(self.data(values), free=True)

    def data(self, value: Any, free: bool = False, secret: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: self._field(key, value, free, secret) for key in value}
        if isinstance(value, list):
            flags = ["", *(each if isinstance(each, str) else "" for each in value)]
            return [
                self.data(each, free, secret or _is_secret_flag(flag))
                for flag, each in zip(flags, value, strict=False)
            ]
        if secret and value not in (None, "", "true", "false") and not isinstance(value, bool):
            self._learn(str(value))
            return HIDDEN
        return self._string(value, free) if isinstance(value, str) else value

    def text(self, text: str) -> str:
        return self._without_known(self._without_named(_SHAPES.sub(HIDDEN, text)), _SHORTEST)

    def command(self, command: str) -> str:
        return shlex.join(map(self._word, shlex.split(command)))

    def _word(self, word: str) -> str:
        if not word.startswith("--set="):
            return self.text(word)
        # The values are known by now, but a short one is only found by its place.
        settings = re.split(r"(?<!\\),(?=[^,=]+=)", word.removeprefix("--set="))
        pairs = (setting.partition("=") for setting in settings)
        return "--set=" + ",".join(
            f"{key}{sign}{HIDDEN if self._is_secret_setting(key, value) else self.text(value)}"
            for key, sign, value in pairs
        )

    def _is_secret_setting(self, key: str, value: str) -> bool:
        is_known = re.sub(r"\\(.)", r"\1", value) in self._known
        return is_known or (is_secret_name(key) and value not in ("", "true", "false"))

    def _field(self, key: str, holder: dict[str, Any], free: bool, secret: bool) -> Any:
        value = holder[key]
        if key in _IDENTITY:
            return value
        if key == "value":
            secret = secret or is_secret_name(str(holder.get("name", "")))
        elif isinstance(value, dict):
            # A volume's `secret` and `serviceAccountToken` only say where one comes from.
            is_source = key == "serviceAccountToken" or bool({"secretName", "items"} & set(value))
            secret = (secret or is_secret_name(key)) and not is_source
        else:
            secret = is_secret_name(key) or (secret and not _REFERENCE.search(key.lower()))
        clean = self._part if isinstance(value, dict | list) else self.data
        return clean(value, free or key in _FREE_TEXT, secret)

    def _part(self, value: Any, free: bool, secret: bool) -> Any:
        if (key := (fast_json.dumps(value), free, secret)) in self._harmless:
            return value
        if (cleaned := self.data(value, free, secret)) == value:
            if len(self._harmless) >= _MOST_REMEMBERED:
                self._harmless.clear()
            self._harmless.add(key)
        return cleaned

    def _string(self, text: str, free: bool) -> str:
        if (text, free) not in self._cleaned:
            cleaned = self._clean_string(text, free)
            self._cleaned[text, free] = cleaned
        return self._cleaned[text, free]

    def _clean_string(self, text: str, free: bool) -> str:
        if not free:
            shapeless = _SHAPES.sub(HIDDEN, text)
            # Several lines are a file that is given inline.
            return self.text(text) if "\n" in text else self._without_known(shapeless, _LONG)
        if text.startswith("{"):
            # kubectl keeps a copy of the whole object in an annotation.
            with suppress(ValueError):
                if (cleaned := self.data(parsed := json.loads(text), free=True)) != parsed:
                    return json.dumps(cleaned)
        return self.text(text)

    def _without_named(self, text: str) -> str:
        parts, done = [], 0
        for named in _NAMED.finditer(text):
            is_new = named.start() >= done and is_secret_name(named[1])
            if is_new and (value := _NAMED_VALUE.match(text, named.end())):
                parts += [text[done : named.end()], HIDDEN]
                done = value.end()
        return "".join([*parts, text[done:]])

    def _without_known(self, text: str, shortest: int) -> str:
        found = [each for each in self._known if len(each) >= shortest and each in text]
        for secret in sorted(found, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return text

    def _learn(self, secret: str) -> None:
        if secret in self._known or secret in HIDDEN:
            return
        encoded = base64.b64encode(secret.encode(errors="replace")).decode()
        # A log breaks one of several lines apart, and quotes one with odd characters.
        lines = [line.strip() for line in secret.splitlines() if len(line) >= _LONG]
        self._known |= {secret, secret.strip() or secret, encoded, json.dumps(secret)[1:-1], *lines}
        self._cleaned.clear()
        self._harmless.clear()


def _is_secret_flag(word: str) -> bool:
    return word.startswith("-") and "=" not in word and is_secret_name(word)

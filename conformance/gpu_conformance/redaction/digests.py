"""Salted digests of given texts, and finding those texts again in logs and messages."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from gpu_conformance.redaction.fields import FieldPath, is_free

# A log may cut a text short, split it or escape it, so any run of so many characters is found.
_FRAGMENT = 6
# Shorter texts occur in nearly every message by chance.
_SHORTEST = 4
# Longer texts are files. Programs do not put those into a URL or a header.
_LONGEST_ENCODED = 4096
_SEPARATORS = re.compile(r"""[\s=:@/,;&?"']+""")
# With an `@` further on, what looks like the host may be a part of the password.
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]{0,15}://)(?P<login>[^/?#\s]*@)?"
    r"(?P<host>(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?)(?P<rest>[/?#][^@]*)?"
)


def digest(text: str, salt: bytes) -> str:
    """Equal texts get equal digests. The salt is never stored, so none can be guessed."""
    data = text.encode(errors="surrogatepass")
    return "hidden-" + hashlib.blake2s(data, key=salt).hexdigest()[:12]


def keeping_host(text: str, salt: bytes) -> str:
    """The digest of the text; for a URL, its scheme and host between digests of the rest."""
    if not (url := _URL.fullmatch(text)):
        return digest(text, salt)
    login = f"{digest(url['login'], salt)}@" if url["login"] else ""
    rest = url["rest"] or ""
    path = rest if rest in ("", "/") else f"/{digest(rest, salt)}"
    return f"{url['scheme']}{login}{url['host']}{path}"


class Digests:
    def __init__(
        self,
        salt: bytes,
        texts: Iterable[str] = (),
        settings: Iterable[str] = (),
        public: str = "",
    ) -> None:
        """`settings` are texts too, but one that is a URL keeps its host.

        `public` is what others wrote. A part of a text that also occurs there, or in the harness,
        is not looked for: a ConfigMap that names the GPU resource must not hide it in every log.
        """
        self.salt = salt
        stored = {each: keeping_host(each, salt) for each in settings}
        stored |= {each: digest(each, salt) for each in texts}
        self._stored = {text: shown for text, shown in stored.items() if text and text != shown}
        self._fragments: set[str] = set()
        self._words: re.Pattern[str] | None = None
        if self._stored:
            hosts = (shown for shown in stored.values() if "://" in shown)
            self._index("\n".join([public, *hosts]))
        self.hide = lru_cache(maxsize=8192)(self._hide)

    def __bool__(self) -> bool:
        return bool(self._stored)

    @classmethod
    def of(cls, salt: bytes, found: Iterable[tuple[FieldPath, str]], public: str = "") -> "Digests":
        """From texts with their places. Variables, arguments and data do not keep a URL's host."""
        places = list(found)
        texts = (text for path, text in places if is_free(path))
        return cls(salt, texts, (text for path, text in places if not is_free(path)), public)

    def hide_whole(self, text: str) -> str:
        """For a value as it was given, which is either one of the texts or none."""
        return self._stored.get(text, text)

    def _index(self, public: str) -> None:
        forms = {form for text in self._stored for form in _forms(text)}
        self._fragments = {each for form in forms for each in _fragments(form)} - _own_fragments()
        self._fragments.difference_update(_fragments(public))
        # These are too short for a fragment, or have public ones, as a phrase of common words has.
        words = {
            word
            for text in self._stored
            for word in (text, *map(str.strip, text.splitlines()), *_SEPARATORS.split(text))
            if _SHORTEST <= len(word) <= _LONGEST_ENCODED
            and (len(word) < _FRAGMENT or not self._fragments.issuperset(_fragments(word)))
        }
        private = [word for word in words if word not in public and not _is_own(word)]
        private.sort(key=len, reverse=True)
        self._words = re.compile("|".join(map(re.escape, private))) if private else None

    def _hide(self, text: str) -> str:
        if not self._stored or text in self._stored:
            return self.hide_whole(text)
        spans = [
            (start, start + _FRAGMENT)
            for start, fragment in enumerate(_fragments(text))
            if fragment in self._fragments
        ]
        spans += [found.span() for found in self._words.finditer(text)] if self._words else []
        parts, done = [], 0
        for start, end in _joined(spans):
            found = text[start:end]
            parts += [text[done:start], self._stored.get(found) or digest(found, self.salt)]
            done = end
        return "".join([*parts, text[done:]])


def _fragments(text: str) -> Iterator[str]:
    return (text[start : start + _FRAGMENT] for start in range(len(text) - _FRAGMENT + 1))


@cache
def own_text() -> str:
    """The harness's source, which has the words of its messages and of Kubernetes."""
    package = Path(__file__).parents[1]
    files = (file for suffix in ("py", "toml") for file in package.rglob(f"*.{suffix}"))
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(files))


@cache
def _own_fragments() -> frozenset[str]:
    return frozenset(_fragments(own_text()))


@lru_cache(maxsize=8192)
def _is_own(word: str) -> bool:
    return _own_fragments().issuperset(_fragments(word)) and word in own_text()


def _forms(text: str) -> Iterator[str]:
    """The text as programs quote, encode and decode it."""
    yield text
    if len(text) <= _LONGEST_ENCODED:
        data, quoted = text.encode(errors="replace"), json.dumps(text)[1:-1]
        as_go_does = re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", quoted)
        yield from (quoted, as_go_does, repr(text)[1:-1], quote(data, safe=""), unquote(text))
        # In the base64 of a longer text, it may begin at any of three offsets.
        yield from (base64.b64encode(data[skipped:]).decode() for skipped in range(3))
    with suppress(ValueError):
        yield base64.b64decode(text, validate=True).decode()


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined

"""Random secrets, under random names and in random shapes."""

import base64
import json
import random
import string
import zipfile
from urllib.parse import quote

_SHAPES = (
    "{}",
    "{}=",
    "http://me@example.org:{}@proxy.test:3128",
    "http://me:ab/{}@proxy.test:3128",
    "me:{}@proxy.test:3128",
    "https://{}@git.test/repository",
    "https://hooks.test/services/{}?team=1",
    "login --password {} --quiet",
    '{{"auth": "{}"}}',
    "first: line\nsecond: {}\n",
    "<{}> & 'more' \\ \u00e9",
)
_ALPHABETS = (string.ascii_letters + string.digits, string.ascii_lowercase, "0123456789abcdef")
# The ways in which a program quotes what it was given.
QUOTINGS = (
    str,
    repr,
    json.dumps,
    lambda text: quote(text, safe=""),
    lambda text: base64.b64encode(f"user:{text}".encode()).decode(),
    lambda text: text[:-3],
    lambda text: " | ".join(text.replace("@", " ").replace(":", " ").split()),
)


class Planter:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # What must never be stored, and the texts that it is in.
        self.secrets, self.texts = [], []

    def name(self):
        return "".join(self.random.choices(string.ascii_uppercase, k=self.random.randint(3, 12)))

    def text(self, shapes=_SHAPES):
        alphabet = self.random.choice(_ALPHABETS)
        self.secrets.append("".join(self.random.choices(alphabet, k=self.random.randint(12, 40))))
        self.texts.append(self.random.choice(shapes).format(self.secrets[-1]))
        return self.texts[-1]

    def variables(self, count=4):
        return [{"name": self.name(), "value": self.text()} for _ in range(count)]

    def values(self):
        """For the reference operator's chart, which passes all but the last on to the cluster."""
        return {
            "gfd": {"env": self.variables(), "args": [f"--{self.name()}", self.text()]},
            "driver": {"env": self.variables()},
            "daemonsets": {"annotations": {self.name(): self.text()}},
            "devicePlugin": {
                "config": {"create": True, "name": "mine", "data": {self.name(): self.text()}}
            },
            self.name().lower(): {self.name(): self.text(), self.name(): [self.text()]},
        }

    def found_in(self, content):
        """Also a part of a secret, and its base64 from any offset."""
        forms = {
            form: secret
            for secret in self.secrets
            for form in (
                secret[:9].encode(),
                secret[-9:].encode(),
                *(base64.b64encode(secret[skip : skip + 9].encode()) for skip in range(3)),
            )
        }
        return {secret for form, secret in forms.items() if form in content}

    def leaks(self, folder):
        """The names of the files that hold a secret, and of such members of a bundle."""
        found = []
        for path in folder.rglob("*"):
            try:
                contents = {path.name: path.read_bytes()}
                if path.suffix == ".zip":
                    with zipfile.ZipFile(path) as bundle:
                        contents = {name: bundle.read(name) for name in bundle.namelist()}
            except (IsADirectoryError, FileNotFoundError):
                continue
            found += [name for name, content in contents.items() if self.found_in(content)]
        return found

"""The free text in the command that repeats a run. Its options have the form `--name=value`."""

import shlex
from collections.abc import Iterator

from gpu_conformance.redaction.digests import Digests
from gpu_conformance.redaction.fields import ITEM, FieldPath, is_name_like
from gpu_conformance.redaction.set_words import free_text_in_word, word_with_free_text

_COMMANDS = ("--reboot-command",)


def free_text_in_command(command: str) -> Iterator[tuple[FieldPath, str]]:
    for option, _, value in (word.partition("=") for word in shlex.split(command)):
        if option == "--set":
            yield from free_text_in_word(value)
        elif option in _COMMANDS:
            yield from ((("command", ITEM), each) for each in (value, *shlex.split(value)))
        elif is_address(value):
            yield ("url",), value


def redacted_command(command: str, digests: Digests) -> str:
    def redacted(word: str) -> str:
        option, _, value = word.partition("=")
        if option == "--set":
            return f"{option}={word_with_free_text(value, digests.hide_whole)}"
        is_free = option in _COMMANDS or is_address(value)
        return f"{option}={digests.hide_whole(value)}" if is_free else word

    return shlex.join(map(redacted, shlex.split(command)))


def is_address(reference: str) -> bool:
    """Whether a chart's or an image's reference has room for a login or a token."""
    is_path = reference.startswith(("/", "./", "../", "~/"))
    return ("://" in reference or "@" in reference) and not (is_path or is_name_like(reference))

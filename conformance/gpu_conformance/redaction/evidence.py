"""What is stored of a history's entries and of log lines. No verdict is changed by it."""

from functools import lru_cache
from typing import Any

from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.machine import role_of
from gpu_conformance.redaction.digests import Digests, digest, keeping_host
from gpu_conformance.redaction.fields import (
    FieldPath,
    free_text_in,
    holds_names,
    is_free,
    is_name_like,
    with_free_text,
)

# These hold what other programs printed, which may be a single word.
_MESSAGES = frozenset(("error", "failed", "refusal", "stops", "text", "trouble", "what"))
# A checker looks for such a setting in the objects' free text, so both must be stored alike.
_FREE_ASPECTS = {"env": "env", "args": "args", "annotation": "annotations"}
# The same goes for what a suite writes to an object, or expects in one of its fields.
_OBJECTS, _COMPARED = frozenset(("manifest", "patch")), frozenset(("equals", "contains"))


def redacted_entry(entry_type: str, data: Obj, digests: Digests) -> Obj:
    # Audit entries hold names alone.
    if not digests or entry_type == "audit":
        return data
    if entry_type in ("action", "preparation"):
        for key in _OBJECTS.intersection(data):
            data = data | {key: with_free_text(data[key], lambda _, text: digests.hide(text))}
        # A spec that a scenario writes starts from the one that has the user's values.
        spec = with_free_text(data.get("spec"), lambda _, text: digests.hide(text))
        return dict(_arguments(data, digests)) | ({"spec": spec} if spec else {})
    if entry_type == "object":
        return data | {"object": _redacted_object(data["object"], digests)}
    if entry_type == "note":
        return data | {"value": _messages(data["value"], (), digests)}
    if entry_type == "expect":
        return data | {"arguments": _arguments(data["arguments"], digests)}
    return dict(_messages(data, (), digests))


def redacted_foreign_object(obj: Obj, salt: bytes) -> Obj:
    """For an object that someone else made: anyone may have supplied any of its free text."""
    given = {key: value for key, value in obj.items() if key != "status"}

    def in_given(path: FieldPath, text: str) -> str:
        return digest(text, salt) if is_free(path) else keeping_host(text, salt)

    def in_status(path: FieldPath, text: str) -> str:
        if "terminated" in path:
            # A container's last words may quote anything, such as a Secret that it has read.
            return digest(text, salt)
        if is_name_like(text):
            return text
        return _digests_of(frozenset(each for _, each in free_text_in(given)), salt).hide(text)

    status = {"status": obj["status"]} if "status" in obj else {}
    return {**with_free_text(given, in_given), **with_free_text(status, in_status)}


def without_secret_data(obj: Obj, salt: bytes) -> Obj:
    """Anyone may have made a Secret, so all that it holds is hidden."""
    if obj.get("kind") != "Secret":
        return obj
    given = (key for key in ("data", "stringData") if obj.get(key))
    hidden = {key: {k: digest(str(v), salt) for k, v in obj[key].items()} for key in given}
    return obj | hidden | {"metadata": obj["metadata"] | {"annotations": {}}}


def redacted_log(log: str, digests: Digests) -> str:
    """Lines begin with a time and `pod/container`, which stay."""
    if not digests:
        return log
    lines = (line.split(" ", 2) for line in log.split("\n"))
    return "\n".join(" ".join([*start, digests.hide(text)]) for *start, text in lines)


@lru_cache(maxsize=256)
def _digests_of(texts: frozenset[str], salt: bytes) -> Digests:
    """The pods of one DaemonSet have the same texts."""
    return Digests(salt, texts)


def _redacted_object(obj: Obj, digests: Digests) -> Obj:
    # The harness's records of machines and holds have nothing of a user's but labels.
    return obj if role_of(obj) else with_free_text(obj, lambda _, text: digests.hide(text))


def _messages(value: Any, path: FieldPath, digests: Digests) -> Any:
    """Notes mix messages with names that checkers read. A name has no space."""
    if isinstance(value, dict):
        if "metadata" in value:
            return _redacted_object(value, digests)
        return {key: _messages(each, (*path, key), digests) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_messages(each, path, digests) for each in value]
    if isinstance(value, str) and not holds_names(path):
        is_message = " " in value or not _MESSAGES.isdisjoint(path)
        return digests.hide(value) if is_message else value
    return value


def _arguments(value: Any, digests: Digests) -> Any:
    """A checker's arguments are the scenario's own, but for messages and traced settings."""
    if isinstance(value, list | tuple):
        return [_arguments(each, digests) for each in value]
    if not isinstance(value, dict):
        return value
    for key in _COMPARED.intersection(value):
        value = value | {key: with_free_text(value[key], lambda _, text: digests.hide(text))}
    kept = {
        key: _messages(each, (key,), digests) if key in _MESSAGES else _arguments(each, digests)
        for key, each in value.items()
    }
    if field := _FREE_ASPECTS.get(str(value.get("aspect"))):
        kept["value"] = with_free_text(value["value"], lambda _, text: digests.hide(text), (field,))
    return kept

"""Turns nodes into plain data, reading each scalar as the type that its field declares."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, RootModel

from gpu_conformance.userfiles.scalars import helm_value, resolve
from gpu_conformance.userfiles.tree import Node


class Converter:
    """Also notes which keys each mapping may have, for suggestions."""

    def __init__(self) -> None:
        self.known_keys: dict[Node, list[str]] = {}

    def convert(self, node: Node, annotations: Iterable[Any], key: str = "") -> Any:
        options = [option for each in annotations for option in _alternatives(each)]
        if isinstance(node.value, str):
            # Quotes change nothing where only a whole number can be meant.
            plain = node.plain or (bool(options) and all(each is int for each in options))
            return _scalar(node.value, options, key) if plain else node.value
        if isinstance(node.value, list):
            return [
                self.convert(item, _item_types(options, index), key)
                for index, item in enumerate(node.value)
            ]
        models = [_fields(option) for option in options if _is(option, BaseModel)]
        if models:
            self.known_keys[node] = list(dict.fromkeys(name for m in models for name in m))
        free = [get_args(o)[1] for o in options if _is(o, Mapping) and len(get_args(o)) == 2]
        return {
            name: self.convert(child, [m[name] for m in models if name in m] + free, name)
            for name, child in node.value.items()
        }


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _alternatives(arguments[0])
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _alternatives(argument)
    elif origin is Literal:
        yield from map(type, arguments)
    elif hasattr(annotation, "__supertype__"):
        yield from _alternatives(annotation.__supertype__)
    elif _is(annotation, RootModel):
        yield from _alternatives(annotation.model_fields["root"].annotation)
    elif _is(annotation, Enum):
        yield from (type(member.value) for member in annotation)
    else:
        yield annotation


def _is(option: Any, kind: Any) -> bool:
    base = get_origin(option) or option
    return isinstance(base, type) and issubclass(base, kind)


def _is_list(option: Any) -> bool:
    return _is(option, Collection) and not _is(option, (str, bytes, Mapping))


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _item_types(options: list[Any], index: int) -> Iterator[Any]:
    for option in filter(_is_list, options):
        arguments = get_args(option)
        fixed = _is(option, tuple) and ... not in arguments
        yield from arguments[index : index + 1] if fixed else arguments[:1]


def _scalar(text: str, options: list[Any], key: str) -> Any:
    if not options or Any in options or object in options:
        return helm_value(text, key)
    value = resolve(text, octal=False)
    if value is None:
        # A section whose entries are all commented out is an empty section.
        if NoneType not in options and any(_is(o, (Mapping, BaseModel)) for o in options):
            return {}
        return [] if NoneType not in options and any(map(_is_list, options)) else None
    if isinstance(value, bool):
        return value if bool in options else text
    fits = type(value) in options or float in options
    if any(_is(option, (str, PurePath)) for option in options):
        return value if fits and str(value) == text else text
    return value if fits else helm_value(text, key)

"""JSON for the paths that every event takes. The standard library serves where orjson cannot."""

import json
from contextlib import suppress
from typing import Any

try:
    import orjson
except ImportError:
    # Images for kind carry no compiled library.
    _IS_FAST = False
else:
    _IS_FAST = True


def loads(text: bytes | str) -> Any:
    if _IS_FAST:
        # It refuses half a surrogate pair, and NaN.
        with suppress(ValueError):
            return orjson.loads(text)
    return json.loads(text)


def dumps(value: object) -> bytes:
    if _IS_FAST:
        with suppress(TypeError):
            return orjson.dumps(value)
    return json.dumps(value, separators=(",", ":")).encode()

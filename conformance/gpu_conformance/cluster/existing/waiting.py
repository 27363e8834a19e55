"""Following one object while a change to it takes effect."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.objects import Obj, condition, is_deleting, uid_of

# Unloading a driver, or repartitioning, can take minutes.
PATIENCE_SECONDS = 900.0


async def find(api: Api, path: str, uid: str) -> Obj | None:
    """This very object, never a successor of the same name."""
    obj = await api.get(path)
    return obj if obj and uid_of(obj) == uid else None


async def until(is_done: Callable[[], Awaitable[bool]], what: str) -> None:
    give_up, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while not await is_done():
        if time.monotonic() > give_up:
            raise HarnessError(f"waited {PATIENCE_SECONDS:g} s for {what}")
        await asyncio.sleep(pause := min(1.5 * pause, 1))


def why_only_terminating(obj: Obj | None) -> str | None:
    """For a namespace that has been emptied, and stays while an aggregated API is down."""
    if not obj or not is_deleting(obj) or condition(obj, "NamespaceContentRemaining") != "False":
        return None
    stuck = (each for each in obj["status"]["conditions"] if each["status"] == "True")
    return next((f"{each['type']}: {each.get('message', '')}" for each in stuck), None)

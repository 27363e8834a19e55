"""The kubelets' endpoint for `kubectl logs`. Only the API server can reach it."""

import asyncio
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from aiohttp import web

from gpu_conformance.sim.logs import log_file

KUBELET_PORT = "10250"
# In the simulator's working directory, which is private.
SOCKET = "kubelet.sock"
_FOLLOW_SECONDS = 0.2


async def start(folder: Path) -> None:
    """It serves until the simulator ends."""
    # Most runs never ask for a log, and importing it takes a while.
    import trustme

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("kubelet").configure_cert(tls)
    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", partial(_serve, folder))
    await (runner := web.AppRunner(app, handler_cancellation=True, access_log=None)).setup()
    await web.UnixSite(runner, SOCKET, ssl_context=tls).start()


async def _serve(folder: Path, request: web.Request) -> web.StreamResponse:
    """The lines of all the container's starts, so `--previous` adds nothing."""
    query, source = request.query, "{pod}/{container}".format_map(request.match_info)
    await (response := web.StreamResponse()).prepare(request)
    offset, last = 0, int(query.get("tailLines", -1))
    while True:
        text, offset = _read(log_file(folder), offset)
        lines = list(_lines(text, source, query.get("timestamps") == "true"))
        await response.write(
            "".join(lines[max(0, len(lines) - last) if last >= 0 else 0 :]).encode()
        )
        if query.get("follow") != "true":
            return response
        last = -1
        await asyncio.sleep(_FOLLOW_SECONDS)


def _read(path: Path, offset: int) -> tuple[str, int]:
    if not path.exists():
        return "", 0
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read()
    return data.decode(errors="replace"), offset + len(data)


def _lines(text: str, source: str, with_times: bool) -> Iterator[str]:
    for stamp, _, line in (
        p for each in text.split("\n") if (p := each.split(" ", 2))[1:2] == [source]
    ):
        moment = f"{datetime.fromtimestamp(float(stamp), UTC):%Y-%m-%dT%H:%M:%S.%fZ} "
        yield f"{moment * with_times}{line}\n"

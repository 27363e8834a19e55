"""Standing in for an API server on loopback, to send its requests on."""

import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp
import trustme
from aiohttp import web

from gpu_conformance.kube.api import REQUEST_SECONDS

# A watch stays open for as long as its client likes.
TIMEOUT = aiohttp.ClientTimeout(total=None, connect=REQUEST_SECONDS)
_PASSED_ON = ("Accept", "Content-Type", "User-Agent")
_PASSED_BACK = ("Content-Type", "Retry-After")
_LARGEST_BODY = 16 * 1024 * 1024


class ProxyServer:
    def __init__(self, serve: Callable[[web.Request], Awaitable[web.StreamResponse]]) -> None:
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{path:.*}", serve)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=1
        )

    async def open(self, ca_file: Path) -> str:
        """Writes the authority that its clients must trust, and returns its address."""
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(ca_file)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        return f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()


def headers_of(request: web.Request, *more: str) -> dict[str, str]:
    return {key: request.headers[key] for key in (*_PASSED_ON, *more) if key in request.headers}


async def pass_back(
    request: web.Request,
    answer: aiohttp.ClientResponse,
    before_chunk: Callable[[], Awaitable[None]] | None = None,
) -> web.StreamResponse:
    headers = {key: answer.headers[key] for key in _PASSED_BACK if key in answer.headers}
    response = web.StreamResponse(status=answer.status, headers=headers)
    await response.prepare(request)
    async for chunk in answer.content.iter_any():
        if before_chunk:
            await before_chunk()
        await response.write(chunk)
    return response


def refusal(status: int, message: str, reason: str = "") -> web.Response:
    body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": message}
    return web.json_response(body | {"code": status, "reason": reason}, status=status)

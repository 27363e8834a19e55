"""An API server on loopback for helm and kubectl, which sends each request on through the guard.

They never get the user's credentials, so they can write nothing that the harness could not.
"""

import json
import secrets
import ssl
from pathlib import Path

import aiohttp
import trustme
from aiohttp import web

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import REQUEST_SECONDS, Api
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.guard import Unavailable, Write
from gpu_conformance.kube.objects import Obj, dig

_PASSED_ON = ("Accept", "Content-Type", "User-Agent")
_PASSED_BACK = ("Content-Type", "Retry-After")
_LARGEST_BODY = 16 * 1024 * 1024
_TIMEOUT = aiohttp.ClientTimeout(total=None, connect=REQUEST_SECONDS)


class Gateway:
    def __init__(self, fenced: Api, unguarded: Api) -> None:
        # Helm sees only a failed request. The cause is kept, so that the chart is not blamed.
        self.trouble: HarnessError | None = None
        self._fenced = fenced
        self._unguarded = unguarded
        self._token = secrets.token_urlsafe(32)

    async def open(self, folder: Path) -> Path:
        """Returns the kubeconfig that leads here."""
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "ca.crt")
        app = web.Application(client_max_size=_LARGEST_BODY)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=tls).start()
        server = f"https://127.0.0.1:{self._runner.addresses[0][1]}"
        connection = Connection(server, folder / "ca.crt", lambda: self._token)
        return connection.write_kubeconfig(folder / "kubeconfig")

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self._token}".encode()):
            return _refusal(401, "this gateway belongs to a run of gpu-conformance")
        try:
            return await self._relay(request)
        except HarnessError as error:
            self.trouble = self.trouble or error
            return _refusal(403 if isinstance(error, Unavailable) else 502, str(error))

    async def _relay(self, request: web.Request) -> web.StreamResponse:
        headers = {key: request.headers[key] for key in _PASSED_ON if key in request.headers}
        path, sent = request.rel_url.raw_path, await request.read()
        encoded: bytes | None = None
        try:
            body = json.loads(sent) if sent else None
        except ValueError:
            body = await self._decoded(request, headers, sent)
            if body is None:
                encoded = sent
            elif body.get("kind") == "Status":
                return web.json_response(body, status=body.get("code", 500))
            else:
                headers["Content-Type"] = "application/json"
        if not isinstance(body, dict | None):
            body, encoded = None, sent
        write = Write(request.method, path, body, request.content_type)
        async with self._fenced.send(write, request.query, headers, _TIMEOUT, encoded) as answer:
            back = {key: answer.headers[key] for key in _PASSED_BACK if key in answer.headers}
            response = web.StreamResponse(status=answer.status, headers=back)
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

    async def _decoded(
        self, request: web.Request, headers: dict[str, str], sent: bytes
    ) -> Obj | None:
        """The guard must read and mark what a Protobuf body holds. A dry run gives it in JSON."""
        if request.method not in ("POST", "PUT"):
            return None
        dry_run = Write(request.method, request.rel_url.raw_path)
        in_json = headers | {"Accept": "application/json"}
        async with self._unguarded.send(
            dry_run, {"dryRun": "All"}, in_json, _TIMEOUT, sent
        ) as answer:
            obj: Obj = await answer.json(content_type=None)
        # The server set these for the dry run, and sets them again for the real write.
        for key in ("managedFields", "creationTimestamp", *["uid"] * (request.method == "POST")):
            dig(obj, "metadata", default={}).pop(key, None)
        return obj


def _refusal(status: int, message: str) -> web.Response:
    body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": message}
    return web.json_response(body | {"code": status}, status=status)

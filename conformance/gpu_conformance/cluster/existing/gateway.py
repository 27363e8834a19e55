"""An API server on loopback for helm and kubectl, which sends each request on through the guard.

They never get the user's credentials, so they can write nothing that the harness could not.
"""

import json
import secrets
from pathlib import Path

from aiohttp import web

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.guard import Unavailable, Write
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.kube.proxy import TIMEOUT, ProxyServer, headers_of, pass_back, refusal


class Gateway:
    def __init__(self, fenced: Api, unguarded: Api) -> None:
        # Helm sees only a failed request. The cause is kept, so that the chart is not blamed.
        self.trouble: HarnessError | None = None
        self._fenced = fenced
        self._unguarded = unguarded
        self._server = ProxyServer(self._serve)
        self._token = secrets.token_urlsafe(32)

    async def open(self, folder: Path) -> Path:
        """Returns the kubeconfig that leads here."""
        server = await self._server.open(folder / "ca.crt")
        connection = Connection(server, folder / "ca.crt", lambda: self._token)
        return connection.write_kubeconfig(folder / "kubeconfig")

    async def close(self) -> None:
        await self._server.close()

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self._token}".encode()):
            return refusal(401, "this gateway belongs to a run of gpu-conformance")
        try:
            return await self._relay(request)
        except HarnessError as error:
            self.trouble = self.trouble or error
            return refusal(403 if isinstance(error, Unavailable) else 502, str(error))

    async def _relay(self, request: web.Request) -> web.StreamResponse:
        headers = headers_of(request)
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
        async with self._fenced.send(write, request.query, headers, TIMEOUT, encoded) as answer:
            return await pass_back(request, answer)

    async def _decoded(
        self, request: web.Request, headers: dict[str, str], sent: bytes
    ) -> Obj | None:
        """The guard must read and mark what a Protobuf body holds. A dry run gives it in JSON."""
        if request.method not in ("POST", "PUT"):
            return None
        dry_run = Write(request.method, request.rel_url.raw_path)
        in_json = headers | {"Accept": "application/json"}
        async with self._unguarded.send(
            dry_run, {"dryRun": "All"}, in_json, TIMEOUT, sent
        ) as answer:
            obj: Obj = await answer.json(content_type=None)
        # The server set these for the dry run, and sets them again for the real write.
        for key in ("managedFields", "creationTimestamp", *["uid"] * (request.method == "POST")):
            dig(obj, "metadata", default={}).pop(key, None)
        return obj

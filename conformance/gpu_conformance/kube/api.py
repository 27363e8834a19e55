"""Requests to an API server, as plain JSON. Watching over time is in `watch`."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, name_of, namespace_of

REQUEST_SECONDS = 20.0
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


class ApiError(HarnessError):
    """The server refused a request. `status` is 0 if it gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Make it inside the event loop that will use it."""

    def __init__(self, connection: Connection, session: aiohttp.ClientSession | None = None):
        self.connection = connection
        self._session = session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=connection.tls(), limit=0)
        )

    def acting_as(self, token: str) -> "Api":
        """Another identity over the same sockets."""
        other = Connection(self.connection.server, self.connection.ca_file, lambda: token)
        return Api(other, self._session)

    async def close(self) -> None:
        await self._session.close()

    async def find(self, kind: Kind, name: str, namespace: str | None = None) -> Obj | None:
        try:
            return await self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(self, kind: Kind, namespace: str | None = None, **query: str) -> list[Obj]:
        return items_of(kind, await self.request("GET", kind.path(namespace), query=query))

    async def create(self, kind: Kind, obj: Obj) -> Obj:
        body = {"apiVersion": kind.api_version, "kind": kind.name, **obj}
        return await self.request("POST", kind.path(namespace_of(obj)), body)

    async def replace(self, kind: Kind, obj: Obj) -> Obj:
        return await self.request("PUT", _path(kind, obj), obj)

    async def patch(
        self, kind: Kind, obj: Obj, patch: Obj, part: str = "", style: str = MERGE
    ) -> Obj:
        path = _path(kind, obj) + (f"/{part}" if part else "")
        return await self.request("PATCH", path, patch, headers={"Content-Type": style})

    async def delete(self, kind: Kind, obj: Obj, **options: Any) -> None:
        """Deletes this very object, never a successor of the same name. Gone already is fine."""
        if uid := obj["metadata"].get("uid"):
            options["preconditions"] = {"uid": uid}
        try:
            await self.request("DELETE", _path(kind, obj), options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    async def request(
        self,
        method: str,
        path: str,
        body: Obj | None = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Obj:
        timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
        async with self._exchange(method, path, body, query, headers, timeout) as response:
            answer: Obj = json.loads(await response.read())
            return answer

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str]
    ) -> AsyncIterator[AsyncIterator[Obj]]:
        """Opens a response of one JSON document per line."""
        timeout = aiohttp.ClientTimeout(total=None, connect=REQUEST_SECONDS)
        async with self._exchange("GET", path, None, query, None, timeout) as response:
            yield _documents(response)

    @asynccontextmanager
    async def _exchange(
        self,
        method: str,
        path: str,
        body: Obj | None,
        query: Mapping[str, str] | None,
        headers: Mapping[str, str] | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        sent = {
            "Content-Type": "application/json",
            "Accept-Encoding": "identity",
            **(headers or {}),
        }
        if token := self.connection.token():
            sent["Authorization"] = f"Bearer {token.strip()}"
        data = None if body is None else json.dumps(body).encode()
        url = self.connection.server + path
        patience = REQUEST_SECONDS
        try:
            while True:
                async with self._session.request(
                    method, url, data=data, params=query, headers=sent, timeout=timeout
                ) as response:
                    if response.status < 400:
                        yield response
                        return
                    pause = _asked_pause(response)
                    if pause is None or pause > patience:
                        raise ApiError(response.status, await _refusal(method, path, response))
                patience -= pause
                await asyncio.sleep(pause)
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "it timed out"
            raise ApiError(0, f"the API server did not answer {method} {path}: {cause}") from error


def items_of(kind: Kind, listing: Obj) -> list[Obj]:
    """Items of a list come without their own kind."""
    identity = {"apiVersion": kind.api_version, "kind": kind.name}
    return [item | identity for item in listing.get("items") or ()]


def _path(kind: Kind, obj: Obj) -> str:
    return kind.path(namespace_of(obj), name_of(obj))


def _asked_pause(response: aiohttp.ClientResponse) -> float | None:
    """A busy server says when to come back. An eviction's 429 is an answer, not congestion."""
    asked = response.headers.get("Retry-After", "")
    if response.status != 429 or not asked.isdigit() or response.url.path.endswith("/eviction"):
        return None
    return max(float(asked), 0.1)


async def _refusal(method: str, path: str, response: aiohttp.ClientResponse) -> str:
    text = await response.text(errors="replace")
    try:
        reason = json.loads(text)["message"]
    except (ValueError, KeyError, TypeError):
        reason = text[:300]
    return f"{method} {path}: {response.status} {reason}"


async def _documents(response: aiohttp.ClientResponse) -> AsyncIterator[Obj]:
    unfinished = b""
    async for chunk in response.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in filter(None, lines):
            yield json.loads(line)

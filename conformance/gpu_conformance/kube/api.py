"""Requests to an API server, as plain JSON. Watching over time is in `watch`."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube import fast_json
from gpu_conformance.kube.connection import Access, Connection
from gpu_conformance.kube.guard import Guard, Write
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, name_of, namespace_of

REQUEST_SECONDS = 20.0
# A watch gets a bookmark each minute, so one this silent was dropped on the way, as by a proxy.
_SILENT_SECONDS = 150.0
# Without a limit, a thousand nodes open a connection each, and time out behind one another.
_MOST_AT_ONCE = 12
_PAGE = 500
_POD_OR_NODE = re.compile(rb'\{"type":"\w+","object":\{"kind":"(Pod|Node)","apiVersion":"v1",')
# The answers to an object that does not fit its schema.
INVALID = (400, 422)
MERGE = "application/merge-patch+json"
APPLY = "application/apply-patch+yaml"
JSON_PATCH = "application/json-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"


class ApiError(HarnessError):
    """The server refused a request. `status` is 0 if it gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Make it inside the event loop that will use it."""

    def __init__(
        self,
        connection: Connection,
        session: aiohttp.ClientSession | None = None,
        guard: Guard | None = None,
        turns: asyncio.Semaphore | None = None,
        user_agent: str | None = None,
    ) -> None:
        self.connection = connection
        self._guard = guard
        self._turns = turns or asyncio.Semaphore(_MOST_AT_ONCE)
        self._session = session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=connection.tls(), limit=0),
            headers={"User-Agent": user_agent} if user_agent else None,
        )

    def through(self, connection: Connection) -> "Api":
        return Api(connection, self._session, self._guard, self._turns)

    def with_own_turns(self) -> "Api":
        return Api(self.connection, self._session, self._guard)

    def guarded_by(self, guard: Guard) -> "Api":
        return Api(self.connection, self._session, guard, self._turns)

    async def close(self) -> None:
        await self._session.close()

    async def find(self, kind: Kind, name: str, namespace: str | None = None) -> Obj | None:
        return await self.get(kind.path(namespace, name))

    async def get(self, path: str) -> Obj | None:
        try:
            return await self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(self, kind: Kind, namespace: str | None = None, **query: str) -> list[Obj]:
        """With a `limit`, only so many."""
        found: list[Obj] = []
        async for page, _ in self.pages(kind, namespace, **query):
            found += page
        return found

    async def pages(
        self, kind: Kind, namespace: str | None = None, **query: str
    ) -> AsyncIterator[tuple[Sequence[Obj], str]]:
        """Each with the list's resourceVersion. A large cluster's nodes outlast one request."""
        rest = {"limit": str(_PAGE)}
        while rest:
            path, zipped = kind.path(namespace), {"Accept-Encoding": "gzip"}
            page = await self.request("GET", path, query=rest | query, headers=zipped)
            yield items_of(kind, page), page["metadata"].get("resourceVersion", "")
            token = "limit" not in query and page["metadata"].get("continue")
            rest = rest | {"continue": token} if token else {}

    async def create(self, kind: Kind, obj: Obj) -> Obj:
        body = {"apiVersion": kind.api_version, "kind": kind.name, **obj}
        return await self.request("POST", kind.path(namespace_of(obj)), body)

    async def replace(self, kind: Kind, obj: Obj) -> Obj:
        return await self.request("PUT", _path(kind, obj), obj)

    async def patch(
        self, kind: Kind, obj: Obj, patch: Obj, part: str = "", style: str = MERGE
    ) -> Obj:
        path = _path(kind, obj) + (f"/{part}" if part else "")
        query = {"fieldManager": "gpu-conformance", "force": "true"} if style == APPLY else None
        return await self.request(
            "PATCH", path, patch, query=query, headers={"Content-Type": style}
        )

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
        # A guard makes requests of its own, which would wait for this one's turn to end.
        async with (
            nullcontext() if self._guard else self._turns,
            self._exchange(method, path, body, query, headers, timeout) as response,
        ):
            answer: Obj = fast_json.loads(await response.read())
            return answer

    async def server_time(self) -> float:
        """Seconds since the epoch by the server's clock, which ours may be far from."""
        timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
        async with self._exchange("GET", "/version", None, None, None, timeout) as response:
            return parsedate_to_datetime(response.headers["Date"]).timestamp()

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str]
    ) -> AsyncIterator[AsyncIterator[Obj]]:
        """Opens a response of one JSON document per line."""
        timeout = aiohttp.ClientTimeout(
            total=None, connect=REQUEST_SECONDS, sock_read=_SILENT_SECONDS
        )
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
        sent = {"Content-Type": "application/json", **(headers or {})}
        write = Write(method, path, body, sent["Content-Type"])
        patience = REQUEST_SECONDS
        while True:
            async with self.send(write, query, sent, timeout) as response:
                if response.status < 400:
                    yield response
                    return
                pause = _asked_pause(response)
                if pause is None or pause > patience:
                    raise ApiError(response.status, await _refusal(method, path, response))
            patience -= pause
            await asyncio.sleep(pause)

    @asynccontextmanager
    async def send(
        self,
        request: Write,
        query: Mapping[str, str] | None,
        headers: Mapping[str, str],
        timeout: aiohttp.ClientTimeout,
        encoded: bytes | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Every request passes here. `encoded` is the body, if that must go in another format."""
        method, path = request.method, request.path
        guard = self._guard if method != "GET" else None
        if guard:
            await guard.permit(request)
            query = {**(query or {}), **request.query}
        data = encoded or (None if request.body is None else fast_json.dumps(request.body))

        async def attempt(access: Access) -> aiohttp.ClientResponse:
            return await self._session.request(
                method,
                self.connection.server + path,
                data=data,
                params=query,
                headers={"Accept-Encoding": "identity", **headers, **access.headers},
                timeout=timeout,
                **access.options,
            )

        try:
            response = await attempt(access := await self.connection.access())
            if response.status == 401 and (fresh := await self.connection.access(access)) != access:
                response.release()
                response = await attempt(fresh)
            async with response:
                if guard and response.status < 400:
                    await guard.confirm(request)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "it timed out"
            if isinstance(error, aiohttp.ClientHttpProxyError):
                # Its own text has the proxy's address, password and all.
                cause = f"the proxy answered {error.status} {error.message}"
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
            yield fast_json.loads(without_managed_fields(line))


def without_managed_fields(event: bytes) -> bytes:
    """Cuts `managedFields` out of an event, as they take most of the time of parsing it.

    The server writes them last in `metadata`. No string can hold either mark: it has a bare quote.
    """
    if _POD_OR_NODE.match(event):
        start = event.find(b',"managedFields":[{')
        if start > 0 and (end := event.find(b'}]},"spec":', start)) > 0:
            return event[:start] + event[end + 2 :]
    return event

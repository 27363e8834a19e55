"""The proxy before the operator or an agent, which injects a scenario's API faults.

The pod's own token goes through, so its rights and the audit log stay as they are.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from aiohttp import web

from gpu_conformance.kube import proxy
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.guard import Write
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import Obj, uid_of
from gpu_conformance.node.api_faults import ON_A_WRITE, is_meant_for
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.holds import is_armed

_RESOURCE = re.compile(r"/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/]+)(?:/[^/]+(/.+))?")
# They go on all the time, so they count only if a fault names them.
_ROUTINE = ("leases", "events")
_REASONS = {"409": "Conflict", "429": "TooManyRequests", "500": "InternalError"}


class ApiFaults:
    """The faults in force. They outlast the operator's process."""

    def __init__(self, api: Api) -> None:
        self.changes = Changes()
        self._api = api
        self._records: dict[str, Obj] = {}
        self._counts = Counter[str]()
        self._struck: set[str] = set()
        # The connection of each open watch, with its pod and its resource.
        self.watches: dict[asyncio.Transport, tuple[Obj, str]] = {}

    def concern(self, pod: Obj) -> dict[str, Obj]:
        return {uid: each for uid, each in self._records.items() if is_meant_for(each, pod)}

    async def see(self, record: Obj, gone: bool) -> None:
        if gone:
            self._records.pop(uid_of(record), None)
        elif not is_armed(record):
            self._records[uid_of(record)] = record
            if record["data"]["fault"] in ("cut", "away"):
                for connection, (pod, resource) in list(self.watches.items()):
                    if record["data"]["resource"] in ("", resource) and is_meant_for(record, pod):
                        connection.abort()
            # All but those that wait for a write take effect at once.
            is_at_once = record["data"]["fault"] not in ("none", *ON_A_WRITE)
            await self._mark(record, armed="true", **({"struck": "all"} if is_at_once else {}))
        self.changes.announce()

    def is_away_for(self, pod: Obj) -> bool:
        begun = (each for uid, each in self.concern(pod).items() if uid in self._struck)
        return self.has(pod, "away", "") or any(e["data"]["fault"] == "cut-off" for e in begun)

    def has(self, pod: Obj, fault: str, resource: str) -> bool:
        rules = (each["data"] for each in self.concern(pod).values())
        return any(each["fault"] == fault and each["resource"] in ("", resource) for each in rules)

    def count(self, pod: Obj, resource: str, faults: list[str]) -> Obj | None:
        """Counts a write towards each of these faults. Returns one whose turn it is."""
        for uid, record in self.concern(pod).items():
            rule = record["data"]
            applies = resource == rule["resource"] or not (rule["resource"] or resource in _ROUTINE)
            if applies and rule["fault"] in faults and uid not in self._struck:
                self._counts[uid] += 1
                if self._counts[uid] >= int(rule["nth"]):
                    self._struck.add(uid)
                    return record
        return None

    async def note_strike(self, record: Obj, request: web.Request) -> None:
        await self._mark(record, struck=f"{request.method} {request.path}")

    async def _mark(self, record: Obj, **marks: str) -> None:
        try:
            await self._api.patch(CONFIG_MAP, record, {"data": marks})
        except ApiError as error:
            if error.status != 404:
                raise


@asynccontextmanager
async def proxied(
    faults: ApiFaults, pod: Obj, api: Api, ca_file: Path, kill: Callable[[], None]
) -> AsyncIterator[str]:
    """Yields the address for one process of that pod."""
    anonymous = api.through(Connection(api.connection.server, None, lambda: None))
    server = proxy.ProxyServer(partial(_serve, faults, pod, anonymous, kill))
    try:
        yield await server.open(ca_file)
    finally:
        await server.close()


async def _serve(
    faults: ApiFaults, pod: Obj, api: Api, kill: Callable[[], None], request: web.Request
) -> web.StreamResponse:
    found = _RESOURCE.match(request.path)
    resource = found[1] + (found[2] or "") if found else ""
    if not faults.is_away_for(pod):
        # The API server's own silence, and a client that has left, end the connection alike.
        with suppress(ApiError, ConnectionError):
            if request.method == "GET":
                return await _read(faults, pod, api, request, resource)
            if (response := await _write(faults, pod, api, kill, request, resource)) is not None:
                return response
    if request.transport:
        request.transport.abort()
    return web.Response(status=503)


async def _read(
    faults: ApiFaults, pod: Obj, api: Api, request: web.Request, resource: str
) -> web.StreamResponse:
    sent, headers = Write("GET", request.rel_url.raw_path), _headers(request)
    async with api.send(sent, request.query, headers, proxy.TIMEOUT) as answer:
        if request.query.get("watch") not in ("1", "true") or not (connection := request.transport):
            return await proxy.pass_back(request, answer)
        faults.watches[connection] = pod, resource
        try:
            flowing = partial(faults.changes.until, lambda: not faults.has(pod, "stall", resource))
            return await proxy.pass_back(request, answer, flowing)
        finally:
            del faults.watches[connection]


async def _write(
    faults: ApiFaults,
    pod: Obj,
    api: Api,
    kill: Callable[[], None],
    request: web.Request,
    resource: str,
) -> web.StreamResponse | None:
    """None if the operator is to get no answer."""
    # To a create or a delete, a conflict would be an untrue answer about the object.
    refusals = [code for code in _REASONS if code != "409" or request.method in ("PUT", "PATCH")]
    body = await request.read()
    if record := faults.count(pod, resource, ["delay"]):
        await faults.note_strike(record, request)
    if resource not in _ROUTINE:
        await faults.changes.until(lambda: not faults.has(pod, "delay", resource))
    if record := faults.count(pod, resource, [*refusals, "cut-off"]):
        await faults.note_strike(record, request)
        if (code := record["data"]["fault"]) == "cut-off":
            return None
        response = proxy.refusal(int(code), "the scenario makes this write fail", _REASONS[code])
        response.headers.update({"Retry-After": "1"} if code == "429" else {})
        return response
    sent = Write(request.method, request.rel_url.raw_path)
    async with api.send(sent, request.query, _headers(request), proxy.TIMEOUT, body) as answer:
        if not (record := faults.count(pod, resource, ["kill", "lose"] * answer.ok)):
            return await proxy.pass_back(request, answer)
    # First, so that the history has the cause before the restart.
    await faults.note_strike(record, request)
    if record["data"]["fault"] == "kill":
        kill()
    return None


def _headers(request: web.Request) -> dict[str, str]:
    return proxy.headers_of(request, "Authorization")

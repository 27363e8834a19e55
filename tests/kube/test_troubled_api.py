"""Between the harness and the real API server, a proxy cuts watches and turns requests away."""

import pytest

from support_runs import INVARIANTS_PASS, run

pytestmark = pytest.mark.slow

SUITE = """
import json
import aiohttp, pytest
from aiohttp import web
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.suite import claims, requirements, topology

class Proxy:
    def __init__(self, real):
        self.real, self.watches, self.busy, self.expired = real, [], 0, 0

    async def start(self):
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=self.real.tls()))
        self.runner = web.ServerRunner(web.Server(self.handle), shutdown_timeout=0.1)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0).start()
        return Connection(f"http://127.0.0.1:{self.runner.addresses[0][1]}", None, self.real.token)

    async def cut(self):
        assert self.watches
        while self.watches:
            self.watches.pop().abort()

    async def handle(self, request):
        is_watch = "watch" in request.query
        if self.busy:
            self.busy -= 1
            return web.json_response({"message": "busy"}, status=429, headers={"Retry-After": "1"})
        if is_watch and self.expired and request.path == "/api/v1/nodes":
            self.expired -= 1
            event = {"type": "ERROR", "object": {"code": 410, "message": "too old"}}
            return web.Response(text=json.dumps(event) + "\\n")
        headers = {k: v for k, v in request.headers.items() if k != "Host"}
        async with self.session.request(
            request.method, self.real.server + request.path_qs, headers=headers,
            data=await request.read(),
        ) as answer:
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            self.watches += [request.transport] * is_watch
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response

@pytest.fixture
def proxy(context):
    api = context.api
    if api.connection.ca_file:
        api.proxy = Proxy(api.connection)
        api.connection = context.run(api.proxy.start())
    return api.proxy

def ready(operator):
    operator.install()
    operator.await_ready()

@requirements("SCHED-001")
@topology("two-gpus")
def test_busy(context, proxy, cluster, operator, expect):
    ready(operator)
    proxy.busy = 3
    cluster.gpu_nodes()[0].opt_out()
    expect.eventually("SCHED-001", claims.counts_are_right())
    assert proxy.busy == 0

@requirements("SCHED-002", "SCHED-003")
@topology("two-gpus")
def test_cut(context, proxy, cluster, operator, expect):
    ready(operator)
    node = cluster.gpu_nodes()[0]
    node.cordon()
    expect.from_now_on("SCHED-002", claims.stays_cordoned(node.name))
    context.run(proxy.cut())
    flap(context, node)
    expect.eventually("SCHED-003", claims.counts_are_right())

@requirements("SCHED-004")
@topology("two-gpus")
def test_expired(context, proxy, cluster, operator, expect):
    ready(operator)
    node = cluster.gpu_nodes()[0]
    node.cordon()
    expect.from_now_on("SCHED-004", claims.stays_cordoned(node.name))
    proxy.expired = 1
    context.run(proxy.cut())
    flap(context, node)

def flap(context, node):
    for cordoned in (False, True):
        patch = {"spec": {"unschedulable": cordoned}}
        context.run(context.api.patch(NODE, {"metadata": {"name": node.name}}, patch))
"""


def test_no_event_is_lost_unless_the_verdict_says_so(tmp_path):
    (tmp_path / "test_proxy.py").write_text(SUITE)

    ran = run(tmp_path, "test_proxy.py")

    assert ran.verdicts == {
        # Turned away three times.
        "SCHED-001": "pass",
        # The flap fell while the watch was cut, and is still seen.
        "SCHED-002": "fail",
        "SCHED-003": "pass",
        # After a 410 the flap is lost, and must not pass for good behaviour.
        "SCHED-004": "inconclusive",
        **dict.fromkeys(INVARIANTS_PASS, "inconclusive"),
    }, ran.output
    assert "the history has a gap" in ran.results["SCHED-004"]["message"]

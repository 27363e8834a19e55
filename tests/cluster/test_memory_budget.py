"""One memory budget for a run, within its cgroup's limit."""

import asyncio

import psutil
import pytest

from gpu_conformance.cluster.control_plane import PROGRAMS
from gpu_conformance.cluster.embedded import Embedded
from gpu_conformance.cluster.memory_budget import MemoryBudget
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.guard import Write
from gpu_conformance.sim.config import Programs, Rule
from gpu_conformance.tools.cgroups import memory_limit
from support_runs import await_evidence, started

GIB = 2**30
UNLIMITED_V1 = 9223372036854771712
V1, V2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    ("membership", "root", "version", "files"),
    [
        ("0::/a/b", "/", V2, {"a/b/memory.max": GIB, "a/memory.max": "max"}),
        ("0::/a/b", "/", V2, {"a/b/memory.max": 2 * GIB, "a/memory.max": GIB}),
        ("0::/a", "/", V2, {"a/memory.high": GIB, "sibling/memory.max": 1}),
        ("0::/", "/", V2, {"memory.max": GIB, "memory.stat": "anon 5"}),
        ("0::/docker/x/a", "/docker/x", V2, {"a/memory.max": GIB}),
        (
            "5:cpu,cpuacct:/other\n4:memory:/a/b\n0::/",
            "/",
            V1,
            {"a/b/memory.limit_in_bytes": UNLIMITED_V1, "a/memory.limit_in_bytes": GIB},
        ),
        (
            "4:memory:/docker/x",
            "/docker/x",
            V1,
            {"memory.stat": f"cache 5\nhierarchical_memory_limit {GIB}\ntotal_rss 7"},
        ),
    ],
)
def test_the_limit_is_the_least_of_the_cgroups_around_us(
    tmp_path, membership, root, version, files
):
    for name, value in files.items():
        file = tmp_path / "c groups" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{value}\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 /dev/a rw\n"
        f"2 1 0:3 {root} {tmp_path}/c\\040groups rw shared:4 - {version}\n"
    )
    assert memory_limit(tmp_path) == GIB


def test_without_cgroups_the_limit_is_the_machines_memory(tmp_path):
    assert memory_limit(tmp_path) == psutil.virtual_memory().total


def settings(budget, name):
    return {each: int(budget.go_settings(each)[name]) for each in PROGRAMS}


@pytest.mark.parametrize(("gib", "workers", "nodes"), [(4, 4, 6), (24, 3, 6), (8, 1, 300)])
def test_all_control_planes_together_get_half_of_the_limit(gib, workers, nodes):
    shares = settings(MemoryBudget(gib * GIB, workers, nodes), "GOMEMLIMIT")
    assert workers * sum(shares.values()) == pytest.approx(gib * GIB / 2)


def test_a_limit_that_is_too_small_does_not_squeeze_a_heap_further():
    small, tiny = (MemoryBudget(limit, nodes=1000) for limit in (2 * GIB, GIB))
    assert settings(small, "GOMEMLIMIT") == settings(tiny, "GOMEMLIMIT")
    assert settings(tiny, "GOMEMLIMIT")["kube-apiserver"] > 2 * GIB


def test_etcd_collects_sooner_under_a_tight_limit():
    tight, roomy = (settings(MemoryBudget(gib * GIB, nodes=300), "GOGC") for gib in (4, 64))
    assert 0 < tight["etcd"] < roomy["etcd"]


@pytest.mark.slow
def test_the_workers_of_a_run_share_one_budget(tmp_path):
    folder = tmp_path / "report"
    options = ("-n2", "--suite=upgrade_readiness", f"--report-dir={folder}")
    with started(tmp_path, "run", *options) as process:
        await_evidence(process, folder, '"action"')
        children = psutil.Process(process.pid).children(recursive=True)
        limits = {
            each.name(): int(each.environ()["GOMEMLIMIT"])
            for each in children
            if each.name() in PROGRAMS
        }
    assert limits.keys() == set(PROGRAMS)
    assert 2 * sum(limits.values()) <= psutil.virtual_memory().total / 2


def test_on_a_large_cluster_only_an_accounts_lists_take_turns():
    backend = Embedded(
        Programs(rules=[Rule(mode="idle")]), budget=lambda: MemoryBudget(8 * GIB, nodes=100)
    )

    async def is_queued(api, path, level):
        async with api.send(Write("GET", path, None, ""), None, {}, None) as response:
            return response.headers["X-Kubernetes-PF-PriorityLevel-UID"] == level

    async def ask(api):
        levels = "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations"
        level = (await api.get(f"{levels}/gpu-conformance-lists"))["metadata"]["uid"]
        tokens = "/api/v1/namespaces/test/serviceaccounts/default/token"
        token = (await api.request("POST", tokens, {}))["status"]["token"]
        account = api.through(
            Connection(api.connection.server, backend.kubeconfig.with_name("ca.crt"), lambda: token)
        )
        return await asyncio.gather(
            is_queued(account, "/api/v1/pods", level),
            is_queued(account, "/api/v1/namespaces/test/pods", level),
            is_queued(account, "/api/v1/nodes/system", level),
            is_queued(api, "/api/v1/pods", level),
        )

    try:
        backend.start([], ["test"])
        assert backend.client.run(ask(backend.client.api)) == [True, True, False, False]
    finally:
        backend.stop()

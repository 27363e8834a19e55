"""Full disks, no network, a hostile environment, and other users on the same machine."""

import multiprocessing
import os
import shutil
import socket
import ssl
import urllib.error
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import pytest

from gpu_conformance.cluster.control_plane import PROGRAMS
from gpu_conformance.paths import cache_dir
from gpu_conformance.tools import prefetch
from support_runs import COMMAND, INVARIANTS_PASS, Ran, command, run, unshared
from support_site import machines, site

pytestmark = pytest.mark.slow

NOBODY = 65534
FILLS_THE_DISK = """
import os
from gpu_conformance.suite import claims, requirements, topology

@requirements("TMPL-001")
def test_before(chart, expect):
    expect.now("TMPL-001", claims.objects_name_their_namespace(chart.render()))

@requirements("SCHED-001")
@topology("two-gpus")
def test_filling(operator, expect):
    operator.install()
    os.system("cat /dev/zero > small/filler")
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")

@requirements("SCHED-002")
@topology("two-gpus")
def test_after(operator, expect):
    operator.install()
    expect.eventually("SCHED-002", claims.counts_are_right(), within="startup")
"""


def in_shell(script):
    """The command stands in the script as "$@"."""
    return (*unshared("--map-root-user", "--mount", "--net"), "sh", "-c", script, "sh", *COMMAND)


@pytest.mark.parametrize(
    ("report", "scratch", "size", "said"),
    [
        pytest.param("small/report", ".", "8m", "No space left on device", id="the report's"),
        pytest.param("report", "small", "300m", "is full: name another in TMPDIR", id="TMPDIR's"),
    ],
)
def test_a_disk_that_fills_is_named_and_the_report_so_far_is_kept(
    tmp_path, report, scratch, size, said
):
    prefetch((*PROGRAMS, "helm", "kubectl", "kustomize"))
    (tmp_path / "test_disk.py").write_text(FILLS_THE_DISK)
    (tmp_path / "small").mkdir()
    script = f"""
        ip link set lo up && mount -t tmpfs -o size={size} none small || exit 99
        TMPDIR="$PWD/{scratch}" "$@"; status=$?; cp -r {report} kept; exit $status
    """

    ran = run_at(tmp_path, report, "test_disk.py", program=in_shell(script))

    ran = Ran(ran.status, ran.output, tmp_path / "kept")
    assert ran.verdicts == {
        "TMPL-001": "pass",
        "SCHED-001": "inconclusive",
        "SCHED-002": "inconclusive",
    }, ran.output
    assert ran.status == 7
    assert said in ran.output
    assert "Traceback" not in ran.output
    assert (ran.folder / "report.html").stat().st_size


def run_at(folder, report, *arguments, **how):
    return command("run", "-n0", *arguments, report_dir=folder / report, cwd=folder, **how)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        pytest.param('exec "$@"', "Check the network", id="no network"),
        pytest.param(
            'mount -t tmpfs -o ro none cache && exec "$@"', "Make it writable", id="read-only"
        ),
    ],
)
def test_a_first_run_that_cannot_fill_its_cache_says_why(tmp_path, script, said):
    (tmp_path / "cache").mkdir()
    env = os.environ | {"GPU_CONFORMANCE_CACHE": str(tmp_path / "cache"), "GPU_CONFORMANCE_BIN": ""}

    ran = run(tmp_path, "-m", "quick", program=in_shell(script), env=env)

    assert ran.status == 4, ran.output
    assert said in ran.output
    assert "Traceback" not in ran.output


def test_a_users_own_settings_reach_neither_the_cluster_nor_helm(tmp_path):
    prefetch((*PROGRAMS, "helm", "kubectl", "kustomize"))
    home = tmp_path / "my home's (old) folder"
    shutil.copytree(cache_dir() / "tools", home / ".cache/gpu-conformance/tools", symlinks=True)
    (home / "t m p").mkdir()
    (home / "kubeconfig").write_text("not even YAML: [")
    own = {
        k: v
        for k, v in os.environ.items()
        if not k.upper().startswith(("XDG_", "GPU_CONF", "NO_P"))
    }
    not_root = unshared("--map-user=1234", "--map-group=1234") if os.getuid() == 0 else ()
    with socket.create_server(("127.0.0.1", 0)) as trap:
        address = f"http://127.0.0.1:{trap.getsockname()[1]}"
        proxies = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
        env = own | dict.fromkeys([*proxies, *map(str.lower, proxies)], address)
        env |= {"HOME": str(home), "TMPDIR": str(home / "t m p")}
        env |= {"KUBECONFIG": str(home / "kubeconfig"), "KUBERNETES_MASTER": address}
        env |= {"HELM_KUBEAPISERVER": address, "HELM_NAMESPACE": "elsewhere", "HELM_DRIVER": "sql"}
        env |= {"ETCD_DATA_DIR": str(home)}

        ran = run(home, "--suite=template_namespace", program=(*not_root, *COMMAND), env=env)

        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            pytest.fail(f"it was asked: {trap.accept()[0].recv(1000)}")
    shutil.rmtree(home / ".cache")
    assert (ran.status, len(ran.having("pass") - {*INVARIANTS_PASS})) == (0, 6), ran.output
    assert (home / "kubeconfig").read_text() == "not even YAML: ["


def what_is_within_reach(paths, pids, server, secrets):
    reached = []
    for path in paths:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(path) if ":" in Path(path).name else Path(path).read_bytes()
            reached.append(path)
        except PermissionError:
            continue
    for pid in pids:
        line = Path(f"/proc/{pid}/cmdline").read_text()
        reached += [line for secret in secrets if secret in line]
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl._create_unverified_context()),
    )
    for path in ("/version", "/healthz", "/api/v1/secrets"):
        try:
            reached.append(direct.open(server + path).url)
        except urllib.error.HTTPError as refusal:
            reached += [refusal.url] * (refusal.code != 401)
    return reached


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_another_user_reaches_neither_etcd_nor_the_api_nor_a_key(tmp_path):
    with site(tmp_path, machines("two-gpus")) as running:
        backend, connection = running.backend, running.api.connection
        parts = [psutil.Process(child.pid) for child in backend.children]
        parts += [each for part in parts for each in part.children(recursive=True)]
        files = [path for path in backend.kubeconfig.parent.rglob("*") if not path.is_dir()]
        files += [Path(f"/proc/{part.pid}/environ") for part in parts]
        files += [Path(f"/proc/{parts[0].pid}/cwd/localhost:2379")]
        sockets = [each for part in parts for each in part.net_connections("all")]
        # The codec is imported on first use, from where that user may not read.
        "loopback".encode("idna")
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(1, fork, os.setuid, (NOBODY,)) as stranger:
            reached = stranger.submit(
                what_is_within_reach,
                list(map(str, files)),
                [part.pid for part in parts],
                connection.server,
                [connection.token()],
            ).result()

    assert {"localhost:2379", "accounts.key", "server.pem", "token"} <= {p.name for p in files}
    assert reached == []
    ports = {f"https://{s.laddr.ip}:{s.laddr.port}" for s in sockets if s.status == "LISTEN"}
    assert ports == {connection.server}
    # An abstract socket has no permissions.
    assert not [each for each in sockets if str(each.laddr).startswith("@")]

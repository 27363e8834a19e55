"""An operator that crashes, hangs or floods gets its verdict, and takes nothing down with it."""

import json

import pytest
import yaml

from gpu_conformance.paths import bundled
from support_runs import run

pytestmark = pytest.mark.slow

OPERATORS = """
import asyncio, os, signal, threading, time
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import NODE
from reference_operator.main import main, run

def crash_loop():
    time.sleep(0.3)
    os._exit(1)

def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Event().wait()

def flood_log():
    for _ in range(1024):
        os.write(1, (b"all is well, " * 300 + b"\\n") * 16)
    os.write(1, b"Observed a panic, and went on\\n")
    main()

def flood_api():
    async def flood(api):
        while True:
            await api.list(NODE)
            await api.patch(NODE, {"metadata": {"name": "system"}}, {})

    async def both():
        api = Api(Connection.in_cluster())
        await asyncio.gather(run(), *(flood(api) for _ in range(4)))

    asyncio.run(both())
"""
SUITE = """
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001", "CRASH-001", "LOAD-001")
@topology("two-gpus")
def test_install(operator, expect):
    operator.install()
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")
"""


@pytest.mark.parametrize(
    ("behaviour", "broken"),
    [
        ("crash_loop", {"SCHED-001", "CRASH-001"}),
        ("hang", {"SCHED-001"}),
        ("flood_log", {"CRASH-001"}),
        ("flood_api", {"LOAD-001"}),
    ],
)
def test_it_fails_what_it_breaks_and_nothing_else(tmp_path, behaviour, broken):
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    del target["defects"], target["older"]
    target |= {"chart": str(bundled("operator", "chart")), "driver_versions": ["580.1", "580.2"]}
    target["python_path"] = [str(bundled("operator")), "."]
    target["operator"]["python"] = f"unruly:{behaviour}"
    (tmp_path / "target.yaml").write_text(json.dumps(target))
    (tmp_path / "unruly.py").write_text(OPERATORS)
    (tmp_path / "test_install.py").write_text(SUITE)

    ran = run(tmp_path, "test_install.py", "--target=target.yaml")

    # An operator that never makes a request gives LOAD-001 nothing to examine.
    unjudged = {"LOAD-001"} if behaviour in ("crash_loop", "hang") else set()
    assert (ran.having("fail"), ran.having("inconclusive")) == (broken, unjudged), ran.output
    assert ran.status == 1
    [log] = ran.folder.glob("evidence/*.log") if behaviour == "flood_log" else [None]
    assert log is None or 32 < log.stat().st_size / 2**20 < 34


BUGS = """
def operator():
    import mistyped

async def agent(container):
    container.env["NO_SUCH_VARIABLE"]
"""


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ("operator", "SyntaxError: invalid syntax (mistyped.py, line 2)"),
        ("agent", "KeyError: 'NO_SUCH_VARIABLE' (bugs.py, line 6)"),
    ],
)
def test_a_bug_in_python_code_fails_with_its_exception_and_its_line(tmp_path, part, cause):
    file = bundled("fixtures", "targets", "reference.yaml")
    target = yaml.safe_load(file.read_text())
    target |= {"chart": str(bundled("operator", "chart")), "older": {}, "defects": None}
    target["python_path"] = [str(bundled("operator")), "."]
    target["timing"] |= {"deadline_seconds": 2, "startup_seconds": 2}
    if part == "operator":
        target["operator"]["python"] = "bugs:operator"
    else:
        target["containers"][0]["coroutine"] = "bugs:agent"
    (tmp_path / "target.yaml").write_text(json.dumps(target))
    (tmp_path / "bugs.py").write_text(BUGS)
    (tmp_path / "mistyped.py").write_text("\nx = = 1\n")

    ran = run(tmp_path, "--target=target.yaml", "--requirement=SCHED-004")

    assert ran.verdicts["CRASH-001"] == "fail", ran.output
    assert cause in ran.results["CRASH-001"]["message"]
    assert cause in ran.output

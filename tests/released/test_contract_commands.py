"""The commands, options, exit statuses, variables and names that the docs of 0.2.0 show.

A later release may add to each of these. It may not take one away.
"""

import json
import os
import re
import threading
import zipfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support_released import GOLDEN, ROOT, harness, program, report_in

OPTIONS = {
    "run": """
        --backend --kubernetes-version --gpus --target --chart --chart-version --operator-image
        --operator-mount --values --set --from-chart --from-chart-version --from-operator-image
        --requirement --suite --level --known-failures --timeout-scale --nodes --defect
        --pause-on-failure --report-dir --submitter --platform --tx -k -m -n -q -x
        --kind-image --base-image --kind-workers --keep-cluster
        --context --kubeconfig --in-cluster --allow-probes --probe-image --allow-disruptive
        --node-selector --driver-versions --reboot-command
    """,
    "watch": "--context --in-cluster --seconds --until-settled",
    "up": "--topology",
    "list": "--suite --level --json",
    "explain": "",
    "judge": "--report-dir",
    "compare": "",
    "certify": "--output --profile",
    "verify": "--report-dir",
    "doctor": "--backend",
    "fetch": "--kubernetes-version --operator-image",
    "clean": "--context",
    "selftest": "--scope --jobs",
}
CHOICES = {
    "run": "embedded kind existing auto real fake MUST SHOULD",
    "certify": """
        core driver-pools mig precompiled vm-workloads custom-repositories operator-upgrade
    """,
    "selftest": "scenarios suites all",
}
# For each prefix, the ids run from 001 to this number.
LAST_IDS = {
    **{"SCHED": 8, "STALE": 11, "UPG": 13, "MIG": 9, "TMPL": 6, "HW": 4, "LIVE": 2, "SAFE": 10},
    **{"SET": 10, "NODE": 8, "CHART": 8, "STAT": 6, "DISR": 4, "OFF": 5, "CONV": 8, "CRASH": 2},
    **{"RBAC": 3, "UNIN": 4, "LOAD": 3, "OWN": 5},
}
SUITES = """
    scheduling stale_daemonsets upgrade_readiness mig_labels template_namespace hardware live
    upgrade_safety settings node_diversity chart status disruption disabling convergence crashes
    permissions uninstall api_load ownership
"""
TOPOLOGIES = """
    fleet four-gpus long-kernels many-systems marked mig nameless one-h100 one-kernel one-rhel pair
    preinstalled small-pools tainted three-gpus two-gpus two-minors two-os-pools vm-hosts
"""
DEFECTS = "misscheduled-driver stale-daemonset readiness-flap product-label-lost namespace-missing"
SCENARIO = """
from gpu_conformance.suite import requirements

@requirements("SCHED-001")
def test_it():
    {body}
"""


@pytest.mark.parametrize("command", OPTIONS)
def test_each_command_keeps_its_options_and_their_choices(command):
    done = harness(command, "--help", env=os.environ | {"COLUMNS": "500"})

    assert done.returncode == 0, done.stdout
    released = {*OPTIONS[command].split(), *CHOICES.get(command, "").split()}
    assert released - set(re.findall(r"[\w-]+", done.stdout)) == set()


@pytest.mark.parametrize("command", [("up",), ("certify", "--output=bundle.zip")], ids=min)
def test_up_and_certify_take_the_options_of_run(command, tmp_path):
    done = harness(*command, "--backend=embedded", "--target=none-such", cwd=tmp_path)

    assert done.returncode == 4
    assert "none-such" in done.stdout
    assert "unrecognized" not in done.stdout


def test_every_requirement_id_and_suite_is_still_listed():
    listed = json.loads(harness("list", "--json").stdout)

    ids = {f"{prefix}-{n + 1:03}" for prefix, last in LAST_IDS.items() for n in range(last)}
    assert len(ids) == 129
    assert ids - {each["id"] for each in listed} == set()
    assert set(SUITES.split()) - {each["suite"] for each in listed} == set()


def test_list_narrows_by_suite_and_level_and_explain_takes_an_id():
    listed = harness("list", "--suite", "mig_labels", "--level", "MUST")
    explained = harness("explain", "UPG-002")

    assert (listed.returncode, explained.returncode) == (0, 0)
    assert "MIG-001" in listed.stdout
    assert "SCHED-001" not in listed.stdout
    assert "SHOULD" not in listed.stdout
    assert "UPG-002" in explained.stdout


def test_every_topology_and_documented_defect_is_still_known_by_name(tmp_path):
    suite = ["from gpu_conformance.suite import requirements, topology"]
    for index, name in enumerate(TOPOLOGIES.split()):
        suite += ['@requirements("SCHED-001")', f'@topology("{name}")']
        suite += [f"def test_{index}(cluster): pass"]
    (tmp_path / "test_names.py").write_text("\n".join(suite))
    defects = [f"--defect={name}" for name in DEFECTS.split()]

    done = harness("run", "--collect-only", "--target=reference", *defects, ".", cwd=tmp_path)

    assert done.returncode == 0, done.stdout
    assert f"{len(TOPOLOGIES.split())} tests collected" in done.stdout


def test_pytest_takes_the_bundled_suites_with_the_options_of_run():
    options = ("-m", "quick", "--target=nvidia", "--chart=operator/chart", "--suite=scheduling")

    done = program("pytest", "suites/", "--collect-only", "-q", *options, cwd=ROOT)

    assert done.returncode == 0, done.stdout
    assert "scheduling" in done.stdout
    assert "mig_labels" not in done.stdout


@pytest.mark.parametrize(
    ("body", "options", "status"),
    [
        pytest.param("raise KeyboardInterrupt", [], 2, id="interrupted"),
        pytest.param("pass", ["--requirement=NONE-001"], 4, id="bad input"),
        pytest.param("pass", ["-k", "none_such"], 5, id="nothing selected"),
        pytest.param("assert False", [], 7, id="inconclusive"),
    ],
)
def test_a_run_with_no_pass_and_no_fail_says_why_by_its_status(body, options, status, tmp_path):
    """The golden evidence pins statuses 0 and 1."""
    (tmp_path / "test_it.py").write_text(SCENARIO.format(body=body))

    done = harness("run", "-n0", "--report-dir=report", "test_it.py", *options, cwd=tmp_path)

    assert done.returncode == status, done.stdout
    if status in (2, 7):
        assert report_in(tmp_path / "report")["partial"] == (status == 2)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("pass", "fail", 1),
        ("skip", "fail", 7),
        ("pass", "skip", 7),
        ("fail", "pass", 0),
        ("fail", "fail", 0),
        ("skip", "pass", 0),
    ],
)
def test_compare_keeps_its_table_of_statuses(before, after, status, tmp_path):
    with zipfile.ZipFile(GOLDEN / "certified.zip") as bundle:
        report = json.loads(bundle.read("report.json"))
    result = report["results"][0]
    for name, verdict in (("before.json", before), ("after.json", after)):
        for each in (result, *result["cases"]):
            each["verdict"] = verdict
        (tmp_path / name).write_text(json.dumps(report))

    done = harness("compare", "before.json", "after.json", cwd=tmp_path)

    assert done.returncode == status, done.stdout


def test_a_program_in_gpu_conformance_bin_wins_over_the_pinned_one(tmp_path):
    (tmp_path / "helm").write_text('#!/bin/sh\n: > "$0.ran"\nexit 1\n')
    (tmp_path / "helm").chmod(0o755)
    env = os.environ | {"GPU_CONFORMANCE_BIN": str(tmp_path)}

    done = harness("run", "-n0", "--requirement=TMPL-001", cwd=tmp_path, env=env)

    assert done.returncode == 4, done.stdout
    assert (tmp_path / "helm.ran").exists()


@pytest.fixture
def empty_mirror():
    """Its URL, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(HTTPStatus.NOT_FOUND)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/mirror", asked
        server.shutdown()


def test_fetch_fills_gpu_conformance_cache_from_gpu_conformance_channel(empty_mirror, tmp_path):
    url, asked = empty_mirror
    env = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "GPU_CONFORMANCE_BIN": ""}
    env |= {"GPU_CONFORMANCE_CACHE": str(tmp_path / "cache"), "GPU_CONFORMANCE_CHANNEL": url}

    done = harness("fetch", env=env)

    assert done.returncode == 4, done.stdout
    assert asked[0].startswith("/mirror/linux-64/")
    assert (tmp_path / "cache" / "tools").is_dir()

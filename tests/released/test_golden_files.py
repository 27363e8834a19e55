"""A suite, target, topology and known failures written for 0.2.0. See `golden/README.md`."""

import json

from support_released import GOLDEN, harness, report_in, verdicts_in

SITE = GOLDEN / "site"


def latest_objects(evidence):
    [history] = evidence.glob("*.jsonl")
    entries = map(json.loads, history.read_text().splitlines()[1:])
    objects = (entry["data"]["object"] for entry in entries if entry["type"] == "object")
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def test_a_users_files_keep_their_meaning(tmp_path):
    files = (f"--target={SITE / 'acme.yaml'}", f"--known-failures={SITE / 'known-failures.yaml'}")

    done = harness("run", "-n0", *files, "--report-dir=report", SITE / "test_site.py", cwd=tmp_path)

    assert done.returncode == 0, done.stdout
    verdicts = verdicts_in(tmp_path / "report")
    assert [verdicts[id_] for id_ in ("SCHED-001", "SITE-001")] == ["pass", "pass"]
    assert verdicts["SITE-002"] == "fail"
    assert report_in(tmp_path / "report")["run"]["vendor"]["name"] == "Acme"

    objects = latest_objects(tmp_path / "report" / "evidence")
    operator = objects["Deployment", "gpu-operator"]
    assert operator["metadata"]["namespace"] == "acme-system"
    pods = [each["spec"] for (kind, _), each in objects.items() if kind == "Pod"]
    assert {container["image"] for pod in pods for container in pod["containers"]} >= {
        "gpu-conformance/reference-operator:25.10",
        "gpu-conformance/driver-stand-in:570.10",
        "acme/toolkit:20260101",
        "acme/exporter:4.2",
    }
    policy = objects["ClusterPolicy", "cluster-policy"]["spec"]
    labels = {"train": "24.10", "share": "0.50", "since": "2026-01-02", "buildTag": "7"}
    assert policy["daemonsets"]["labels"] == labels
    assert "priorityClassName" not in policy["daemonsets"]
    assert policy["migManager"]["enabled"] is False
    limits = {"autoUpgrade": True, "maxParallelUpgrades": 8, "maxUnavailable": 10}
    assert policy["driver"]["upgradePolicy"].items() >= limits.items()

    rack, cpu = objects["Node", "rack-2"], objects["Node", "cpu-1"]
    assert rack["metadata"]["labels"].items() >= {"row": "010", "leased": "true"}.items()
    assert rack["status"]["allocatable"]["nvidia.com/gpu"] == "8"
    assert cpu["metadata"]["labels"]["kubernetes.io/arch"] == "arm64"
    assert {"key": "team", "value": "web", "effect": "NoSchedule"} in cpu["spec"]["taints"]

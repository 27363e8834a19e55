"""`--backend existing` and `watch` against a cluster that was started separately."""

import os
import signal
from urllib.parse import urlsplit

import pytest
import yaml

from gpu_conformance.kube.connection import ACCOUNT_DIR_VARIABLE
from gpu_conformance.kube.kinds import CONFIG_MAP, DEPLOYMENT, NODE, POD
from gpu_conformance.kube.objects import dig, labels_of
from gpu_conformance.node.holds import hold_config_map, is_armed, reached_on
from gpu_conformance.paths import bundled
from gpu_conformance.vendors.nvidia import keys
from support_runs import INVARIANTS_PASS, command
from support_secrets import Planter
from support_site import ADMIN, READER, machines, reference, site

pytestmark = pytest.mark.slow

PASSWORD = "correct-horse-battery"


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    exporter = {"env": [{"name": "UPSTREAM", "value": PASSWORD}]}
    with site(tmp_path_factory.mktemp("site"), machines("mig"), dcgmExporter=exporter) as started:
        yield started


def upgrade(cluster, version, **spec):
    cluster.configure(driver={"version": version}, **spec)


def test_a_default_run_writes_nothing_even_as_an_administrator(healthy):
    tenant = {"spec": {"containers": [{"name": "main", "image": "any"}]}}
    healthy.do(healthy.api.create(POD, reference("tenants-pod", "default") | tenant))

    ran = healthy.run(account=ADMIN)

    assert ran.status == 0, ran.output
    assert ran.having("pass") == {"SCHED-001", "MIG-001", "LIVE-001", "LIVE-002"}
    assert "--allow-probes" in ran.results["HW-001"]["message"]
    assert "--allow-disruptive" in ran.results["SCHED-004"]["message"]
    assert healthy.writes(ADMIN) == []
    evidence = "".join(path.read_text() for path in (ran.folder / "evidence").iterdir())
    assert "nvidia-dcgm-exporter" in evidence
    assert PASSWORD not in evidence
    assert "tenants-pod" not in evidence
    assert "fake: a100-1, h100-1, other-1" in (ran.folder / "report.html").read_text()


def test_another_teams_free_text_in_the_operators_namespace_is_stored_as_digests(healthy):
    planter, labels = Planter(6), {"app": "theirs"}
    probe = {"httpGet": {"path": planter.text(["/health?key={}"]), "port": 80}}
    container = {"name": "main", "image": "any", "readinessProbe": probe}
    template = {
        "metadata": {"labels": labels, "annotations": {planter.name(): planter.text()}},
        "spec": {"containers": [container]},
    }
    theirs = reference("another-teams", "gpu-operator")
    theirs["metadata"]["annotations"] = {planter.name(): planter.text()}
    theirs["spec"] = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    healthy.do(healthy.api.create(DEPLOYMENT, theirs))
    healthy.patch(NODE, "h100-1", {"metadata": {"annotations": {planter.name(): planter.text()}}})

    ran = healthy.run()

    assert ran.status == 0, ran.output
    assert any("another-teams" in path.read_text() for path in ran.folder.glob("evidence/*.jsonl"))
    assert planter.leaks(ran.folder) == []


def test_the_cron_jobs_arguments_work_with_the_shipped_rights(healthy, tmp_path):
    job = yaml.safe_load(bundled("ci", "in-cluster", "cronjob.yaml").read_text())
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    (tmp_path / "token").write_text(
        healthy.token((job["metadata"]["namespace"], pod["serviceAccountName"]))
    )
    (tmp_path / "ca.crt").write_text(healthy.api.connection.ca_file.read_text())
    env = os.environ | {
        ACCOUNT_DIR_VARIABLE: str(tmp_path),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(urlsplit(healthy.api.connection.server).port),
        "GPU_CONFORMANCE_CACHE": str(tmp_path / "cache"),
    }

    ran = command(*pod["containers"][0]["args"], report_dir=tmp_path / "r", env=env, cwd=tmp_path)

    assert ran.status == 0, ran.output
    assert not (tmp_path / "cache/tools").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--gpus=real"], "has such a GPU"),
        (["--allow-disruptive", "--node-selector=no=such"], "matches no node"),
        (["--chart=."], "refusing to replace the operator"),
    ],
)
def test_what_cannot_be_done_is_an_error_before_any_write(healthy, arguments, cause):
    ran = healthy.run(*arguments, account=ADMIN)
    assert (ran.status, healthy.writes(ADMIN)) == (4, [])
    assert cause in ran.output


def test_watch_passes_a_sound_upgrade_and_repartition(healthy):
    healthy.patch(NODE, "other-1", {"spec": {"unschedulable": True}})
    healthy.configure(driver={"upgradePolicy": {"maxUnavailable": 2}})
    operands = len(healthy.all(POD, "gpu-operator"))
    with healthy.running("watch") as (process, ended):
        healthy.label("h100-1", {keys.MIG_CONFIG: "all-1g.10gb"})
        healthy.until(lambda: labels_of(healthy.node("h100-1"))["nvidia.com/gpu.count"] == "14")
        # The status is ready while the operands are paused, and not while they return.
        healthy.until(lambda: len(healthy.all(POD, "gpu-operator")) == operands)
        healthy.until(healthy.is_ready)
        # UPG-001 is judged only in an upgrade that begins at ready.
        healthy.configure_at_ready(driver={"version": "590.1"})
        healthy.until(lambda: str(healthy.all(POD)).count("driver-stand-in:580") == 0)
        healthy.until(healthy.is_ready)
        process.terminate()
        ran = ended()
    healthy.patch(NODE, "other-1", {"spec": {"unschedulable": None}})

    assert ran.status == 0, ran.output
    assert ran.having("skip") == {"UPG-002", "UPG-005", "MIG-008", *INVARIANTS_PASS}
    assert "needs the audit log" in ran.results["RBAC-001"]["message"]
    assert len(ran.having("pass")) == 7
    assert healthy.writes(READER) == []


def test_a_watch_that_saw_nothing_passes_nothing(healthy):
    with healthy.running("watch") as (process, ended):
        process.send_signal(signal.SIGINT)
        ran = ended()
    assert (ran.status, set(ran.verdicts.values())) == (7, {"skip"}), ran.output


def test_a_rollout_in_progress_is_no_fail(healthy):
    hold = hold_config_map("hold", "start", None, keys.DRIVER_POD_LABELS, False)

    def held():
        return healthy.do(healthy.api.find(CONFIG_MAP, "hold", "gpu-conformance"))

    healthy.do(healthy.api.create(CONFIG_MAP, hold))
    healthy.until(lambda: is_armed(held()))
    upgrade(healthy, "590.2")
    healthy.until(lambda: reached_on(held()))

    ran = healthy.run(healthy.impatient(), "--requirement=SCHED-001")

    healthy.do(healthy.api.delete(CONFIG_MAP, hold))
    assert (ran.status, ran.having("fail")) == (7, set()), ran.output
    assert "a rollout is in progress" in ran.results["SCHED-001"]["message"]


def test_watch_catches_the_readiness_flap_and_so_does_judge(tmp_path):
    old = {"labels": {"release": "old"}}
    with (
        site(tmp_path, machines("three-gpus"), "readiness-flap", daemonsets=old) as cluster,
        cluster.running("watch", "--until-settled") as (_, ended),
    ):
        upgrade(cluster, "590.1", daemonsets={"labels": {"release": "new"}})
        ran = ended()

    assert (ran.status, ran.having("fail")) == (1, {"UPG-002"}), ran.output
    assert "notReady, ready, notReady" in ran.results["UPG-002"]["message"]
    assert command("judge", ran.folder, report_dir=tmp_path / "again").results == ran.results


def test_a_read_only_account_finds_r1_and_r2(tmp_path):
    taint = {"key": "team", "value": "research", "effect": "NoSchedule"}
    pools = {"nvidiaDriverCRD": {"enabled": True, "deployDefaultCR": True}}
    defects = ("stale-daemonset", "mismatch-hidden")
    with site(tmp_path, machines("two-os-pools"), *defects, driver=pools) as cluster:
        before = cluster.run(cluster.impatient(), "-m", "quick")
        cluster.patch(
            keys.DRIVER, "default", {"spec": {"nodeSelector": {keys.OS_VERSION: "24.04"}}}
        )
        cluster.patch(NODE, "noble-2", {"spec": {"taints": [taint]}})
        ran = cluster.run(cluster.impatient(), "-m", "quick")
        assert cluster.writes(READER) == []
        assert dig(cluster.node("noble-2"), "spec", "taints") == [taint]

    assert before.having("pass") == {"SCHED-001", "STALE-001", "STALE-006"}, before.output
    assert (ran.status, ran.having("fail")) == (1, {"SCHED-001", "SCHED-008", "STALE-001"})
    assert "untolerated taint team=research:NoSchedule" in ran.results["SCHED-001"]["message"]
    assert "selects no ubuntu22.04 node" in ran.results["STALE-001"]["message"]

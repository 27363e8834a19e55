"""`inspect`, on what the real kubectl prints of a cluster with R1 and R2."""

import subprocess

import pytest

from gpu_conformance.kube.kinds import DAEMON_SET, NODE
from gpu_conformance.kube.objects import dig
from gpu_conformance.tools import program
from gpu_conformance.vendors.nvidia import keys
from support_runs import command
from support_site import machines, site

PASSWORD = "correct-horse-battery"
ALL = "nodes,pods,daemonsets,deployments,clusterpolicies,nvidiadrivers"


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    values = {"driver": {"nvidiaDriverCRD": {"enabled": True}}}
    values["dcgmExporter"] = {"env": [{"name": "UPSTREAM", "value": PASSWORD}]}
    nodes, folder = machines("zones-of-two-systems"), tmp_path_factory.mktemp("site")
    with site(folder, nodes, "stale-daemonset", **values) as started:
        started.patch(keys.DRIVER, "default", {"spec": {"nodeSelector": {"zone": "east"}}})
        started.patch(
            NODE, "east-1", {"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}}
        )

        def has_settled():
            sets = started.all(DAEMON_SET, "gpu-operator")
            is_seen = all(
                dig(d, "status", "observedGeneration") == d["metadata"]["generation"] for d in sets
            )
            return (
                is_seen
                and any("zone" in d["spec"]["template"]["spec"]["nodeSelector"] for d in sets)
                and not started.is_ready()
            )

        started.until(has_settled)
        yield started


def kubectl(cluster, *words):
    env = cluster.target.helm.env(cluster.backend.kubeconfig)
    return subprocess.check_output([program("kubectl"), *words], env=env, text=True)


def inspect(folder, files):
    (folder / "dump").mkdir()
    for name, text in files.items():
        (folder / "dump" / name).write_text(text)
    return command("inspect", folder / "dump", report_dir=folder / "report")


def check_names_both(ran):
    assert ran.status == 1, ran.output
    assert (
        "east-1 has a pod, although it has the untolerated taint team"
        in ran.results["SCHED-001"]["message"]
    )
    assert "ubuntu22.04" in ran.results["STALE-001"]["message"]


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_it_names_the_taint_and_the_stale_daemon_set_and_keeps_no_secret(troubled, tmp_path, form):
    dumped = kubectl(troubled, "get", ALL, "-A", "-o", form)

    ran = inspect(tmp_path, {f"all.{form}": dumped})

    check_names_both(ran)
    assert PASSWORD in dumped
    assert not any(PASSWORD in f.read_text() for f in ran.folder.rglob("*") if f.is_file())


def test_it_reads_a_must_gather_folder_whose_nodes_are_only_described(troubled, tmp_path):
    def got(*words):
        return kubectl(troubled, "get", *words, "-n", "gpu-operator", "-oyaml")

    files = {
        "gpu_nodes.descr": kubectl(troubled, "describe", "nodes", "-l", f"{keys.PRESENT}=true"),
        "cluster_policy.yaml": got("clusterpolicies/cluster-policy"),
        "nvidiadrivers.yaml": got("nvidiadrivers"),
        "gpu_operand_pods.yaml": got("pods"),
        "gpu_operand_ds.yaml": got("ds"),
        "gpu_operator_pod.log": "{ no listing",
    }

    check_names_both(inspect(tmp_path, files))


def test_what_lacks_its_kinds_is_skipped_with_the_command_for_them(troubled, tmp_path):
    dumped = kubectl(troubled, "get", ALL.replace("pods,", ""), "-A", "-oyaml")

    ran = inspect(tmp_path, {"some.yaml": dumped})

    assert (ran.verdicts["STALE-001"], ran.verdicts["SCHED-001"]) == ("fail", "skip")
    assert "`kubectl get pods -n gpu-operator -o yaml`" in ran.output


def test_a_dump_with_no_operator_is_refused(troubled, tmp_path):
    ran = inspect(tmp_path, {"nodes.yaml": kubectl(troubled, "get", "nodes", "-oyaml")})

    assert ran.status == 4
    assert "`kubectl get clusterpolicies.nvidia.com -A -o yaml`" in ran.output


@pytest.mark.slow
def test_its_verdicts_are_those_of_a_run_on_the_same_cluster(troubled, tmp_path):
    live = troubled.run(troubled.impatient()).verdicts

    ran = inspect(tmp_path, {"all.yaml": kubectl(troubled, "get", ALL, "-A", "-oyaml")})

    assert ran.verdicts == {id_: live[id_] for id_ in ran.verdicts}

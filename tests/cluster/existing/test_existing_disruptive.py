"""`--allow-disruptive` and `clean` against a cluster that was started separately."""

import sys
from dataclasses import replace

import pytest

from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, NODE, POD
from gpu_conformance.kube.objects import labels_of, name_of, node_of, uid_of
from gpu_conformance.node.holds import hold_config_map, is_armed, reached_on
from gpu_conformance.vendors.nvidia import keys
from support_site import ADMIN, machines, site

pytestmark = pytest.mark.slow

DISRUPT = ("--allow-disruptive", "--node-selector=pool=test")
SELECTED = {"pool": "test"}
REBOOT = """
import asyncio, pathlib, sys, time
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.node.machine import machine_patch, machine_reference

async def main():
    api = Api(Connection({server!r}, {ca!r}, lambda: {token!r}))
    await api.patch(CONFIG_MAP, machine_reference(sys.argv[1]), machine_patch(boot=time.time_ns()))
    await api.close()

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    """An operator that the harness did not install, with one GPU node in production."""
    nodes = machines("mig", labels=SELECTED)
    nodes[1] = replace(nodes[1], os_version="22.04")
    nodes.append(replace(nodes[0], name="a-production-node", labels={}))
    with site(tmp_path_factory.mktemp("theirs"), nodes) as started:
        yield started


def production(cluster):
    pods = [pod for pod in cluster.all(POD) if node_of(pod) == "a-production-node"]
    objects = [cluster.node("a-production-node"), *pods]
    return {uid_of(each): each["metadata"]["resourceVersion"] for each in objects}


def test_a_disruptive_run_keeps_to_its_nodes_and_leaves_all_as_it_was(theirs):
    own = theirs.api.connection
    script = theirs.folder / "reboot.py"
    script.write_text(REBOOT.format(server=own.server, ca=str(own.ca_file), token=own.token()))
    before, untouched = theirs.snapshot(), production(theirs)
    boot = theirs.node("a100-1")["status"]["nodeInfo"]["bootID"]

    ran = theirs.run(
        *DISRUPT,
        *(f"--suite={each}" for each in ("scheduling", "stale_daemonsets", "mig_labels")),
        f"--reboot-command={sys.executable} {script} {{node}}",
        account=ADMIN,
    )

    assert ran.status == 0, ran.output
    assert "repartition a100-1, h100-1, other-1" in ran.output.partition("= verdicts =")[0]
    scheduling = {f"SCHED-00{number}" for number in (1, 4, 5, 6, 8)}
    assert ran.having("pass") == scheduling | {"MIG-001", "MIG-002", "MIG-007", "MIG-009"}
    assert theirs.node("a100-1")["status"]["nodeInfo"]["bootID"] != boot
    assert "cluster-wide ClusterPolicy" in ran.results["SCHED-007"]["message"]
    assert "clusterpolicies/cluster-policy" in ran.results["STALE-007"]["message"]
    assert theirs.snapshot() == before
    assert production(theirs) == untouched
    written = {name for _, resource, _, name in theirs.writes(ADMIN) if resource == "nodes"}
    assert written == {"a100-1", "h100-1"}
    assert not any("gpu-conformance/recount" in str(pod) for pod in theirs.all(POD))


def test_clean_undoes_a_killed_run_but_not_a_live_one_or_anothers_change(theirs):
    theirs.until(theirs.is_ready)
    before = theirs.snapshot()
    hold = hold_config_map("hold", "repartition", "h100-1", {}, False)

    def held():
        return theirs.do(theirs.api.find(CONFIG_MAP, "hold", "gpu-conformance"))

    theirs.do(theirs.api.create(CONFIG_MAP, hold))
    theirs.until(lambda: is_armed(held()))
    with theirs.running("run", *DISRUPT, "-k", "test_repartition", account=ADMIN) as (process, _):
        theirs.until(lambda: reached_on(held()))
        second, too_early = theirs.run(*DISRUPT, account=ADMIN), theirs.clean()
        assert process.poll() is None
    theirs.do(theirs.api.delete(CONFIG_MAP, hold))
    assert (second.status, "another run holds this cluster" in second.output) == (4, True)
    assert (too_early.returncode, "still going" in too_early.stderr) == (4, True)
    assert labels_of(theirs.node("a100-1"))[keys.MIG_CONFIG] == "all-1g.5gb"
    theirs.label("a100-1", {"owner": "someone-else"})

    cleaned = theirs.clean()

    assert cleaned.returncode == 0, cleaned.stderr
    assert labels_of(theirs.node("a100-1"))["owner"] == "someone-else"
    theirs.label("a100-1", {"owner": None})
    assert theirs.snapshot() == before
    assert "no run has left anything" in theirs.clean().stdout


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    nodes = machines("three-gpus", labels=SELECTED)
    nodes[2] = replace(nodes[2], os_version="22.04")
    with site(tmp_path_factory.mktemp("bare"), nodes, installed=False) as started:
        yield started


def test_an_operator_is_not_installed_where_it_would_reach_other_nodes(bare):
    ran = bare.run(
        "--allow-disruptive", "--node-selector=kubernetes.io/hostname=t4-1", account=ADMIN
    )
    assert (ran.status, bare.writes(ADMIN)) == (4, [])
    assert "would reach t4-2" in ran.output


def test_anothers_crd_is_not_replaced(bare):
    crd = bare.do(bare.api.create(CRD, bare.target.crds()[0]))
    ran = bare.run(*DISRUPT, account=ADMIN)
    bare.do(bare.api.delete(CRD, crd))
    bare.until(lambda: not bare.all(CRD))
    assert (ran.status, bare.writes(ADMIN)) == (4, [])
    assert f"refusing to replace the CRD {name_of(crd)}" in ran.output


def test_an_operator_that_the_run_installs_is_upgraded_and_then_wholly_removed(bare):
    before = bare.snapshot()

    chosen = "(real_upgrade and and-labels) or helm-template or selector_matches_nothing"
    ran = bare.run(*DISRUPT, "--driver-versions=570.1,580.2", "-k", chosen, account=ADMIN)

    assert ran.status == 0, ran.output
    assert ran.having("pass") == {"STALE-003", "TMPL-005", *(f"UPG-00{n}" for n in (2, 7, 8, 9))}
    assert ":580.2" in next((ran.folder / "evidence").glob("*real_upgrade*.jsonl")).read_text()
    assert bare.snapshot() == before


def test_clean_removes_the_operator_of_a_killed_run(bare):
    before = bare.snapshot()
    hold = hold_config_map("hold", "stop", None, keys.DRIVER_POD_LABELS, False)
    bare.do(bare.api.create(CONFIG_MAP, hold))
    arguments = (*DISRUPT, "--driver-versions=570.1,580.2", "-k", "test_real_upgrade")
    with bare.running("run", *arguments, account=ADMIN):
        bare.until(lambda: any(node["spec"].get("unschedulable") for node in bare.all(NODE)))
    bare.do(bare.api.delete(CONFIG_MAP, hold))

    cleaned = bare.clean()

    assert cleaned.returncode == 0, cleaned.stderr
    assert bare.snapshot() == before
    assert not list((bare.folder / "tmp").glob("gpu-conformance-*/kubeconfig"))

"""What real clusters do, and the embedded one does not by itself."""

import json
import sys

import pytest
import yaml

from gpu_conformance.cluster.existing import eviction
from gpu_conformance.cluster.existing.credential_plugin import credentials_from
from gpu_conformance.errors import InputError
from gpu_conformance.kube import api
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import BUDGET, CRD, NODE, POD, Kind
from gpu_conformance.kube.objects import dig, is_cordoned, is_ready, name_of
from gpu_conformance.paths import bundled
from gpu_conformance.vendors.nvidia import keys
from support_runs import command
from support_site import ADMIN, machines, reference, site

API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", False)
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
LOGS_IN = """
import json, os, sys
print("Enter the code WDJB", file=sys.stderr)
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]
print(json.dumps({"status": {"token": str(asked["interactive"])}}))
"""


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    with site(tmp_path_factory.mktemp("theirs"), machines("one-h100")) as started:
        yield started


@pytest.fixture
def job(theirs):
    main = {"name": "main", "image": "any", "resources": {"limits": {keys.GPU: "1"}}}
    made = {"metadata": {"generateName": "job-", "namespace": "default", "labels": {"a": "b"}}}
    pod = theirs.do(theirs.api.create(POD, made | {"spec": {"containers": [main]}}))
    theirs.until(lambda: any(map(is_ready, theirs.all(POD, "default"))))
    yield pod
    theirs.do(theirs.api.delete(POD, pod, gracePeriodSeconds=0))


def test_a_long_list_comes_in_pages(theirs, monkeypatch):
    whole = theirs.all(POD)
    monkeypatch.setattr(api, "_PAGE", 2)

    async def sizes():
        return [len(page) async for page, _ in theirs.api.pages(POD)]

    assert (max(theirs.do(sizes())), len(whole) > 4) == (2, True)
    assert list(map(name_of, theirs.all(POD))) == list(map(name_of, whole))


def test_a_workload_is_evicted_only_within_its_budget(theirs, job):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}
    budget = theirs.do(theirs.api.create(BUDGET, reference("keep", "default") | {"spec": spec}))
    theirs.until(lambda: dig(theirs.all(BUDGET)[0], "status", "currentHealthy"))
    pods = theirs.do(eviction.workloads_on(theirs.api, "h100-1", theirs.target.vendor, False))

    with pytest.raises(Unavailable, match=f"needs default/{name_of(job)} off h100-1.*budget"):
        theirs.do(eviction.check_evictable(theirs.api, pods))
    theirs.do(theirs.api.delete(BUDGET, budget))
    theirs.do(eviction.evict(theirs.api, pods))

    assert (list(map(name_of, pods)), theirs.all(POD, "default")) == ([name_of(job)], [])


@pytest.mark.slow
def test_a_disruptive_run_names_a_workload_and_evicts_it_before_a_repartition(theirs, job):
    allowed = ("--allow-disruptive", "--node-selector=kubernetes.io/hostname=h100-1")

    ran = theirs.run(*allowed, "-k", "invalid_profile", account=ADMIN)

    assert f"default/{name_of(job)} on h100-1, which nothing will make again" in ran.output
    assert (ran.status, theirs.all(POD, "default")) == (0, []), ran.output
    assert not any(map(is_cordoned, theirs.all(NODE)))


@pytest.mark.slow
def test_a_namespace_that_cannot_end_is_no_failure_of_the_run(theirs):
    spec = {"group": "metrics.example", "version": "v1", "insecureSkipTLSVerify": True}
    spec |= {"groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"name": "down", "namespace": "default"}
    theirs.do(theirs.api.create(API_SERVICE, reference("v1.metrics.example") | {"spec": spec}))

    ran = theirs.run("--allow-probes", "--suite=hardware", "--suite=live", account=ADMIN)

    assert ran.status == 0, ran.output
    assert "it is empty, and ends after NamespaceDeletionDiscoveryFailure" in ran.output


@pytest.mark.slow
def test_an_operator_in_dra_mode_is_named(tmp_path):
    names = {"kind": keys.GPU_CLUSTER.name, "plural": keys.GPU_CLUSTER.plural}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": "nvidia.com", "scope": "Cluster", "names": names, "versions": [version]}
    with site(tmp_path, [], installed=False) as bare:
        bare.do(bare.api.create(CRD, reference(keys.GPU_CLUSTER.crd_name) | {"spec": spec}))
        bare.kubectl("wait", "--for=condition=Established", "crd", "--all")
        bare.do(bare.api.create(keys.GPU_CLUSTER, reference("cluster")))

        ran = bare.run(account=ADMIN)

    assert (ran.status, "runs in DRA mode" in ran.output) == (4, True), ran.output


def test_a_dump_in_dra_mode_is_named(tmp_path):
    (tmp_path / "dump").write_text(json.dumps({"kind": "GPUCluster", **reference("cluster")}))

    ran = command("inspect", tmp_path / "dump", report_dir=tmp_path / "report")

    assert (ran.status, "runs in DRA mode" in ran.output) == (4, True), ran.output


def test_a_credential_plugins_prompt_is_shown_and_its_mode_is_heeded(tmp_path, capfd):
    plugin = PLUGIN | {"args": ["-c", LOGS_IN]}

    assert credentials_from(plugin, {}, tmp_path) == {"token": "False"}
    assert "Enter the code WDJB" in capfd.readouterr().err
    with pytest.raises(InputError, match="needs a terminal"):
        credentials_from(plugin | {"interactiveMode": "Always"}, {}, tmp_path)


def test_the_cron_job_leaves_its_user_to_the_cluster():
    text = bundled("ci", "in-cluster", "cronjob.yaml").read_text()
    pod = dig(yaml.safe_load(text), "spec", "jobTemplate", "spec", "template", "spec")

    assert (pod["securityContext"]["runAsNonRoot"], "runAsUser" in text) == (True, False)

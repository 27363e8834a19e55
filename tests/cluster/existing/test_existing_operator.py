"""Nothing passes on an existing cluster unless its operator runs."""

import pytest

from gpu_conformance.kube.kinds import DEPLOYMENT, POD
from gpu_conformance.kube.objects import is_pod_of, is_ready, labels_of, merged
from gpu_conformance.vendors.nvidia import keys
from support_runs import command
from support_site import ADMIN, READER, machines, reference, site

pytestmark = pytest.mark.slow

NAMESPACE = "gpu-operator"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with site(tmp_path_factory.mktemp("site"), machines("one-h100")) as started:
        [started.deployment] = started.all(DEPLOYMENT, NAMESPACE)
        yield started


def deploy(cluster, name="gpu-operator", **spec):
    """Puts this Deployment, or none, in the place of the operator's."""
    for each in cluster.all(DEPLOYMENT, NAMESPACE):
        cluster.do(cluster.api.delete(DEPLOYMENT, each, propagationPolicy="Foreground"))
    cluster.until(lambda: not cluster.all(DEPLOYMENT, NAMESPACE))
    if name:
        spec = merged(cluster.deployment["spec"], spec)
        cluster.do(cluster.api.create(DEPLOYMENT, reference(name, NAMESPACE) | {"spec": spec}))


UNSCHEDULABLE = {"spec": {"nodeSelector": {"no": "such-node"}}}
DISRUPTIVE = ("--allow-disruptive", "--node-selector=kubernetes.io/os", "--requirement=SCHED-001")


@pytest.mark.parametrize(
    ("deployment", "arguments", "cause"),
    [
        ({"name": None}, (), "no Deployment is named gpu-operator"),
        ({"replicas": 0}, (), "is scaled to zero"),
        ({"template": UNSCHEDULABLE}, (), "is not ready"),
        ({"name": None}, DISRUPTIVE, "no Deployment is named gpu-operator"),
    ],
    ids=["deleted", "scaled to zero", "no ready pod", "in a disruptive run"],
)
def test_nothing_passes_without_a_running_operator(cluster, tmp_path, deployment, arguments, cause):
    deploy(cluster, **deployment)

    ran = cluster.run(cluster.impatient(), *arguments, account=ADMIN if arguments else READER)

    assert (ran.status, ran.having("pass"), ran.having("fail")) == (7, set(), set()), ran.output
    assert cause in ran.results["SCHED-001"]["message"]
    assert command("judge", ran.folder, report_dir=tmp_path / "again").verdicts == ran.verdicts


def test_an_operator_under_another_name_passes_though_it_has_only_just_been_deployed(cluster):
    deploy(cluster, "prod-gpu-controller")

    ran = cluster.run(cluster.impatient())

    assert ran.status == 0, ran.output
    assert ran.having("pass") >= {"SCHED-001", "LIVE-001", "LIVE-002"}


def test_a_watch_passes_nothing_if_the_operator_has_gone_by_its_end(cluster):
    deploy(cluster)
    cluster.until(
        lambda: any(is_pod_of(p, "gpu-operator") and is_ready(p) for p in cluster.all(POD))
    )
    with cluster.running("watch", cluster.impatient()) as (process, ended):
        cluster.label("h100-1", {keys.MIG_CONFIG: "all-1g.10gb"})
        cluster.until(lambda: "-MIG-" in labels_of(cluster.node("h100-1"))[keys.PRODUCT])
        cluster.until(cluster.is_ready)
        deploy(cluster, None)
        process.terminate()
        ran = ended()

    assert (ran.status, ran.having("pass")) == (7, set()), ran.output
    assert "no operator keeps this cluster up" in ran.results["MIG-001"]["message"]

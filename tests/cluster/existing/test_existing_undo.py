"""What undoing a journal deletes and restores, with Kubernetes' real garbage collector."""

import time

import pytest
from pydantic import ValidationError

from gpu_conformance.cluster import setup
from gpu_conformance.cluster.existing.authorship import MARK
from gpu_conformance.cluster.existing.gateway import Gateway
from gpu_conformance.cluster.existing.journal import Changes, Created, Journal, Pristine
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.survey import Survey
from gpu_conformance.cluster.existing.undo import Undo
from gpu_conformance.cluster.existing.write_guards import Disruptive
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, DEPLOYMENT, LEASE, NAMESPACE, NODE, POD, Kind
from gpu_conformance.kube.objects import is_cordoned, labels_of, merged, name_of, uid_of
from gpu_conformance.node.probe import RUN_NAMESPACE
from gpu_conformance.target.helm import Helm
from gpu_conformance.vendors.nvidia import keys
from support_site import machines, reference, site

slow = pytest.mark.slow
WIDGET = Kind("example.com/v1", "Widget", "widgets", True)


@pytest.mark.parametrize(
    "entry",
    [
        {"created": {"/api/v1/namespaces": {}}},
        {"created": {"/api/v1/namespaces/a/../b": {}}},
        {"created": {"/api/v1/namespaces/a?dryRun=": {}}},
        {"created": {"api/v1/namespaces/a": {}}},
        {"edited": {"/api/v1/namespaces/a/configmaps/b": {"uid": "1"}}},
        {"pristine": {"/api/v1/namespaces/a": {"uid": "1", "fields": {}, "resources": []}}},
    ],
)
def test_a_journal_names_only_single_objects_of_kinds_that_a_run_changes(entry):
    with pytest.raises(ValidationError, match="should match pattern"):
        Changes.model_validate({"dialect": "nvidia", **entry})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with site(tmp_path_factory.mktemp("site"), machines("two-gpus"), installed=False) as started:
        yield started


class Run:
    """The fence and the journal of a run that installs an operator."""

    def __init__(self, cluster):
        self.cluster, api = cluster, cluster.api
        self.lock = RunLock(api)
        cluster.do(self.lock.acquire())
        self.journal = Journal(api, Changes(dialect="nvidia"))
        cluster.do(self.journal.open())
        nodes = cluster.all(NODE)
        self.nodes = [name_of(each) for each in nodes if keys.PCI_LABELS[0] in labels_of(each)]
        selected = frozenset(self.nodes)
        survey = Survey(vendor_named("nvidia"), nodes, selected, None, None, False, "unused")
        self.api = api.guarded_by(Disruptive(survey, self.lock, api, self.journal))

    def create(self, kind, obj):
        return self.cluster.do(self.api.create(kind, obj))

    def undo(self):
        """Returns what is left, each with its line."""
        self.leftovers = Leftovers()
        undo = Undo(self.cluster.api, self.journal, self.lock.run, self.leftovers)
        self.cluster.do(undo.run(lasting_too=True))
        return self.leftovers.lines


@pytest.fixture(scope="module")
def one_run(cluster):
    return Run(cluster)


@pytest.fixture
def run(one_run):
    changes = one_run.journal.changes
    for each in (changes.created, changes.edited, changes.pristine):
        each.clear()
    return one_run


def create(cluster, kind, obj):
    return cluster.do(cluster.api.create(kind, obj))


def is_there(cluster, kind, obj):
    found = cluster.do(cluster.api.find(kind, name_of(obj), obj["metadata"].get("namespace")))
    return bool(found) and not found["metadata"].get("deletionTimestamp")


def owned_by(owner, name, namespace="default", **more):
    link = {key: owner[key] for key in ("apiVersion", "kind")}
    link |= {"name": name_of(owner), "uid": uid_of(owner), **more}
    return merged(reference(name, namespace), {"metadata": {"ownerReferences": [link]}})


def deployment(name, namespace):
    pod = {"containers": [{"name": "main", "image": "any"}], "nodeSelector": {"no": "node"}}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return reference(name, namespace) | {"spec": spec}


def define_widgets(run):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": WIDGET.group,
        "scope": "Namespaced",
        "names": {"kind": WIDGET.name, "plural": WIDGET.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = reference("widgets.example.com") | {"spec": spec}
    run.cluster.do(setup.install_crds(run.api, [crd], lambda: None))


@slow
def test_all_that_the_run_made_goes_with_what_controllers_made_of_it(cluster, run):
    namespace = run.create(NAMESPACE, reference("own"))
    run.create(DEPLOYMENT, deployment("operator", "own"))
    [pod] = cluster.until(lambda: cluster.all(POD, "own"))
    lease = {"spec": {"holderIdentity": f"{name_of(pod)}_1"}}
    create(cluster, LEASE, reference("leader", "own") | lease)

    assert run.undo() == {}
    assert not is_there(cluster, NAMESPACE, namespace)


@slow
def test_only_an_object_with_this_runs_mark_is_deleted(cluster, run):
    marks = {"unmarked": {}, "of-another-run": {MARK: "other"}, "copy": {MARK: run.lock.run}}
    theirs = []
    for name, annotations in marks.items():
        marked = merged(reference(name, "default"), {"metadata": {"annotations": annotations}})
        theirs.append(made := create(cluster, CONFIG_MAP, marked))
        uid = "that-of-the-original" if name == "copy" else uid_of(made)
        run.journal.changes.created[CONFIG_MAP.path("default", name)] = Created(uid=uid)
    unanswered = run.create(CONFIG_MAP, reference("unanswered", "default"))
    run.journal.changes.created[CONFIG_MAP.path("default", "unanswered")].uid = None

    assert run.undo().keys() == {f"configmaps/{name} in default" for name in marks}
    assert all(is_there(cluster, CONFIG_MAP, each) for each in theirs)
    assert not is_there(cluster, CONFIG_MAP, unanswered)


@slow
def test_a_namespace_and_a_crd_stay_until_they_hold_nothing_of_anothers(cluster, run):
    run.create(NAMESPACE, reference("shared"))
    define_widgets(run)
    ours = run.create(WIDGET, reference("ours", "shared"))
    theirs = create(cluster, WIDGET, reference("theirs", "shared"))
    with pytest.raises(Unavailable):
        cluster.do(run.api.delete(WIDGET, theirs))

    run.undo()

    assert run.leftovers.of_the_run == {
        "customresourcedefinitions/widgets.example.com": "it holds widgets/theirs in shared",
        "namespaces/shared": "it holds widgets/theirs in shared",
    }
    assert [is_there(cluster, WIDGET, each) for each in (ours, theirs)] == [False, True]
    cluster.do(cluster.api.delete(WIDGET, theirs))
    assert (run.undo(), run.journal.changes.created) == ({}, {})


@slow
def test_an_owner_of_anothers_object_stays_however_far_down_that_is(cluster, run):
    direct = run.create(CONFIG_MAP, reference("owner", "default"))
    run.create(DEPLOYMENT, deployment("far", "default"))
    [replicas] = cluster.until(
        lambda: cluster.all(Kind("apps/v1", "ReplicaSet", "replicasets", True), "default")
    )
    create(cluster, CONFIG_MAP, owned_by(direct, "near"))
    create(cluster, CONFIG_MAP, owned_by(replicas, "far", controller=True))

    run.undo()

    assert run.leftovers.of_the_run == {
        "configmaps/owner in default": "it owns others' objects: configmaps/near in default",
        "deployments/far in default": "it owns others' objects: configmaps/far in default",
    }


@slow
def test_an_older_object_that_the_operator_took_over_outlives_its_owner(cluster, run):
    older = create(cluster, CONFIG_MAP, reference("older", "default"))
    # Creation times are in whole seconds.
    time.sleep(1.1)
    owner = run.create(CONFIG_MAP, reference("newer", "default"))
    cluster.do(cluster.api.patch(CONFIG_MAP, older, owned_by(owner, "older", controller=True)))

    assert (run.undo().keys(), run.leftovers.of_the_run) == ({"configmaps/older in default"}, {})
    assert not is_there(cluster, CONFIG_MAP, owner)
    kept = cluster.do(cluster.api.find(CONFIG_MAP, "older", "default"))
    assert "ownerReferences" not in kept["metadata"]


@slow
def test_an_object_that_someone_has_adopted_stays(cluster, run):
    names = ("edited", "gitops", "given-away", "unmarked-since")
    made = {name: run.create(CONFIG_MAP, reference(name, "default")) for name in names}
    cluster.kubectl("patch", "configmap/edited", '--patch={"data": {"a": "b"}}')
    for name, patch in {
        "gitops": {"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "app"}}},
        "given-away": owned_by(cluster.node("system"), "given-away"),
        "unmarked-since": {"metadata": {"annotations": None}},
    }.items():
        cluster.do(cluster.api.patch(CONFIG_MAP, made[name], patch))

    assert run.undo().keys() == {f"configmaps/{name} in default" for name in names}
    assert all(is_there(cluster, CONFIG_MAP, each) for each in made.values())


@slow
def test_a_helm_release_stays_only_if_someone_else_has_upgraded_it(cluster, run, tmp_path):
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: small, version: 1.0.0}")
    (chart / "templates/map.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n"
    )
    gateway = Gateway(run.api, cluster.api)
    fenced = cluster.do(gateway.open(tmp_path))
    for name, upgrader in (("ours", fenced), ("taken", cluster.backend.kubeconfig)):
        Helm(chart, name, tmp_path).install(fenced, "default", {})
        Helm(chart, name, tmp_path).upgrade(upgrader, "default", {})
    cluster.do(gateway.close())

    assert run.undo().keys() == {
        "configmaps/taken in default",
        "secrets/sh.helm.release.v1.taken.v1 in default",
    }
    assert not is_there(cluster, CONFIG_MAP, reference("ours", "default"))


@slow
def test_a_field_that_someone_has_set_again_stays_even_at_the_runs_value(cluster, run):
    node = run.nodes[0]
    ours = {"metadata": {"labels": {"again": "1", "once": "1"}}, "spec": {"unschedulable": True}}
    cluster.do(run.api.patch(NODE, reference(node), ours))
    cluster.label(node, {"again": "2"})
    cluster.label(node, {"again": "1"})
    cluster.kubectl("uncordon", node)
    cluster.kubectl("cordon", node)

    left = run.undo()

    assert left.keys() == {f"{f} of nodes/{node}" for f in ("labels again", "spec unschedulable")}
    assert labels_of(cluster.node(node)).keys() & {"again", "once"} == {"again"}
    assert is_cordoned(cluster.node(node))
    cluster.kubectl("uncordon", node)


@slow
def test_of_a_vendors_labels_and_cordons_only_the_operators_are_wiped(cluster, run):
    operators = {keys.PRESENT: "true", keys.DEPLOY + "driver": "true", keys.PRODUCT: "Tesla-T4"}
    operators |= {keys.UPGRADE_STATE: "pod-restart-required"}
    users = {keys.DEPLOY + "dcgm": "false", keys.MIG_CONFIG: "all-1g.5gb", "nvidia.com/team": "a"}
    for name in run.nodes:
        fields = {f"labels {key}": value for key, value in labels_of(cluster.node(name)).items()}
        pristine = Pristine(uid=uid_of(cluster.node(name)), fields=fields, resources=[])
        run.journal.changes.pristine[NODE.path(name=name)] = pristine
        cluster.label(name, operators)
    plain, touched = run.nodes
    cluster.patch(NODE, plain, {"spec": {"unschedulable": True}})
    cluster.label(touched, users)
    cluster.kubectl("label", "--overwrite", f"node/{touched}", f"{keys.PRODUCT}=mine")
    cluster.kubectl("cordon", touched)

    left = run.undo()

    def vendors(name):
        return {k: v for k, v in labels_of(cluster.node(name)).items() if keys.PREFIX in k}

    assert (vendors(plain), vendors(touched)) == ({}, users | {keys.PRODUCT: "mine"})
    assert [is_cordoned(cluster.node(name)) for name in run.nodes] == [False, True]
    assert (len(left), run.leftovers.of_the_run) == (5, {})


@slow
def test_the_runs_own_namespace_stays_while_it_holds_anothers_pod(cluster, run):
    spec = {"spec": {"nodeName": run.nodes[0], "containers": [{"name": "main", "image": "any"}]}}
    ours = run.create(POD, reference("ours", RUN_NAMESPACE) | spec)
    theirs = create(cluster, POD, reference("theirs", RUN_NAMESPACE) | spec)
    leftovers = Leftovers()

    cluster.do(run.lock.release(leftovers))

    assert "it holds pods/theirs in" in leftovers.of_the_run[f"namespaces/{RUN_NAMESPACE}"]
    assert [is_there(cluster, POD, each) for each in (ours, theirs)] == [False, True]

"""`clean` on a cluster where an administrator has been at work, or whose journal lies."""

import json
import time

import pytest

from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, DAEMON_SET, NAMESPACE, NODE
from gpu_conformance.kube.objects import labels_of, name_of, uid_of
from gpu_conformance.node.holds import hold_config_map
from gpu_conformance.node.probe import RUN_NAMESPACE
from gpu_conformance.vendors.nvidia import keys
from support_site import ADMIN, machines, reference, site

pytestmark = pytest.mark.slow


@pytest.fixture
def bare(tmp_path):
    with site(tmp_path, machines("three-gpus", labels={"pool": "test"}), installed=False) as made:
        yield made


def test_clean_keeps_the_release_and_the_label_that_an_administrator_added_since(bare):
    hold = hold_config_map("hold", "start", None, keys.DRIVER_POD_LABELS, False)
    bare.do(bare.api.create(CONFIG_MAP, hold))
    arguments = ("--allow-disruptive", "--node-selector=pool=test", "--driver-versions=1.1,1.2")
    with bare.running("run", *arguments, "-k", "test_real_upgrade", account=ADMIN):
        bare.until(lambda: bare.all(DAEMON_SET, "gpu-operator"))
    bare.do(bare.api.delete(CONFIG_MAP, hold))
    where = (bare.backend.kubeconfig, "gpu-operator")
    bare.target.helm.uninstall(*where, "--no-hooks", "--cascade=foreground", "--wait")
    bare.until(lambda: not bare.all(DAEMON_SET, "gpu-operator"))
    bare.target.helm.install(*where, {})
    bare.until(bare.is_ready)
    bare.label("t4-1", {"nvidia.com/team": "research"})
    gone = (RUN_NAMESPACE, "chosen-namespace")
    before = {key: value for key, value in bare.snapshot().items() if not set(key) & set(gone)}

    cleaned = bare.clean()

    assert bare.snapshot() == before, cleaned.stdout
    assert cleaned.returncode == 7, cleaned.stderr
    for line in (
        "left customresourcedefinitions/clusterpolicies.nvidia.com: it holds clusterpolicies/",
        "left customresourcedefinitions/nvidiadrivers.nvidia.com: the operator of",
        "left namespaces/gpu-operator: it holds",
        "left labels nvidia.com/team of nodes/t4-1",
    ):
        assert line in cleaned.stdout


def test_a_journal_of_0_2_0_has_its_edits_undone_and_deletes_nothing_that_bears_no_mark(bare):
    def create(kind, obj):
        return bare.do(bare.api.create(kind, obj))

    ours = {"labels": {"app.kubernetes.io/managed-by": "gpu-conformance"}}
    create(NAMESPACE, {"metadata": {"name": RUN_NAMESPACE, **ours}})
    namespace = create(NAMESPACE, reference("payroll"))
    create(CONFIG_MAP, reference("settings", "default"))
    crd = create(CRD, bare.target.crds()[0])
    bare.label("t4-1", {"by-the-run": "1"})
    bare.kubectl("label", "node/t4-1", "by-hand=1")
    made = {"at": time.time() - 1, "lasting": True}
    journal = {
        "schema": 1,
        "dialect": "nvidia",
        "created": {
            NAMESPACE.path(name="payroll"): made | {"uid": uid_of(namespace)},
            CONFIG_MAP.path("default", "settings"): made | {"uid": None, "at": time.time() - 15},
            CRD.path(name=name_of(crd)): made | {"uid": uid_of(crd)},
        },
        "edited": {
            NODE.path(name="t4-1"): {
                "uid": uid_of(bare.node("t4-1")),
                "before": {"labels by-the-run": None, "labels by-hand": None},
                "written": {"labels by-the-run": ["1"], "labels by-hand": ["1"]},
                "gpu_facts": None,
            }
        },
        "pristine": {},
    }
    data = {"data": {"journal.json": json.dumps(journal)}}
    create(CONFIG_MAP, reference("journal", RUN_NAMESPACE) | data)

    cleaned = bare.clean()

    for path in journal["created"]:
        assert bare.do(bare.api.get(path)), cleaned.stdout
    assert (cleaned.returncode, cleaned.stdout.count("not bear the run's mark")) == (7, 3)
    assert labels_of(bare.node("t4-1")).keys() & {"by-the-run", "by-hand"} == {"by-hand"}
    assert RUN_NAMESPACE not in map(name_of, bare.all(NAMESPACE))

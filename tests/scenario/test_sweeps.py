import pytest

from gpu_conformance.checks import claims, manifests
from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims.settings import settings_arrived, settings_withdrawn
from gpu_conformance.errors import InputError
from gpu_conformance.kube.schemas import blocks_of, leaves
from gpu_conformance.scenario.sweeps.blocks import batches, variants
from gpu_conformance.target.file import load_target
from gpu_conformance.target.prepared import Target, TargetOptions
from gpu_conformance.vendors.nvidia import keys
from gpu_conformance.vendors.nvidia.setting_tables import NvidiaTables
from support_histories import Story, driver_pod, driver_set, node, policy

SMALL, LARGE = {"limits": {"cpu": "1"}}, {"limits": {"cpu": "2"}}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return Target(TargetOptions(), tmp_path_factory.mktemp("target"))


def with_containers(*containers, init=()):
    made = driver_set(containers=list(containers), initContainers=list(init))
    made["metadata"]["ownerReferences"][0]["kind"] = keys.POLICY.name
    return Story(made)


def mark(aspect, value, **rest):
    return {
        "setting": "driver.x",
        "aspect": aspect,
        "value": value,
        "pods": keys.DRIVER_POD_LABELS,
    } | rest


def test_a_failing_sweep_lists_all_its_cases():
    story, failed = Story(), [f"case {number}: broken" for number in range(40)]
    story.add("note", name="many", value={"tried": failed, "failed": failed})

    assert story.problems(Claim("no_case_failed", {"sweep": "many"})) == failed


def test_a_sweep_without_a_case_is_no_pass():
    story = Story()
    story.add("note", name="none", value={"tried": [], "failed": []})

    assert (
        story.wait(1).judge("once", Claim("no_case_failed", {"sweep": "none"})).verdict
        == "inconclusive"
    )


def test_an_init_container_needs_its_pods_resources_or_those_of_its_own_image():
    story = with_containers(
        {"name": "main", "image": "driver:1", "resources": SMALL},
        init=[
            {"name": "bare", "image": "manager:1"},
            {"name": "check", "image": "validator:1", "resources": LARGE},
            {"name": "greedy", "image": "manager:1", "resources": LARGE},
        ],
    )

    found = story.problems(settings_arrived([mark("resources", {"": SMALL, "validator": LARGE})]))

    assert found == [
        f"driver.x does not reach the init container {c} of driver" for c in ("bare", "greedy")
    ]


def test_a_missing_daemon_set_or_container_does_not_pass_for_a_marked_one():
    story = with_containers({"name": "main", "image": "driver:1"})
    marks = [mark("args", ["-v"], container="sidecar"), mark("args", ["-v"], pods={"app": "dcgm"})]

    assert story.problems(settings_arrived(marks)) == [
        "driver.x does not reach driver, which has no sidecar",
        "there is no DaemonSet dcgm",
    ]


def test_a_removed_setting_may_stay_on_no_container():
    story = with_containers(
        {"name": "a", "image": "i"}, {"name": "b", "image": "i", "resources": SMALL}
    )

    found = story.problems(settings_withdrawn([mark("resources", {"": SMALL})]))

    assert found == ["driver.x is still on the container b of driver"]


def test_every_field_of_the_reference_operators_blocks_is_marked(reference):
    schema, marked = reference.spec_schema(keys.POLICY), set()
    for area in ("containers", "vms"):
        last = NvidiaTables().traced_settings(area, schema, reference.helm.defaults())[-1]
        placed = {each.setting for each in last.marks}
        marked |= placed | {
            s.removesuffix("image") + f for s in placed for f in ("repository", "version")
        }
    fields = {
        ".".join((*path, key))
        for path, block in blocks_of(schema)
        for key, field in block["properties"].items()
        if "properties" not in field and key != "enabled" and "upgradePolicy" not in path
    }

    # Other suites set these.
    assert fields - marked == {
        *("mig.strategy", "migManager.config.default", "daemonsets.updateStrategy"),
        *("driver.useNvidiaDriverCRD", "driver.usePrecompiled", "devicePlugin.config.default"),
    }


def test_the_first_marking_has_only_what_the_chart_offers(reference):
    offered = {"toolkit": {"env": []}}

    first, second = NvidiaTables().traced_settings(
        "containers", reference.spec_schema(keys.POLICY), offered
    )

    assert [each.setting for each in first.marks if each.aspect != "every image"] == ["toolkit.env"]
    assert ("gfd", "args") in dict(leaves(second.fields))


def test_a_block_inside_one_that_is_off_is_varied_with_that_one_on():
    inner = {"properties": {"name": {}}}
    schema = {"properties": {"kata": {"properties": {"enabled": {}, "config": inner}}}}

    base = {"kata": {"enabled": False, "image": "i", "config": {"name": "n"}}}

    found = {each.name: each.spec for each in variants(schema, base, [])}

    assert found["kata.config left out"] == {"kata": {"enabled": True, "image": "i"}}
    assert found["kata left out"] == {}
    assert len(found) == 6


def test_each_variant_is_in_one_batch_and_no_batch_varies_an_operand_twice(reference):
    (policy,) = (obj for obj in reference.rendered if obj["kind"] == keys.POLICY.name)
    found = list(variants(reference.spec_schema(keys.POLICY), policy["spec"], []))

    made = list(batches(found))

    assert sorted(v.name for batch in made for v in batch) == sorted(v.name for v in found)
    assert all(len({v.path[0] for v in batch}) == len(batch) for batch in made)
    assert len(made) < len(found)


@pytest.mark.parametrize(
    ("tag", "precompiled", "suits"),
    [
        ("580", False, True),
        ("580-rhel9.4", False, True),
        ("580-rhel9", False, True),
        ("580-rhel9.6", False, False),
        ("580-ubuntu24.04", False, False),
        ("580", True, False),
        ("580-5.14.0-427.el9.4-rhel9.4", True, True),
        ("580-5.14.0-570.el9_6.x86_64-rhel9.4", True, False),
    ],
)
def test_which_images_suit_a_node(tag, precompiled, suits):
    rhel = node("a", os="9.4", labels={keys.OS_ID: "rhel", keys.KERNEL: "5.14.0-427.el9_4.x86_64"})
    story = Story(rhel, policy(), driver_pod("a", tag))

    assert (not story.problems(claims.drivers_suit_their_nodes(precompiled))) == suits


def test_a_hook_needs_its_account_and_its_rights_to_be_hooks_of_its_phase():
    def made(kind, hook=None, **rest):
        annotations = {"helm.sh/hook": hook} if hook else {}
        return {"kind": kind, "metadata": {"name": "x", "annotations": annotations}, **rest}

    pod = {"template": {"spec": {"serviceAccountName": "x", "containers": []}}}
    binding = {"subjects": [{"name": "x"}], "roleRef": {"kind": "Role", "name": "x"}}
    objects = [
        made("Job", "pre-upgrade, pre-delete", spec=pod),
        made("ServiceAccount", "pre-upgrade"),
        made("RoleBinding", "pre-upgrade", **binding),
        made("Role"),
    ]

    assert list(manifests.dependent_hooks(objects)) == [
        "Job x, a pre-upgrade hook, needs Role x, which is none"
    ]


def test_two_releases_that_name_one_image_are_refused_with_the_remedy(reference, tmp_path):
    chart = reference.chart.folder
    text = (reference.folder / "reference.yaml").read_text()
    kept = "\n".join(line for line in text.splitlines() if "rename:" not in line)
    (tmp_path / "target.yaml").write_text(kept)
    options = TargetOptions(str(tmp_path / "target.yaml"), str(chart), from_chart=str(chart))

    with pytest.raises(InputError, match=r"both name the image .*older\.rename"):
        Target(options, tmp_path)
    assert reference.older.image_name != reference.image_name


def test_a_right_of_an_unknown_operand_is_refused(reference, tmp_path):
    text = (reference.folder / "reference.yaml").read_text()
    (tmp_path / "target.yaml").write_text(text.replace("operand: mig-manager", "operand: mig"))

    with pytest.raises(InputError, match="names the operand 'mig'; choose from driver"):
        load_target(str(tmp_path / "target.yaml"))

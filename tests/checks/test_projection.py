import pytest

from gpu_conformance.checks.projection import differences, projected, projected_operands


def service(uid, address, port=80):
    owner = {"kind": "Policy", "name": "one", "uid": uid}
    metadata = {"uid": uid, "annotations": {"hash": uid}, "ownerReferences": [owner]}
    spec = {"clusterIP": address, "ports": [{"port": port, "nodePort": len(address)}]}
    return {"kind": "Service", "metadata": metadata, "spec": spec, "status": {"of": uid}}


def test_an_object_that_was_made_again_is_the_same_unless_its_spec_is_not():
    first = projected(service("1", "10.0.0.1"))

    assert list(differences(first, projected(service("2", "10.0.0.22")))) == []
    assert list(differences(first, projected(service("1", "10.0.0.1", port=81)))) == [
        'spec.ports is [{"port": 81}], not [{"port": 80}]'
    ]


def test_only_the_keys_of_a_secret_are_kept():
    secret = {"kind": "Secret", "metadata": {}, "data": {"token": "c2VjcmV0"}}

    assert projected(secret)["data"] == {"token": ""}


@pytest.mark.parametrize(
    ("fresh", "now", "found"),
    [
        ({"a": [], "b": {}}, {"c": {"d": None}}, []),
        ({"env": [{"name": "A"}, {"name": "B"}]}, {"env": [{"name": "B"}, {"name": "A"}]}, []),
        ({"rules": [{"x": 1}, {"x": 2}]}, {"rules": [{"x": 2}, {"x": 1}]}, []),
        ({"args": ["a", "b"]}, {"args": ["b", "a"]}, ['args is ["b", "a"], not ["a", "b"]']),
        ({}, {"env": [{"name": "A"}]}, ['env.A.name is "A", not absent']),
        ({"on": False}, {}, ["on is absent, not false"]),
        ({"of": {"emptyDir": {}}}, {"of": {"hostPath": "/"}}, ['of.hostPath is "/", not absent']),
    ],
)
def test_differences(fresh, now, found):
    assert list(differences(fresh, now)) == found


def test_digests_and_names_made_of_them_are_no_difference_but_for_an_images():
    def pool(suffix, image):
        owners = [{"kind": "Driver", "name": "pools", "controller": True}]
        metadata = {"name": f"driver-{suffix}", "labels": {"app": f"driver-{suffix}"}}
        made = {"kind": "DaemonSet", "metadata": metadata | {"ownerReferences": owners}}
        made["spec"] = {"template": {"spec": {"containers": [{"name": "a", "image": image}]}}}
        return projected_operands([{"object": made, "nodes": []}])

    assert pool("7c8d9f6b5", "x@sha256:aaaaaaaa") == pool("5bf4d86c77", "x@sha256:aaaaaaaa")
    assert pool("7c8d9f6b5", "x@sha256:aaaaaaaa") != pool("7c8d9f6b5", "x@sha256:bbbbbbbb")

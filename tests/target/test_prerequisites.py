"""What a chart takes for granted, and the webhooks that nothing would answer."""

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.target import webhooks
from gpu_conformance.target.prerequisites import read_objects


def served_by(name, image):
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"image": image}]}}
    return [
        {"kind": "Service", "metadata": {"name": name}, "spec": {"selector": {"app": name}}},
        {"kind": "Deployment", "metadata": {"name": name}, "spec": {"template": pod}},
    ]


def test_only_webhooks_that_a_stand_in_would_serve_are_left_out():
    hooks = [{"name": n, "clientConfig": {"service": {"name": n}}} for n in ("own", "other", "far")]
    configuration = {"kind": "MutatingWebhookConfiguration", "webhooks": hooks}
    rendered = [*served_by("own", "operator"), *served_by("other", "kmm"), configuration]

    left_out = webhooks.unserved(rendered, "operator")

    assert left_out == ["other"]
    assert webhooks.without(rendered, left_out)[-1]["webhooks"] == [hooks[0], hooks[2]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind: Secret\napiVersion: v1\n", "must be an object with apiVersion, kind and a name"),
        ("- a list\n", "must be an object with apiVersion, kind and a name"),
        ("# nothing\n", "has no object"),
        ("a: [1\n", "is not valid YAML"),
    ],
)
def test_a_bad_file_to_install_first_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "first.yaml").write_text(text)

    with pytest.raises(InputError, match=f"first.yaml.*{cause}"):
        read_objects(tmp_path / "first.yaml")

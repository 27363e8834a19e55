"""Dumps are read as people save them."""

import json

import pytest
import yaml

from gpu_conformance.errors import InputError
from gpu_conformance.history import dumps
from gpu_conformance.history.dumps import read_dump

KINDS = ("Node", "DaemonSet")
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {"v": "24.04"}}}
DAEMON_SET = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "b"}}
DAEMON_SET["spec"] = {"script": "one\n\n- two\n---\n", "volumes": [{"items": [{"key": "k"}]}]}
BINDING = {"apiVersion": "v1", "kind": "RoleBinding", "metadata": {"name": "c"}}
BINDING["subjects"] = [{"kind": "User", "name": "d"}]
OBJECTS = [NODE, BINDING, DAEMON_SET]
REMARKS = "Warning: v1 Endpoints is deprecated\nE0102 03:04:05.6 7 memcache.go:8] no list\n"


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {}}


FORMS = {
    "a list": yaml.safe_dump(listed(*OBJECTS)),
    "documents": yaml.safe_dump_all([*OBJECTS, listed()], explicit_start=True),
    "joined lists": "".join(yaml.safe_dump(listed(each)) for each in OBJECTS),
    "an indented list": "kind: List\nitems:\n" + "".join(f"  - {json.dumps(o)}\n" for o in OBJECTS),
    "JSON": json.dumps(listed(*OBJECTS), indent=4),
    "JSON documents": "\n".join(map(json.dumps, OBJECTS)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("encoding", "ending", "before"),
    [("utf-8", "\n", ""), ("utf-8-sig", "\r\n", REMARKS), ("utf-16", "\r\n", "")],
)
def test_each_form_gives_the_same_objects(tmp_path, form, encoding, ending, before):
    (tmp_path / "dump.txt").write_text(before + FORMS[form], encoding=encoding, newline=ending)

    assert read_dump([tmp_path / "dump.txt"], KINDS) == [NODE, DAEMON_SET]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("NAME   STATUS\na      Ready\n", "no object of Kubernetes. Give what `kubectl get"),
        ("items:\n- kind: Node\n  metadata: {name: a}\n- kind: [\n", "begins at line 4"),
        ("items:\n- spec: {}\n", "has no kind or no name"),
        (FORMS["JSON"][:200], "line"),
    ],
)
def test_what_is_no_dump_is_refused_with_its_file(tmp_path, text, said):
    (tmp_path / "dump.yaml").write_text(text)

    with pytest.raises(InputError, match=rf"dump\.yaml: .*{said}"):
        read_dump([tmp_path], KINDS)


def test_a_dump_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "dump.yaml").open("wb") as file:
        file.truncate(dumps.MOST_BYTES + 1)

    with pytest.raises(InputError, match="limit of 4 GiB"):
        read_dump([tmp_path], KINDS)

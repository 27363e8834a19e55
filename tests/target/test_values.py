"""A chart gets the values that helm alone would give it. Real helm is the judge of that."""

import json
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_conformance.errors import InputError
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import merged
from gpu_conformance.target.on_kind import pin_operator
from gpu_conformance.target.prepared import Target, TargetOptions
from gpu_conformance.target.routes import kustomize_build
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION, program
from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.userfiles import read_values
from support_runs import run

# It renders each value with its Go type.
TEMPLATE = """
{{- define "typed" }}
{{- if kindIs "map" . }}{ {{- range $k, $v := . }}{{ toJson $k }}: {{ include "typed" $v }},{{ end -}} }
{{- else if kindIs "slice" . }}[{{ range . }}{{ include "typed" . }},{{ end }}]
{{- else }}{{ printf "%T %v" . . | quote }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec: {template: {spec: {containers: [{name: a, image: "a:{{ .Values.operator.version }}"}]}}}
seen: {{ include "typed" .Values | b64enc }}
"""  # noqa: E501
TARGET = """
name: echo
dialect: nvidia
chart: chart
driver_versions: [1, 2]
timing: {reaction_seconds: 1}
operator: {deployment: operator}
"""
AWKWARD = """
base: &base {a: 1, b: 2}
other: &other {b: 3, c: 4}
late: {a: 5, <<: *base}
twice:
  <<: *base
  <<: *other
text: ["\U0001f600", "\\U0001F600", "\\N", 24.10, 0644, 1e3, 20260101, on, 2026-01-02]
on: 1.10
unwanted: null
"""
VERSIONS = """
25.10 25.1 1.0 580 999999 1000000 20260101 1234567.5 010 089 0x1F 1e3 1234e56 12e999 1_0
+1 -1 0 0.0001 0.00001 .5 1. 1.2.3 v1.10 '25.10' 2026-01-02 12:30 true yes N
"""
WORDS = ["operator.version=20260101", "size=3,list={1,b},it\\.is=a\\,b 'c' $d", "late.b=null"]


class Bench:
    def __init__(self, folder):
        self.folder = folder
        (folder / "scratch").mkdir()
        (folder / "chart/templates").mkdir(parents=True)
        (folder / "chart/Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
        (folder / "chart/values.yaml").write_text("{operator: {version: v1}, unwanted: 1}")
        (folder / "chart/templates/all.yaml").write_text(TEMPLATE)

    def target(self, text="", words=(), keys="", encoding="utf-8"):
        (self.folder / "target.yaml").write_text(TARGET + keys)
        (self.folder / "own.yaml").write_text(text, encoding)
        files = [self.folder / "own.yaml"]
        options = TargetOptions(str(self.folder / "target.yaml"), values=files, settings=words)
        return Target(options, self.folder / "scratch")

    def helm_alone(self, text="", words=()):
        """None if helm refuses."""
        argv = [program("helm"), "template", "echo", self.folder / "chart", "--values=-"]
        argv += [f"--set={word}" for word in words]
        done = subprocess.run(argv, input=text, capture_output=True, encoding="utf-8")
        return None if done.returncode else seen(parse_manifest(done.stdout))


def seen(objects):
    return yaml.safe_load(yaml.safe_load(f"!!binary {objects[0]['seen']}"))


def seen_with(helm, layer):
    return seen(parse_manifest(helm.template("default", layer)))


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("values"))


def test_helm_kustomize_and_the_older_release_get_what_helm_alone_gives(bench):
    expected = bench.helm_alone(AWKWARD, WORDS)
    older = "older: {chart: chart, rename: {operator: {version: old}}}"

    target = bench.target(AWKWARD, WORDS, older)

    assert (expected["size"], expected["late"]["a"]) == ("int64 3", "float64 1")
    assert seen(target.rendered) == expected
    assert target.image_name == "a:20260101"
    built = kustomize_build(target.helm, "default", DEFAULT_KUBERNETES_VERSION)
    assert seen(parse_manifest(built)) == expected
    assert seen_with(target.older.helm, {}) == expected | {"operator": {"version": "string old"}}
    assert (target.values["late"], target.values["unwanted"]) == ({"a": 1, "b": None}, None)
    assert target.values["text"][:4] == ["\U0001f600", "\U0001f600", "\x85", 24.1]
    assert not list(bench.folder.glob("scratch/**/values-*"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('a: "\U0001f600"\r\n', "utf-16"),
        (json.dumps({"a": "\U0001f600"}, indent="\t"), "utf-8-sig"),
    ],
)
def test_a_file_is_decoded_for_helm(bench, text, encoding):
    assert bench.target(text, encoding=encoding).values == {"a": "\U0001f600"}


def test_values_in_a_target_file_keep_their_digits_and_lie_under_the_users(bench):
    keys = 'values: {operator: {version: 25.10}, a: "\U0001f600\\L\\x7f", b: 1}'

    target = bench.target("b: 2", keys=keys)

    assert target.image_name == "a:25.10"
    assert target.values == {"operator": {"version": "25.10"}, "a": "\U0001f600\u2028\x7f", "b": 2}


def test_a_scenarios_values_go_on_top_of_set_words_and_leave_the_others_alone(bench):
    words = ["a.b=1,a.c=2", "l={1,2},m[0].k=3,n.x=4,n=null"]
    target = bench.target("n: {hidden: 1}", words)

    found = seen_with(target.helm, {"a": {"b": 7}, "m": [], "n": {"z": "z"}})

    assert {key: found[key] for key in "almn"} == {
        "a": {"b": "float64 7", "c": "int64 2"},
        "l": ["int64 1", "int64 2"],
        "m": [],
        "n": {"z": "string z"},
    }


KEYS = st.sampled_from(["a", "b", "c.d", "e,f"])
DATA = st.recursive(
    st.sampled_from([1, 2.5, True, None, "", "x", "\U0001f600", ["i"]]),
    lambda inner: st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
LAYERS = st.dictionaries(KEYS, DATA, min_size=1, max_size=3)
ASSIGNMENTS = st.builds(
    lambda keys, index, value: (
        ".".join(key.replace(".", "\\.").replace(",", "\\,") for key in keys) + f"{index}={value}"
    ),
    st.lists(KEYS, min_size=1, max_size=3),
    st.sampled_from(["", "", "[0]", "[1].a"]),
    st.sampled_from(["3", "null", "true", "", "1.10", "{1,a=2}", "x\\,a=1", "a={", "\\\\"]),
)
WORD_LISTS = st.lists(st.lists(ASSIGNMENTS, min_size=1, max_size=2).map(",".join), max_size=2)


@settings(max_examples=15, deadline=None, database=None, derandomize=True)
@given(LAYERS, WORD_LISTS, LAYERS)
def test_any_layer_on_any_values_is_the_merge_of_what_helm_makes_of_each(bench, own, words, layer):
    text = yaml.safe_dump(own)
    if (users := bench.helm_alone(text, words)) is None:
        with pytest.raises(InputError):
            bench.target(text, words)
    else:
        expected = merged(users, bench.helm_alone(yaml.safe_dump(layer)))
        assert seen_with(bench.target(text, words).helm, layer) == expected


def test_the_pin_for_kind_adds_to_the_users_tolerations_and_outranks_their_selector(bench):
    words = ["operator.tolerations[0].tolerationSeconds=3000000,hooks.crds.nodeSelector=null"]
    target = bench.target(words=words, keys="kind: {pin: [operator, hooks.crds]}")

    pin = pin_operator(target)

    ours = {"key": "gpu-conformance/system", "operator": "Exists"}
    selector = {"gpu-conformance/system": "real"}
    own = {"tolerationSeconds": 3000000}
    assert pin == {
        "operator": {"nodeSelector": selector, "tolerations": [own, ours]},
        "hooks": {"crds": {"nodeSelector": selector, "tolerations": [ours]}},
    }
    assert target.values == target.helm.merged_values() == pin
    tolerations = seen_with(target.helm, {})["operator"]["tolerations"]
    assert tolerations[0] == {"tolerationSeconds": "int64 3000000"}


def test_a_version_is_refused_just_when_helm_would_print_it_otherwise(bench, tmp_path):
    typed = VERSIONS.split()
    printed = bench.helm_alone("tags:\n" + "".join(f"- {each}\n" for each in typed))["tags"]

    for text, shown in zip(typed, (each.partition(" ")[2] for each in printed), strict=True):
        (path := tmp_path / "own.yaml").write_text(f"image:\n  tag: {text}\n")
        if shown == text.strip("'"):
            assert read_values(path) == path.read_text()
        else:
            with pytest.raises(InputError) as refusal:
                read_values(path)
            assert str(refusal.value) == (
                f'{path}:2: tag: helm would print {text} as {shown}. Put it in quotes: "{text}".'
            )


@pytest.mark.parametrize(
    "text",
    [
        "a: &a 25.10\nosVersion: *a",
        "versions: [25.10]",
        '{"version": 25.10}',
        "a: {version: v1, <<: {version: 25.10}}",
    ],
)
def test_a_damaged_version_is_found_wherever_it_stands(tmp_path, text):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=r"own.yaml:1: .* 25\.10 as 25\.1\. Put it in quotes"):
        read_values(tmp_path / "own.yaml")


def test_a_run_with_a_damaged_version_does_not_start(tmp_path):
    (tmp_path / "own.yaml").write_text("operator:\n  version: 25.10\n")
    ran = run(tmp_path, "--values=own.yaml", "--requirement=TMPL-001")
    assert (ran.status, "own.yaml:2: version: helm would print" in ran.output) == (4, True)


def test_helms_refusal_names_the_users_file_and_not_its_copy(bench):
    with pytest.raises(InputError, match=r"failed to parse \S+/own\.yaml"):
        bench.target("a: .inf")


def test_a_failure_under_kustomize_quotes_no_value(bench):
    helm = bench.target("a: in-a-file", ["b=in-a-word"]).helm.overlaid({"operator": "broken"})
    with pytest.raises(CommandFailed, match="can't evaluate field version") as failure:
        kustomize_build(helm, "default", DEFAULT_KUBERNETES_VERSION)
    assert "in-a-" not in str(failure.value)

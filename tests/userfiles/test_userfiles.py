import json
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, field_validator

from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.userfiles import FileModel, load, read_values


class Pool(FileModel):
    os: str
    count: Annotated[int, Field(ge=1)] = 1
    labels: dict[str, str] = Field(default_factory=dict)

    @field_validator("os")
    @classmethod
    def _one_word(cls, os):
        if " " in os:
            raise ValueError("write it without spaces")
        return os


class Site(FileModel):
    schema_version: Literal[1] = Field(1, alias="schema")
    pools: tuple[Pool, ...] = ()
    spare: Pool | str | None = None
    drivers: list[str] = Field(default_factory=list)
    mode: Literal["single", "mixed", "off"] = "single"
    wait: float = 1
    mig: bool = False
    values: dict[str, Any] = Field(default_factory=dict)


TEXT = (
    "# caf\u00e9\nschema: 1\n\npools:\n  - os: 24.10  # why\n    count: 2\nwait: 0.50\nmig: yes\n"
)
SITE = Site(pools=(Pool(os="24.10", count=2),), wait=0.5, mig=True)
JSON = '\t{\n\t"pools":\t[{"os": 24.10, "count":2}],\n\t"wait": 5e-1, "mig": true\n}'


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content):
        path = Path("a site.yaml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def refusal(path):
    with pytest.raises(InputError) as caught:
        load(path, Site)
    return str(caught.value)


@pytest.mark.parametrize("text", [TEXT, f"---\n{TEXT}---\n", JSON], ids=["yaml", "marks", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(saved, text, newline):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"):
        assert load(saved(text.replace("\n", newline).encode(encoding)), Site) == SITE


@pytest.mark.parametrize("typed", ["22.04", "24.10", "580.10", "580", "true", "010", "1e3", "no"])
def test_text_fields_get_what_was_typed(saved, typed):
    pool = f"{{os: {typed}, labels: {{{typed}: {typed}}}}}"
    site = load(saved(f"pools: [{pool}]\nspare: {pool}\ndrivers: [{typed}]"), Site)
    assert site.pools[0] == site.spare == Pool(os=typed, labels={typed: typed})
    assert site.drivers == [typed]


def test_a_choice_that_looks_like_a_boolean_is_the_choice(saved):
    assert load(saved("mode: off"), Site).mode == "off"


def test_a_number_may_be_quoted(saved):
    assert load(saved('schema: "1"\nwait: "2"'), Site) == Site(wait=2)


def test_an_empty_file_or_section_has_the_defaults(saved):
    assert load(saved("pools:\n  # - os: a\nvalues:\n"), Site) == load(saved(""), Site) == Site()


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("a: 3", 3),
        ("a: 0644", 420),
        ("a: 0.5", 0.5),
        ("a: 0.00001", 0.00001),
        ("a: 1e3", 1000.0),
        ("a: off", False),
        ("a:", None),
        ("a: '3'", "3"),
        ("a: !!str 3", "3"),
        ("a: 24.10", "24.10"),
        ("a: [580.10, 1]", ["580.10", 1]),
        ("a: 12:30", "12:30"),
        ("a: 2026-01-02", "2026-01-02"),
        ("a: .nan", ".nan"),
        ("version: 580", "580"),
        ("osVersion: 22.04", "22.04"),
        ("tag: 010", "010"),
        ("useTag: true", True),
    ],
)
def test_values_in_a_target_file_keep_their_meaning_and_versions_their_digits(saved, line, value):
    expected = json.dumps({line.split(":")[0]: value})
    assert json.dumps(load(saved(f"values:\n  {line}"), Site).values) == expected


def test_a_merged_key_may_be_overridden(saved):
    site = load(saved("pools:\n- &a {os: a, count: 2}\n- {os: b, <<: *a}"), Site)
    assert site.pools[1] == Pool(os="b", count=2)


@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.text(max_size=9), st.lists(st.text() | st.booleans() | st.none())))
def test_json_is_read_as_json(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "values.json"
    path.write_text(json.dumps({"values": values}, indent="\t"))
    assert load(path, Site).values == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mig: no\npols: []", "2: pols: unknown key. Did you mean 'pools'?"),
        ("pools:\n- OS: a", "2: pools[0].OS: unknown key. Did you mean 'os'?"),
        (
            "spare:\n  os: a\n  z: 1",
            "3: spare.z: unknown key. The keys here are: os, count, labels.",
        ),
        ("pools:\n- os: a\n- count: 1", "3: pools[1]: 'os' is missing. Add it."),
        ("mig: no\n\nmig: yes", "3: key 'mig' repeats line 1. Keep only one."),
        ('{"mig": true,\n"mig": true}', "2: key 'mig' repeats line 1. Keep only one."),
        ("wait: yes", "1: wait: expected a number, such as 1.5, found 'yes'."),
        ("drivers: 580", "1: drivers: expected a list (`- item` lines, or `[a, b]`), found '580'."),
        ("pools:\n- count: 1\n  os: a b", "3: pools[0].os: write it without spaces"),
        ("- a", "1: expected a mapping (`key: value` lines), found a list."),
        ("mig: no\n---\nmig: no", "3: a second document. Remove the `---` above it."),
        (b"\nspare: caf\xe9", "2: bytes that are not UTF-8 or UTF-16. Save the file as UTF-8."),
    ],
)
def test_a_mistake_is_named_once_with_its_line(saved, text, message):
    assert refusal(saved(text)) == f"a site.yaml:{message}"


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("pools:\n\t- os: a", 2, "spaces, not tabs"),
        ("```yaml\nmig: no\n```", 1, "Markdown fence"),
        ('// why\n{\n"mig": true}', 3, "starts with `#`"),
        ("mig: no\nmode: mixd", 2, "Did you mean 'mixed'?"),
        ("pools:\n- {os: a, count: 0}", 2, "greater than or equal to 1"),
        ("novel: 1\nschema: 2", 2, "newer harness"),
        ("spare: \u201c22.04\u201d", 1, "curly quotes"),
        ("values:\n\u00a0\u00a0a: 1", 2, "ordinary spaces"),
        ("spare: !!python/name:os.getcwd ''", 1, "not supported"),
        ("values: &a {b: *a}", 1, "no complete &a"),
        ("mig: no\nspare: \x1b[0m", 2, "U+001B"),
        ("values: " + "[" * 100_000, 1, "limit of 64 levels"),
        (f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}", 2, "limit of 64 levels"),
        (f"a: &a [{'x,' * 999}]\nb: [{'*a,' * 999}]", 2, "aliases expanded"),
        (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 99}]", 2, "aliases expanded"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_refusal_says_where_and_what_to_do(saved, text, line, advice):
    message = refusal(saved(text))
    assert message.startswith(f"a site.yaml:{line}: ")
    assert advice in message


def test_what_is_no_readable_file_is_refused(saved, tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.yaml")
    assert "is a folder" in refusal(tmp_path)
    assert "limit of 4 MiB" in refusal(saved("#" * (4 * 2**20 + 1)))


def test_values_must_be_a_mapping(saved):
    with pytest.raises(InputError, match=r":1: expected `key: value` lines, found 'a=b'"):
        read_values(saved("a=b"))


def test_a_name_that_kubernetes_would_refuse_is_explained_without_a_pattern(tmp_path):
    (tmp_path / "rack.yaml").write_text("nodes:\n  - name: Rack 1\n")

    with pytest.raises(InputError, match=r":2: nodes\[0\].name: expected a short name of a-z"):
        load_topology(tmp_path / "rack.yaml")

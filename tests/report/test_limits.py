"""Input past a stated limit is refused with status 4, in a process that may map only 1 GiB."""

import io
import json
import os
import resource
import struct
import subprocess
import zipfile

import pytest

from gpu_conformance import cli
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.report.known_failures import check_ids
from support_reports import DATA, UPGRADE, Stored
from support_runs import COMMAND

MIB, GIB = 2**20, 2**30


def capped(*arguments, cwd):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB)),
    )
    return done.returncode, done.stdout


def refusal(*arguments, cwd):
    status, output = capped(*arguments, cwd=cwd)
    assert status == 4, output[-2000:]
    return output


def bundle_with(name, content, folder, admitted_size=None):
    path = folder / "large.zip"
    with (
        zipfile.ZipFile(DATA / "passing.zip") as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for other in sorted({*source.namelist()} - {name}):
            archive.writestr(other, source.read(other))
        archive.writestr(name, content)
        archive.getinfo(name).file_size = admitted_size or len(content)
    return path


@pytest.mark.parametrize(
    ("name", "unit", "times", "limit"),
    [
        ("manifest.json", b" ", 5 * MIB, "4 MiB"),
        ("manifest.json", b"{},", MIB, "100,000 values"),
        ("report.json", b"{},", 10 * MIB, "2,000,000 values"),
        ("evidence/plan.json", b"{},", MIB, "100,000 values"),
        ("evidence/run.json", b" ", 33 * MIB, "32 MiB"),
        ("evidence/a.jsonl", b"x", 9 * MIB, "8 MiB"),
    ],
)
def test_a_bundle_with_a_file_past_its_limit_is_refused(tmp_path, name, unit, times, limit):
    said = refusal("verify", bundle_with(name, unit * times, tmp_path), cwd=tmp_path)

    assert f"large.zip: {name}: " in said
    assert f"the limit of {limit}" in said


@pytest.mark.parametrize(("size", "limit"), [(300 * MIB, "200 times"), (5 * GIB, "4 GiB")])
def test_a_zip_bomb_is_refused_by_its_listing(tmp_path, size, limit):
    path = bundle_with("evidence/a.log", b"\n", tmp_path, admitted_size=size)

    assert f"the limit of {limit}" in refusal("verify", path, cwd=tmp_path)


def test_a_zip_of_very_many_files_is_refused_whatever_count_it_admits_to(tmp_path):
    """Its listing is a hole of 900 MiB, which cannot be read whole under the cap."""
    path, listing = tmp_path / "many.zip", 900 * MIB
    with path.open("wb") as file:
        file.write(b"PK")
        file.seek(listing)
        file.write(struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 3, 3, listing, 0, 0))

    assert "the limit of 2,000 files" in refusal("verify", path, cwd=tmp_path)
    assert "the limit of 2,000 files" in refusal("compare", path, path, cwd=tmp_path)


def test_a_huge_report_is_refused_and_not_called_a_regression(tmp_path):
    (tmp_path / "report.json").touch()
    os.truncate(tmp_path / "report.json", 3 * GIB)

    assert "the limit of 64 MiB" in refusal("compare", DATA / "passing.zip", ".", cwd=tmp_path)


def test_a_report_of_as_many_mistakes_as_the_limit_allows_is_refused(tmp_path):
    (tmp_path / "report.json").write_text(json.dumps({"schema": 1, "results": [{}] * 990_000}))

    assert "is damaged" in refusal("compare", ".", ".", cwd=tmp_path)


@pytest.mark.parametrize("name", ["run.json", "plan.json", "history"])
def test_huge_evidence_is_refused(tmp_path, name):
    stored = Stored("passing", tmp_path)
    path = stored.path(UPGRADE) if name == "history" else stored.evidence / name
    os.truncate(path, 3 * GIB)

    said = refusal("judge", stored.folder, cwd=tmp_path)

    assert f"{path}: " in said
    assert "than the limit of" in said


def test_a_large_bundle_within_the_limits_is_read(tmp_path):
    with zipfile.ZipFile(DATA / "passing.zip") as source, io.BytesIO() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("manifest.json", "{}")
            archive.writestr("report.json", source.read("report.json") + b" " * 20 * MIB)
        (tmp_path / "b.zip").write_bytes(packed.getvalue())

    assert capped("compare", "b.zip", DATA / "passing.zip", cwd=tmp_path)[0] == 0


def test_running_out_of_memory_is_not_called_a_failure(monkeypatch, capsys):
    monkeypatch.setattr(cli, "_dispatch", lambda arguments: bytes(2**60))

    with pytest.raises(SystemExit) as ended:
        cli.main()

    assert (ended.value.code, capsys.readouterr().err) == (4, "error: out of memory\n")


@pytest.mark.parametrize(
    ("groups", "limit"),
    [
        ([{"name": f"g{n}"} for n in range(60_000)], "60000 groups are more than the limit"),
        ([{"name": "a", "labels": dict.fromkeys(range(1001), "x")}], "labels: 1001 are more"),
        ([{"name": "a", "taints": [{"key": "k"}] * 101}], "taints: 101 are more"),
    ],
    ids=["groups", "labels", "taints"],
)
def test_a_topology_past_a_limit_is_refused(tmp_path, groups, limit):
    (tmp_path / "t.json").write_text(json.dumps({"nodes": groups}))

    with pytest.raises(InputError, match=limit):
        load_topology(tmp_path / "t.json")


def test_only_the_first_unknown_failures_are_listed(tmp_path):
    (tmp_path / "k.json").write_text(json.dumps({"failures": dict.fromkeys(range(500), "why")}))

    with pytest.raises(InputError, match=r"\nand 480 more$"):
        check_ids(tmp_path / "k.json", ["SCHED-001"])

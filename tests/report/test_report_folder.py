"""A report folder has one owner at a time, who replaces only what the harness wrote."""

import os
import shutil
import signal
import time
import zipfile

import psutil
import pytest

from support_reports import FLAP, Stored
from support_runs import command, run, started, survivors

# Neither needs a cluster.
SUITE = """
import pathlib, time
from gpu_conformance.suite import requirements

@requirements("SCHED-001")
def test_ends():
    pass

@requirements("SCHED-002")
def test_waits():
    pathlib.Path("waiting").touch()
    while not pathlib.Path("go on").exists():
        time.sleep(0.1)
"""
USERS_FILES = (
    "notes.txt",
    "evidence/photos/rack.jpg",
    "evidence/dmesg-20260101.log",
    "evidence/mail.from-support",
    "allure-results/history/history.json",
    "allure-results/categories.json",
    "allure-results/1234-result.json",
    "allure-results/1234-attachment.txt",
)


@pytest.fixture
def earlier(tmp_path):
    """The folder that `run` uses, with a report in it."""
    (tmp_path / "test_site.py").write_text(SUITE)
    stored = Stored("failing", tmp_path)
    stored.write()
    (stored.folder / "manifest.json").unlink()
    return stored.folder.rename(tmp_path / "report")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def await_waiting(process, folder):
    while not (folder / "waiting").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.1)


def test_a_second_run_or_judge_is_refused_while_the_first_is_under_way(tmp_path, earlier):
    other = Stored("passing", tmp_path).folder
    first = ("run", "-n0", "test_site.py", f"--report-dir={earlier}")
    with started(tmp_path, *first) as process:
        await_waiting(process, tmp_path)
        before = contents(earlier)

        second = run(tmp_path, "test_site.py", "-k", "ends")
        judged = command("judge", other, report_dir=earlier)

        assert (second.status, judged.status) == (4, 4)
        assert f"another run is writing to {earlier}" in second.output
        assert contents(earlier) == before
        (tmp_path / "go on").touch()
        assert process.wait() == 7
    assert set(second.verdicts) == {"SCHED-001", "SCHED-002"}


def test_a_worker_that_outlives_its_run_keeps_the_folder_until_it_ends(tmp_path, earlier):
    other = Stored("passing", tmp_path).folder
    with started(tmp_path, "run", "-n1", "test_site.py", f"--report-dir={earlier}") as process:
        await_waiting(process, tmp_path)
        workers = psutil.Process(process.pid).children()
        for worker in workers:
            worker.suspend()
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
        try:
            assert command("judge", other, report_dir=earlier).status == 4
        finally:
            for worker in workers:
                worker.kill()
        assert not survivors(workers)

    assert command("judge", other, report_dir=earlier).status == 0


@pytest.mark.parametrize(
    ("mistake", "status"),
    [
        (("--requirement=SCHED-0001",), 4),
        (("--requirement=SCHED-0001", "-n1"), 4),
        (("-k", "nothing"), 5),
        (("--chart=nowhere", "-n1"), 4),
        (("test_broken.py", "-n1"), 2),
        (("--setup-plan",), 0),
    ],
)
def test_a_run_that_never_starts_leaves_the_earlier_report_whole(
    tmp_path, earlier, mistake, status
):
    (tmp_path / "test_broken.py").write_text("import nothing_of_this_name")
    before = contents(earlier)

    ran = run(tmp_path, "test_site.py", *mistake)

    assert ran.status == status, ran.output
    assert contents(earlier) == before


@pytest.mark.parametrize("verb", ["certify", "judge"])
def test_only_what_the_harness_wrote_is_replaced_copied_or_bundled(tmp_path, earlier, verb):
    history = next(earlier.glob(f"evidence/{FLAP.partition('[')[0]}*.jsonl"))
    left = [history.with_name(f"{history.name}.{end}") for end in ("scrubbed", "from-gw0")]
    for copy in (*left, earlier / "evidence/kept-for-a-bug-report.jsonl"):
        shutil.copy(history, copy)
    for name in USERS_FILES:
        (earlier / name).parent.mkdir(exist_ok=True)
        (earlier / name).write_text('{"labels": []}')
    before, other = contents(earlier), Stored("passing", tmp_path).folder
    (other / "evidence/private.txt").touch()
    arguments = {
        "certify": ("-n0", "test_site.py", "-k", "ends", "--output=bundle.zip"),
        "judge": (other,),
    }

    ran = command(verb, *arguments[verb], report_dir=earlier, cwd=tmp_path)

    after = contents(earlier)
    kept = {name for name in before if after.get(name) == before[name]}
    from_other = {name for name, content in contents(other).items() if before.get(name) == content}
    assert kept - from_other == {*USERS_FILES, "evidence/kept-for-a-bug-report.jsonl"}
    assert len(list(earlier.glob("allure-results/*-result.json"))) == len(ran.results) + 1
    assert "evidence/private.txt" not in after
    if verb == "certify":
        with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
            assert not kept.intersection(bundle.namelist())


@pytest.mark.parametrize("name", ["summary.md", "junit.xml", "evidence/run.json"])
def test_a_users_file_under_a_name_that_a_report_needs_is_refused(tmp_path, earlier, name):
    (earlier / name).write_text("mine")
    before = contents(earlier)

    ran = command("judge", Stored("passing", tmp_path).folder, report_dir=earlier)

    assert ran.status == 4
    assert f"{earlier / name} is not from a report" in ran.output
    assert contents(earlier) == before


@pytest.mark.parametrize(
    ("given", "report_dir"),
    [
        ("report/evidence/inner", "report"),
        ("report/allure-results/inner", "report"),
        ("report", "report/evidence/again"),
        ("report", "link/again"),
        ("report/evidence", "report/evidence"),
    ],
)
def test_judge_refuses_a_report_folder_that_overlaps_its_input(
    tmp_path, earlier, given, report_dir
):
    if given.endswith("inner"):
        Stored("passing", tmp_path).folder.rename(tmp_path / given)
    (tmp_path / "link").symlink_to(earlier / "evidence")
    before = sorted(earlier.rglob("*")), contents(earlier)

    ran = command("judge", given, report_dir=report_dir, cwd=tmp_path)

    assert ran.status == 4
    assert "lie one within the other" in ran.output
    assert (sorted(earlier.rglob("*")), contents(earlier)) == before

"""Evidence that 0.2.0 recorded gives the verdicts that it gave then. See `golden/README.md`."""

import json
import re
import tarfile
import zipfile

import pytest

from gpu_conformance.checks.judge import Judge
from gpu_conformance.cli.judge import judge
from gpu_conformance.history.files import read_history
from gpu_conformance.history.migration import ABSORBED
from support_released import GOLDEN, as_corrected, cases_of, report_in

# Of 79, after those that others have absorbed.
RELEASED_CHECKERS = 79 - len(ABSORBED) + 1
# It says only whether a situation arose.
NEVER_FAILS = {"was_held_with_mixed_drivers"}
# The cases that 0.2.0 judged wrongly, beside those of `as_corrected`, with the right verdict.
CORRECTED = {
    # The resource's DaemonSet runs on with no owner.
    ("at-rest--pools-outlive-their-resource", "STALE-006"): "inconclusive",
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(GOLDEN / "runs.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_each_run_is_judged_as_it_was(runs, tmp_path):
    released, now = {}, {}
    for run in sorted(runs.iterdir()):
        judge(run, report_dir=tmp_path / run.name)
        released[run.name] = as_corrected(cases_of(report_in(run)), run / "evidence")
        now[run.name] = cases_of(report_in(tmp_path / run.name))
    for (name, id_), verdict in CORRECTED.items():
        cases = dict.fromkeys(released[name][id_]["cases"], verdict)
        released[name][id_] |= {"verdict": verdict, "cases": cases}

    assert len(released) > 50
    assert now == released


def test_every_released_checker_is_seen_to_pass_and_to_fail(runs, tmp_path):
    with zipfile.ZipFile(GOLDEN / "certified.zip") as bundle:
        bundle.extractall(tmp_path)
    seen = {"pass": set(), "fail": set(), "inconclusive": set()}
    for path in (*runs.glob("*/evidence/*.jsonl"), *tmp_path.glob("evidence/*.jsonl")):
        history = read_history(path)
        judging = Judge(history)
        for each in history.expectations():
            if each.checker not in seen["pass"] & seen["fail"]:
                seen[judging.judge(each).verdict].add(each.checker)

    assert len(seen["pass"]) == RELEASED_CHECKERS
    assert seen["pass"] - seen["fail"] == NEVER_FAILS <= seen["inconclusive"]


def test_the_golden_files_are_small_and_name_no_machines_path(runs):
    with zipfile.ZipFile(GOLDEN / "certified.zip") as bundle:
        texts = [bundle.read(name) for name in bundle.namelist()]
    texts += [path.read_bytes() for path in runs.rglob("*") if path.is_file()]

    assert sum(path.stat().st_size for path in GOLDEN.rglob("*") if path.is_file()) < 5 << 20
    assert not any(re.search(rb'[" =]/(tmp|root|home|work)/', text) for text in texts)
    for facts in runs.glob("*/evidence/run.json"):
        assert json.loads(facts.read_bytes())["harness_version"] == "0.2.0"

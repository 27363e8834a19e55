"""No free text of a user's reaches a report folder or a bundle, at any moment."""

import json
import os
import re
import shlex
import signal
import sys
import time

import pytest
import yaml

from gpu_conformance.paths import bundled
from support_reports import FLAP, Stored
from support_runs import Ran, await_evidence, command, run, started
from support_secrets import QUOTINGS, Planter

# The reference operator, after it has printed each secret in each way.
TALKATIVE_OPERATOR = """
import pathlib, sys
print(pathlib.Path({said!r}).read_text(), sys.argv, flush=True)
sys.path.insert(0, {code!r})
del sys.argv[1:]
from reference_operator.main import main
main()
"""
SUITE = """
import pathlib, time
from gpu_conformance.suite import claims, requirements, topology

@requirements("SCHED-001")
@topology("two-gpus")
def test_installs(operator, expect):
    operator.install()
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")

@requirements("SCHED-002")
def test_raises():
    print(pathlib.Path("said").read_text())
    raise ValueError(pathlib.Path("said").read_text())

@requirements("SCHED-003")
@topology("two-gpus")
def test_waits(operator):
    operator.install()
    operator.await_ready()
    time.sleep(3600)
"""


def plant(planter, folder):
    """Options that give secrets in every way that a user can."""
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    script = TALKATIVE_OPERATOR.format(said=str(folder / "said"), code=str(bundled("operator")))
    (folder / "talkative.py").write_text(script)
    del target["operator"]["python"], target["older"], target["defects"]
    target["operator"]["command"] = [sys.executable, str(folder / "talkative.py"), planter.text()]
    target["chart"] = str(bundled("operator", "chart"))
    target["python_path"] = [str(bundled("operator"))]
    target["values"] = {"toolkit": {"env": planter.variables()}}
    (folder / "target.yaml").write_text(yaml.safe_dump(target))
    (folder / "values.yaml").write_text(yaml.safe_dump(planter.values()))
    words = [
        f"validator.env[0].name={planter.name()},validator.env[0].value={planter.text(['a:{}@b'])}",
        f"dcgmExporter.args={{--{planter.name()},{planter.text(['{}'])}}}",
        f"{planter.name()}={planter.text(['overridden {}'])},other=1",
    ]
    words.append(words[-1].partition("=")[0] + "=null")
    said = (f"got {quoting(text)} here" for text in planter.texts for quoting in QUOTINGS)
    (folder / "said").write_text("\n".join(said))
    (folder / "test_site.py").write_text(SUITE)
    return ["--target=target.yaml", "--values=values.yaml", *(f"--set={word}" for word in words)]


def stored_variables(folder):
    histories = "".join(path.read_text() for path in folder.glob("evidence/*.jsonl"))
    return set(re.findall(r'"name": ?"(\w+)", ?"value": ?"([^"]*)"', histories))


@pytest.mark.parametrize(("seed", "workers"), [(1, 0), pytest.param(2, 2, marks=pytest.mark.slow)])
def test_no_planted_secret_is_ever_in_the_report_folder_or_the_bundle(tmp_path, seed, workers):
    planter, out = Planter(seed), tmp_path / "out"
    options = [*plant(planter, tmp_path), "test_site.py", "-k", "not waits", f"-n{workers}"]
    options += [f"--report-dir={out}/report", f"--output={out}/b.zip", f"--junitxml={out}/j.xml"]

    with (
        (tmp_path / "log").open("w") as log,
        started(tmp_path, "certify", *options, stdout=log) as process,
    ):
        while process.poll() is None:
            assert planter.leaks(out) == []
            time.sleep(0.3)

    ran = Ran(process.returncode, (tmp_path / "log").read_text(), out / "report")
    assert (ran.verdicts["SCHED-001"], ran.verdicts["SCHED-002"]) == ("pass", "inconclusive")
    assert (out / "b.zip").is_file()
    assert planter.leaks(out) == []
    assert planter.found_in(ran.output.encode()) == set()
    [log] = ran.folder.glob("evidence/*installs*.log")
    assert log.read_text().count("got ") >= len(planter.texts) * len(QUOTINGS)
    given = json.loads((ran.folder / "report.json").read_text())["run"]["values"]["gfd"]["env"]
    assert {(each["name"], each["value"]) for each in given} <= stored_variables(ran.folder)


def test_a_killed_run_has_written_no_secret(tmp_path):
    planter, folder = Planter(3), tmp_path / "report"
    options = [*plant(planter, tmp_path), "test_site.py", "-k", "waits", f"--report-dir={folder}"]

    with started(tmp_path, "run", "-n0", *options) as process:
        await_evidence(process, folder, '"kind":"DaemonSet"')
        os.killpg(process.pid, signal.SIGKILL)

    assert any(value.startswith("hidden-") for _, value in stored_variables(folder))
    assert planter.leaks(folder) == []


def test_an_option_keeps_the_text_and_the_report_says_so(tmp_path):
    (tmp_path / "test_site.py").write_text(SUITE)
    (tmp_path / "said").write_text("open-sesame")
    options = ("test_site.py", "-k", "raises", "--set=gfd.args={open-sesame}", "--keep-text")

    ran = run(tmp_path, *options)
    refused = command("certify", *options, "--output=b.zip", report_dir="other", cwd=tmp_path)

    assert "open-sesame" in ran.results["SCHED-002"]["message"]
    assert "--set=gfd.args={open-sesame}" in shlex.split(ran.results["SCHED-002"]["repeat"])
    assert "do not publish it" in (ran.folder / "report.html").read_text()
    assert refused.status == 4
    assert "certify cannot --keep-text" in refused.output


def left_by_an_earlier_release(planter, folder, killed):
    stored = Stored("failing", folder)
    variables = planter.variables()

    def plant_in(entries):
        for obj in (entry["data"]["object"] for entry in entries if entry["type"] == "object"):
            if obj["kind"] == "Pod":
                obj["spec"]["containers"][0]["env"] = variables
        del entries[len(entries) - killed :]

    stored.edit_entries(FLAP, plant_in)
    lines = (line for text in planter.texts for line in text.splitlines())
    stored.path(FLAP, ".log").write_text("".join(f"1.0 pod/c got {line}\n" for line in lines))
    if not killed:
        reboot = f"--reboot-command=ipmitool -P {planter.text(['{}'])} {{node}}"
        given = shlex.join(["run", reboot, f"--set=licence={planter.text(['{}'])}"])
        stored.set_facts(values={"gfd": {"env": variables}}, command=given)
    return stored


@pytest.mark.parametrize("killed", [True, False])
@pytest.mark.parametrize("in_place", [True, False])
def test_judge_redacts_what_an_earlier_release_left_and_no_verdict_changes(
    tmp_path, killed, in_place
):
    planter = Planter(4)
    stored = left_by_an_earlier_release(planter, tmp_path, killed)
    before = {each.id: each.verdict for each in stored.write().results}
    assert planter.leaks(stored.folder)

    destination = stored.folder if in_place else tmp_path / "again"
    ran = command("judge", stored.folder, report_dir=destination)

    assert planter.leaks(ran.folder) == []
    assert ran.verdicts == before

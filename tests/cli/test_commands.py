import json
import subprocess
import sys

import pytest

from gpu_conformance import cli
from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.paths import bundled
from gpu_conformance.report.facts import harness_version
from support_reports import DATA
from support_runs import COMMAND


@pytest.fixture
def call(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpu-conformance", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, "".join(capsys.readouterr())

    return call


@pytest.fixture
def report(tmp_path):
    def write(name, **verdicts):
        results = [
            {"id": id_, "verdict": verdict.removesuffix("?"), "modelled": verdict.endswith("?")}
            for id_, verdict in verdicts.items()
        ]
        (tmp_path / name).write_text(json.dumps({"schema": 1, "results": results}))
        return tmp_path / name

    return write


def test_the_generated_files_are_current():
    check = (
        "from gpu_conformance.cli import regenerate as r; release, tests = r.present_release();"
        "files = r.generated_files(release).items();"
        "print(*r.unlearnt(release, tests), *(p for p, text in files if p.read_text() != text))"
    )

    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert not done.stdout.split(), "run `python -m gpu_conformance.cli.regenerate`"


def test_help_imports_nothing_heavy_and_the_docs_have_every_command():
    argv = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]

    done = subprocess.run(argv, capture_output=True, text=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"pytest", "pydantic", "aiohttp", "kubernetes", "jinja2"}
    assert "\x1b" not in done.stdout
    for name in cli._COMMANDS:
        assert f" {name} " in done.stdout
        assert f"`{name}" in bundled("docs", "reference", "commands.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["lsit"], "try list"),
        (["explain", "UPG-02"], "UPG-002"),
        (["list", "--suite", "sheduling"], "try scheduling"),
        (["list", "--level", "MAY"], "SHOULD"),
        (["judge", "no-such-folder"], "is no evidence folder"),
        (["compare", "no-such-folder", "nor-this"], "Name a report folder"),
        (["compare", __file__, __file__], "is damaged"),
        (["verify", "no-such.zip"], "is no file"),
        (["certify"], "--output"),
        (["up", "--topology", "tow-gpus"], "two-gpus"),
        (["fetch", "--kubernetes-version", "1.2"], "is not pinned"),
    ],
)
def test_bad_input_is_named_and_has_a_status_of_its_own(call, arguments, said):
    status, output = call(*arguments)

    assert status == 4
    assert said in output


def test_list_selects_by_id_suite_and_level(call):
    def listed(*options):
        return [each["id"] for each in json.loads(call("list", "--json", *options)[1])]

    assert listed() == list(catalogue())
    assert listed("--suite", "mig_labels", "--level", "SHOULD") == ["MIG-004", "MIG-005"]
    assert call("list", "upg-002")[1].startswith("UPG-002  MUST    upgrade_readiness  When")


def test_explain_gives_the_ground_the_profile_and_the_scenarios(call):
    status, output = call("explain", "mig-003")

    assert status == 0
    for part in ("Report R4", "mig (simulated, kind", "mig_labels.test_reboot_while_pending"):
        assert part in output


@pytest.mark.parametrize(
    ("before", "after", "heading", "status"),
    [
        ("pass", "fail", "regressed", 1),
        ("fail", "pass", "fixed", 0),
        ("fail", "fail", "still failing", 0),
        ("skip", "pass", "newly passing", 0),
        ("skip", "fail", "failing, and not judged before", 7),
        ("pass", "inconclusive", "no longer judged", 7),
        ("fail", "pass?", "no longer judged", 7),
        ("pass?", "fail?", None, 0),
    ],
)
def test_compare_sorts_each_change(call, report, before, after, heading, status):
    found, output = call("compare", report("a", X=before, Y="pass"), report("b", X=after, Y="pass"))

    assert found == status
    assert output.startswith(f"{heading}:\n    X " if heading else "0 regressed; 0 fixed; 2 others")


def test_compare_reads_bundles_and_names_the_field_report(call):
    status, output = call("compare", DATA / "failing.zip", DATA / "passing.zip")

    assert status == 7
    assert "MIG-003 (R4) fail -> absent: The product label" in output


def test_doctor_names_what_is_lacking_with_the_remedy(call, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPU_CONFORMANCE_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.delenv("GPU_CONFORMANCE_BIN", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))

    status, output = call("doctor", "--backend", "kind")

    assert status == 1
    assert "lacks  docker is not on PATH\n         Install Docker" in output
    assert "Name another folder in GPU_CONFORMANCE_CACHE" in output


def test_doctor_lists_contexts_and_none_of_their_credentials(tmp_path, monkeypatch):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"token": "s3cr3t"}}],
        "contexts": [{"name": "lab", "context": {"cluster": "c", "user": "u"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    done = subprocess.run(
        [*COMMAND, "doctor", "--backend=existing"], capture_output=True, text=True
    )

    assert (done.returncode, done.stdout.split()[-1]) == (0, "lab")
    assert "s3cr3t" not in done.stdout


def test_the_version_is_that_of_the_release(call):
    assert call("--version") == (0, f"{harness_version()}\n")

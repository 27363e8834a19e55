"""What is hidden and what stays readable, and that no verdict depends on the difference."""

import json
import shlex
import zipfile

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import Plan
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.files import read_history
from gpu_conformance.redaction.command import free_text_in_command, redacted_command
from gpu_conformance.redaction.digests import Digests
from gpu_conformance.redaction.evidence import redacted_entry, redacted_foreign_object
from gpu_conformance.redaction.fields import free_text_in, is_free, with_free_text
from gpu_conformance.target.free_text import digests_for
from gpu_conformance.target.prepared import Target, TargetOptions
from support_released import GOLDEN
from support_secrets import QUOTINGS, Planter

SALT = b"salt"


def stored(values):
    digests = Digests.of(SALT, free_text_in(values))
    return with_free_text(values, lambda _, text: digests.hide(text))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_secret_is_hidden_in_the_values_and_however_it_is_quoted(seed):
    planter = Planter(seed)
    values = planter.values()
    digests = Digests.of(SALT, free_text_in(values))

    said = [digests.hide(f"got {quoting(text)}.") for text in planter.texts for quoting in QUOTINGS]

    assert planter.found_in(json.dumps([stored(values), said]).encode()) == set()
    assert all(line.startswith("got ") for line in said)


@pytest.mark.parametrize("secret", ["pw12", "password123", "correct horse", "19871204"])
def test_a_short_or_wordy_secret_is_hidden_in_a_log(secret):
    assert secret not in Digests(SALT, [secret]).hide(f"logging in with {secret} now")


def test_what_verdicts_rest_on_stays_readable():
    values = {
        "driver": {"repository": "nvcr.io/nvidia", "version": "580.95.05", "enabled": False},
        "imagePullSecrets": ["registry-login"],
        "labels": {"team": "vision"},
        "nodeSelector": {"pool": "a100"},
        "tolerations": [{"key": "token", "value": "yes", "effect": "NoSchedule"}],
        "upgradePolicy": {"maxUnavailable": "25%", "maxParallelUpgrades": 1500},
        "resources": {"limits": {"memory": "512Mi"}},
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
    }

    assert stored(values) == values


def test_a_url_keeps_its_host_and_no_more():
    kept = stored({"mirror": "https://me:pw@mirror.test:8443/t0ken?x=1"})["mirror"]

    assert kept.startswith("https://hidden-")
    assert "@mirror.test:8443/hidden-" in kept


def test_equal_texts_have_equal_digests_within_a_run_alone():
    one, other = Digests(SALT, ["blue moon", "red sun"]), Digests(b"other", ["blue moon"])

    assert one.hide("blue moon") == one.hide("got blue moon").removeprefix("got ")
    assert len({one.hide("blue moon"), one.hide("red sun"), other.hide("blue moon")}) == 3


def test_the_repeat_command_keeps_all_but_free_text():
    words = [
        "run",
        r"--set=n=20260101,db.pw=p\,qrs=t,gfd.args={--key,k3y-k3y},driver.version=5.1,on=true",
        "--reboot-command=ipmitool -P hunter2 {node}",
        "--chart=https://t0ken@charts.test/private/operator",
        "--operator-image=registry.test/operator@sha256:0a1b",
    ]
    digests = Digests.of(SALT, free_text_in_command(shlex.join(words)))
    hidden = digests.hide_whole

    assert shlex.split(redacted_command(shlex.join(words), digests)) == [
        "run",
        f"--set=n=20260101,db.pw={hidden('p,qrs=t')},gfd.args={{{hidden('--key')},"
        f"{hidden('k3y-k3y')}}},driver.version=5.1,on=true",
        f"--reboot-command={hidden('ipmitool -P hunter2 {node}')}",
        f"--chart={hidden('https://t0ken@charts.test/private/operator')}",
        words[-1],
    ]
    shown = redacted_command(shlex.join(words), digests) + digests.hide("-P hunter2 t4-1 failed")
    assert not any(each in shown for each in ("qrs", "k3y", "hunter2", "t0ken", "private"))


def test_what_the_chart_and_the_harness_wrote_stays_readable(tmp_path):
    settings = ["migManager.config.default=all-disabled", "gfd.args={use nvidia.com/gpu k3y-k3y}"]
    plain = Target(TargetOptions(), tmp_path / "plain")
    target = Target(TargetOptions(settings=settings), tmp_path / "set")

    digests = digests_for(target, "run", SALT)

    assert not digests_for(plain, "run", SALT)
    assert digests.hide("all-disabled") == "all-disabled"
    assert digests.hide("has no nvidia.com/gpu") == "has no nvidia.com/gpu"
    assert "k3y" not in digests.hide("has no k3y-k3y")


def test_a_foreign_object_keeps_its_names_and_state_and_no_free_text():
    planter = Planter(5)
    path = planter.text(["/healthz?token={}"])
    container = {
        "name": "main",
        "image": "registry.test/app:1.2",
        "env": planter.variables(),
        "livenessProbe": {"httpGet": {"path": path, "port": 8080}},
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", planter.text()]}}},
    }
    ended = {"terminated": {"reason": "Error", "exitCode": 1, "message": planter.text()}}
    waiting = {"type": "Ready", "status": "False", "message": "containers with unready status"}
    pod = {
        "kind": "Pod",
        "metadata": {"name": "theirs", "annotations": {planter.name(): planter.text()}},
        "spec": {"containers": [container]},
        "status": {
            "conditions": [waiting],
            "message": f"the probe of {path} failed",
            "containerStatuses": [{"name": "main", "lastState": ended}],
        },
    }

    kept = redacted_foreign_object(pod, SALT)

    assert planter.found_in(json.dumps(kept).encode()) == set()
    assert kept["spec"]["containers"][0]["image"] == container["image"]
    assert kept["status"]["conditions"] == [waiting]
    assert kept["status"]["containerStatuses"][0]["lastState"]["terminated"]["reason"] == "Error"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(GOLDEN / "certified.zip") as bundle:
        bundle.extractall(folder)
    return folder / "evidence"


def verdicts(scenario, history):
    cases = judge_scenario(scenario, history, catalogue())
    return {case.requirement: (case.verdict, case.modelled) for case in cases}


def with_entries(history, change):
    entries = [Entry(e.n, e.t, e.rv, e.type, change(e)) for e in history.entries]
    return History(history.header, entries)


@pytest.mark.parametrize(
    "suites",
    [
        ("settings", "template_namespace"),
        pytest.param("", marks=pytest.mark.slow, id="all"),
    ],
)
def test_no_verdict_changes_if_every_variable_argument_and_annotation_is_a_users(released, suites):
    scenarios = [each for each in Plan.read(released).scenarios if each.name.startswith(suites)]
    assert scenarios
    for scenario in scenarios:
        history = read_history(scenario.path(released))
        objects = (entry.data["object"] for entry in history.of_type("object"))
        found = {each for obj in objects for each in free_text_in(obj) if is_free(each[0])}
        digests = Digests.of(SALT, found)

        redacted = with_entries(history, lambda e, d=digests: redacted_entry(e.type, e.data, d))

        assert verdicts(scenario, redacted) == verdicts(scenario, history), scenario.name

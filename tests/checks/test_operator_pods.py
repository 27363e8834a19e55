"""Telling whether an operator runs that the harness did not install, on small literal histories."""

import pytest

from gpu_conformance.checks import operator_pods
from gpu_conformance.history import notes
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import merged, seconds_of
from gpu_conformance.suite import provisional
from support_histories import Story, driver_pod, node, obj, policy

NAME = "gpu-operator"
NOW = seconds_of("2030-01-01T12:00:00Z")


def deployment(name=NAME, container=NAME, replicas=1):
    template = {"spec": {"containers": [{"name": container}]}}
    return obj("Deployment", name, None, "ns", spec={"replicas": replicas, "template": template})


def pod(of=NAME, container=NAME, ready=True, revision="a", kind="ReplicaSet", **spec):
    owner = {"kind": kind, "name": f"{of}-{revision}", "uid": of, "controller": True}
    status = {"conditions": [{"type": "Ready", "status": str(ready)}]}
    spec["containers"] = [{"name": container}]
    made = obj("Pod", f"{of}-{revision}-0", None, "ns", spec=spec, status=status)
    return merged(made, {"metadata": {"ownerReferences": [owner]}})


def restarted(times, last_began, last_ended, began):
    last = {"startedAt": f"2030-01-01T{last_began}Z", "finishedAt": f"2030-01-01T{last_ended}Z"}
    status = {
        "restartCount": times,
        "state": {"running": {"startedAt": f"2030-01-01T{began}Z"}},
        "lastState": {"terminated": last},
    }
    return merged(pod(), {"status": {"containerStatuses": [status]}})


def why_not(*objects):
    world = World()
    for entry in Story(*objects).history.entries:
        world.apply(entry)
    return operator_pods.why_not_running(world, NAME, NOW)


RUNNING = {
    "as the chart has it": [deployment(), pod()],
    "under another name": [deployment("prod-gpu"), pod("prod-gpu")],
    "with another container": [deployment(container="manager"), pod(container="manager")],
    "in mid-rollout": [deployment(), pod(), pod(revision="b", ready=False)],
    "beside its stopped predecessor": [deployment(replicas=0), deployment("new"), pod("new")],
    "after reboots": [deployment(), restarted(5, "01:00:00", "11:58:00", "11:59:59")],
    "after a crash loop": [deployment(), restarted(5, "11:50:00", "11:50:20", "11:55:00")],
}
HELPER = f"{NAME}-node-feature-discovery-master"
NOT_RUNNING = {
    "no Deployment is named": [deployment(HELPER, "master"), pod(HELPER, "master")],
    "is scaled to zero": [deployment(replicas=0), pod()],
    "has no pod": [deployment(), pod("hook", kind="Job", restartPolicy="OnFailure")],
    "is not ready": [deployment(), pod(ready=False), pod("agent", kind="DaemonSet")],
    "keeps restarting": [deployment(), restarted(5, "11:54:00", "11:54:20", "11:59:45")],
    "is being deleted": [merged(deployment(), {"metadata": {"deletionTimestamp": "now"}}), pod()],
}


@pytest.mark.parametrize("how", RUNNING)
def test_a_healthy_operator_is_found_however_it_was_installed(how):
    assert why_not(*RUNNING[how]) is None


@pytest.mark.parametrize("cause", NOT_RUNNING)
def test_nothing_else_passes_for_a_running_operator(cause):
    assert cause in why_not(*NOT_RUNNING[cause])


@pytest.mark.parametrize(
    ("is_noted", "away", "right"),
    [(True, 20, "inconclusive"), (True, 1, "fail"), (False, 20, "fail")],
    ids=["long away", "back in time", "evidence of 0.2.0"],
)
def test_a_watch_does_not_hold_a_stale_status_against_an_operator_that_is_away(
    is_noted, away, right
):
    def asking(version):
        return policy(driver={"version": version, "upgradePolicy": {"autoUpgrade": True}})

    up = node("a") | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    story = Story(asking("old"), up, driver_pod("a"), pod())
    if is_noted:
        story.add("note", name=notes.OPERATOR_NAME, value=NAME)
    story.start = story.add("mark").n
    story.see(pod(), gone=True).see(asking("new")).wait(away).see(pod()).wait(21 - away)

    claim = provisional.upgrades_turn_ready_once("version", lag=3, deadline=10)
    assert story.judge("throughout", claim).verdict == right

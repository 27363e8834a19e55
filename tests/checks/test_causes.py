"""A failure says what the cluster shows of its cause, and no more events than help."""

import pytest

from gpu_conformance.history import notes
from gpu_conformance.kube.objects import merged
from gpu_conformance.report.known_failures import symptoms_of
from gpu_conformance.report.wording import first_and_decisive
from gpu_conformance.suite import claims
from support_histories import Story, driver_pod, driver_set, policy, up

PENDING = driver_pod("a", ready=False)
UNPLACED = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient cpu"}
WAITING = {"reason": "CreateContainerConfigError", "message": 'secret "key" not found'}
REFUSED = {"type": "Error", "status": "True", "reason": "Failed", "message": "no such image"}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (
            lambda story: story.see(merged(PENDING, {"status": {"conditions": [UNPLACED]}})),
            "the scheduler cannot place a pod of driver: 1 Insufficient cpu",
        ),
        (
            lambda story: story.see(
                merged(
                    PENDING,
                    {"status": {"initContainerStatuses": [{"state": {"waiting": WAITING}}]}},
                )
            ),
            'a pod of driver has CreateContainerConfigError: secret "key" not found',
        ),
        (
            lambda story: story.request("update", "daemonsets", "driver", code=422),
            "the API server refused to update daemonsets driver, as invalid",
        ),
        (lambda story: story.note(notes.CRASH_REPORTS, ["panic: nil"]), "a crash: panic: nil"),
        (
            lambda story: story.see(merged(policy(), {"status": {"conditions": [REFUSED]}})),
            "ClusterPolicy policy says: no such image",
        ),
    ],
)
def test_what_does_not_come_up_is_told_with_its_cause(more, cause):
    story = more(Story(policy(), driver_set(), up("a"), PENDING).act()).wait(7)

    judgement = story.judge("eventually", claims.operands_are_running())

    assert judgement.message.splitlines()[1:] == [f"cause: {cause}"]
    assert symptoms_of(judgement.message) == {"driver has no ready pod on a"}


def test_of_many_events_the_first_and_the_last_are_shown():
    assert first_and_decisive([*range(78)]) == [*range(4), *range(70, 78)]
    assert first_and_decisive([*range(12)]) == [*range(12)]

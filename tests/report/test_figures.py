"""The report's figures follow from the history alone."""

from gpu_conformance.history.actions import Install
from gpu_conformance.report import figures
from gpu_conformance.report.document import OperatorFigures, Scenario, TimeSpent
from support_histories import Story, driver_pod, obj, policy

USAGE = {"control_plane": 3.0, "operator": 1.0, "harness": 0.5, "operator_peak_mib": 61.6}


def write(story, account, code=200):
    story.add("audit", user=f"system:serviceaccount:operator:{account}", code=code)


def test_an_install_is_measured_until_its_last_change_and_by_the_operators_own_writes():
    pod = obj("Pod", "op-1-a", namespace="operator", spec={"serviceAccountName": "op"})
    pod["metadata"]["ownerReferences"] = [
        {"controller": True, "kind": "ReplicaSet", "name": "op-1"}
    ]
    story = Story().wait(2).do(Install({}, {})).see(pod).wait(4)
    for account, code in (("op", 200), ("op", 409), ("op", 201), ("op", 403), ("agent", 200)):
        write(story, account, code)
    story.see(driver_pod("a"), policy()).wait(3).add("note", name="first ready", value=2)
    write(story, "op")
    story.add("note", name="usage", value=USAGE)

    assert figures.operator_figures(story.history, "op") == OperatorFigures(
        nodes=2, seconds_to_ready=4.0, writes_per_node=1.5, peak_memory_mib=62
    )
    assert figures.time_spent(story.history) == TimeSpent(
        control_plane=3, operator=1, harness=0.5, waiting=4.5
    )


def test_a_history_without_the_notes_has_no_figures():
    history = Story().act("helm install").see(policy()).history

    assert figures.operator_figures(history, "op") is None
    assert figures.time_spent(history) is None


def test_the_headline_is_the_median_install_of_the_largest():
    def installed(nodes, seconds):
        own = OperatorFigures(
            nodes=nodes, seconds_to_ready=seconds, writes_per_node=None, peak_memory_mib=None
        )
        return Scenario(name="s", state="played", operator=own)

    scenarios = [installed(2, 1), installed(4, 9), installed(4, 2), installed(4, 3)]

    assert figures.typical_figures(scenarios) == scenarios[3].operator

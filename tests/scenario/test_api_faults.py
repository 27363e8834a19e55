"""Each API fault does what it says, as the API server's audit log and the pods show."""

import pytest

from gpu_conformance.history.files import read_history
from gpu_conformance.kube.objects import restarts_of
from support_runs import run

SUITE = """
from gpu_conformance.suite import requirements, topology

@requirements("RULE-006")
@topology("one-h100")
def test_faults(cluster, operator, faults, api_faults, context):
    operator.install()
    operator.await_ready()
    for name, given in [
        ("fail_write", {"status": 500}),
        ("fail_write", {"status": 409}),
        ("fail_write", {"status": 429}),
        ("lose_answer", {}),
        ("kill_after_write", {}),
    ]:
        getattr(api_faults, name)(resource="daemonsets", **given)
        operator.configure(operand_env={"toolkit": {"FAULT": f"{name} {given}"}})
        api_faults.await_struck()
        faults.settle()
    for name in ("delay_watches", "take_away", "cut_watches"):
        getattr(api_faults, name)()
        operator.configure(operand_env={"toolkit": {"FAULT": name}})
        faults.rest(2)
        api_faults.restore()
        faults.rest(3)
        faults.settle()
"""


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "test_site.py").write_text(SUITE)
    ran = run(folder, "test_site.py")
    assert ran.status == 0, ran.output
    [path] = ran.folder.glob("evidence/*.jsonl")
    return read_history(path).in_order()


def after_each_change(entries, until):
    """The entries from each change of the policy to the next of those verbs."""
    stretches, is_open = [], False
    for entry in entries:
        verb = entry.data.get("verb") if entry.type in ("action", "preparation") else None
        if verb == "operator.configure":
            stretches.append([])
        is_open = verb == "operator.configure" or (is_open and verb not in until)
        stretches[-1:] = [[*stretches[-1], entry]] if is_open else stretches[-1:]
    return stretches


def updates(entries):
    requests = (each.data for each in entries if each.type == "audit")
    return [r["code"] for r in requests if (r["verb"], r["resource"]) == ("update", "daemonsets")]


def test_each_fault_strikes_an_update_and_only_the_kill_restarts_the_operator(played):
    records = (each.data["object"]["data"] for each in played if each.object_of("ConfigMap"))
    struck = {each["fault"]: each["struck"].split()[0] for each in records if "struck" in each}
    pods = (pod for each in played if (pod := each.object_of("Pod")))
    own = (pod for pod in pods if pod["metadata"]["labels"].get("app") == "gpu-operator")

    assert struck == dict.fromkeys(("500", "409", "429", "lose", "kill"), "PUT") | dict.fromkeys(
        ("stall", "away", "cut"), "all"
    )
    assert max(map(restarts_of, own)) == 1


def test_a_failed_write_never_arrives_and_is_made_again(played):
    failed = after_each_change(played, ["api_faults.fail_write", "api_faults.lose_answer"])[:3]

    assert list(map(updates, failed)) == [[200]] * 3


def test_the_operator_hears_of_nothing_while_it_is_cut_off(played):
    *_, delayed, away, cut = map(updates, after_each_change(played, ["api_faults.restore"]))
    *_, all_delayed, all_away, _ = map(updates, after_each_change(played, []))

    assert (delayed, away) == ([], [])
    assert [all_delayed, all_away, cut] == [[200]] * 3

"""Actions are stored as data, those of format 1 are migrated, and a list can be played again."""

import dataclasses
import inspect
import json

import pytest

from gpu_conformance.history import actions
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.files import read_history
from gpu_conformance.history.migration import migrated
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.chart import Chart
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.foreign_objects import ForeignObjects
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import Node
from gpu_conformance.scenario.objects import Objects
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from support_runs import run

HANDLES = {"node": Node, "driver": Driver, "hold": Hold, "cluster": Cluster, "chart": Chart}
HANDLES |= {"operator": Operator, "helm_release": Release, "faults": Faults}
HANDLES |= {"foreign_objects": ForeignObjects, "api_faults": ApiFaults, "objects": Objects}
# `replay` plays these itself, or leaves them out.
SPECIAL = (actions.ArmHold, actions.Await, actions.AddNode, actions.Observe, actions.Prose)

SUITE = """
import pathlib
from gpu_conformance.history.files import read_history
from gpu_conformance.suite import UpgradePolicy, claims, requirements, topology

pytestmark = [requirements("UPG-009"), topology("pair")]

def test_first(cluster, operator, faults, expect):
    operator.install(upgrades=UpgradePolicy(), driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver({})
    driver.await_ready()
    first, _ = cluster.gpu_nodes()
    cluster.add_node(like=first, os_version="22.04").label({"team": "research"})
    operator.configure(pod_labels={"release": "new"})
    driver.await_ready()
    hold = cluster.hold_old_drivers()
    driver.upgrade_to(operator.new_version)
    hold.await_reached()
    hold.release()
    expect.eventually("UPG-009", claims.all_nodes_upgraded(operator.new_version))

def test_again(operator, replay, expect):
    [path] = pathlib.Path("report/evidence").glob("*first*.jsonl")
    replay(read_history(path).actions())
    expect.eventually("UPG-009", claims.all_nodes_upgraded(operator.new_version))
"""


@pytest.mark.parametrize("action", [a for a in actions.BY_VERB.values() if a not in SPECIAL])
def test_an_actions_fields_are_the_arguments_of_its_verb(action):
    handle, _, method = action.verb.partition(".")
    fields = {field.name: None for field in dataclasses.fields(action)}
    given = {name: None for name in fields if name not in (handle, "settings")}

    assert inspect.signature(getattr(HANDLES[handle], method)).bind(None, **given)
    assert str(action(**fields)) or action is actions.Supply


def test_an_action_is_the_same_after_being_stored_and_its_text_is_made_from_it():
    action = actions.Label("a", {"team": "research", "old": None})

    assert actions.action_in(json.loads(json.dumps(action.stored()))) == action
    assert str(action) == "label a team=research, old-"


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("label a k=v-, gone-, empty=", actions.Label("a", {"k": "v-", "gone": None, "empty": ""})),
        ("hold the stop of a", actions.ReachHold("the stop of a")),
        ("helm install", actions.Install({}, {})),
        ("power a off", actions.Prose("power a off")),
    ],
)
def test_an_action_of_format_1_keeps_its_words(text, action):
    [entry] = migrated([Entry(0, 0, 0, "action", {"text": text})])

    assert (actions.action_in(entry.data), str(action)) == (action, text)


def test_a_stored_list_of_actions_plays_again(tmp_path):
    (tmp_path / "test_site.py").write_text(SUITE)

    ran = run(tmp_path, "test_site.py")

    assert ran.status == 0, ran.output
    first, again = (read_history(path).actions() for path in ran.folder.glob("evidence/*.jsonl"))
    assert first == again
    assert len({type(action) for action in first}) == 10

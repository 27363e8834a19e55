"""`selftest` shows that the suites miss these defects. This shows that they are defects."""

import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.target.defects import DefectsFile
from gpu_conformance.userfiles import load
from support_runs import run

SUITE = """
from gpu_conformance.suite import requirements, topology

@requirements({rules})
@topology("zones")
def test_finding(cluster, operator, faults, api_faults):
    operator.install()
    faults.settle()
    api_faults.{fault}
    {cause}
    faults.settle()
"""
JOIN = 'cluster.add_node(like="east-2")'
STEPS = {
    "labels-a-new-node-in-two-writes": ('kill_after_write(resource="nodes")', JOIN),
    "failed-labelling-counts-as-made": ('fail_write(resource="nodes")', JOIN),
    "failed-update-counts-as-made": (
        'fail_write(resource="daemonsets")',
        'operator.configure(driver_version="580.95.05")',
    ),
}
PLANTED = load(bundled("operator", "defects", "defects.yaml"), DefectsFile).defects


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, each in PLANTED.items() if each.explore_finds])
def test_one_fault_of_the_api_shows_the_defect_and_spares_the_sound_operator(tmp_path, name):
    (fault, cause), rules = STEPS[name], PLANTED[name].explore_finds
    suite = SUITE.format(rules=", ".join(map(repr, rules)), fault=fault, cause=cause)
    (tmp_path / "test_site.py").write_text(suite)

    planted = run(tmp_path, "test_site.py", f"--defect={name}").rules
    sound = run(tmp_path, "test_site.py").rules

    assert {rule: (planted[rule], sound[rule]) for rule in rules} == dict.fromkeys(
        rules, ("fail", "pass")
    )

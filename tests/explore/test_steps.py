"""Steps as data: they name real verbs, and read as a suite."""

import json

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.explore.corpus import Kept, keep, read_corpus
from gpu_conformance.explore.novelty import Novelty
from gpu_conformance.explore.steps import as_suite, name_for, step

INSTALL = step("operator.install", driver_pools=True)
STEPS = [
    INSTALL,
    step("api_faults.fail_write", status=500, resource="nodes"),
    step("node.label", "east-1", labels={"zone": None, "a": 'say "\\n"'}),
]


def test_a_finding_is_a_suite_that_asks_only_for_the_fixtures_that_it_uses():
    text = as_suite("RULE-007", "Nothing is left.", STEPS)

    assert text.partition("@req")[2].splitlines() == [
        'uirements("RULE-007")',
        '@topology("zones-of-two-systems")',
        "def test_finding(cluster, operator, faults, api_faults):",
        "    operator.install(driver_pools=True)",
        "    faults.settle()",
        '    api_faults.fail_write(status=500, resource="nodes")',
        r"""    cluster.node("east-1").label(labels={"zone": None, "a": "say \"\\n\""})""",
        "    faults.settle()",
    ]
    assert compile(text, "finding", "exec")
    assert name_for("RULE-007", STEPS) != name_for("RULE-007", STEPS[:2])


def test_a_corpus_gives_back_what_was_kept_and_leaves_other_files_alone(tmp_path):
    kept = Kept(
        dialect="nvidia", steps=[*STEPS, step("driver.upgrade_to", version="1.10")], reached=[]
    )
    (tmp_path / "notes.json").write_text("mine")

    keep(tmp_path, kept)
    keep(tmp_path, kept)

    assert read_corpus(tmp_path) == [kept]


@pytest.mark.parametrize(
    "steps",
    [
        [{"verb": "operator.kill"}],
        [{"verb": "operator.install"}, {"verb": "operator.__init__"}],
        [{"verb": "operator.install", "arguments": {"a=print()": 1}}],
    ],
)
def test_a_sequence_that_is_no_list_of_calls_is_refused_with_its_file(tmp_path, steps):
    text = json.dumps({"dialect": "nvidia", "steps": steps, "reached": []})
    (tmp_path / "sequence_1.json").write_text(text)

    with pytest.raises(InputError, match=r"sequence_1\.json:1: "):
        read_corpus(tmp_path)


def test_a_move_is_favoured_while_it_is_untried_or_brings_news_and_shunned_for_a_known_cause():
    novelty = Novelty(["old"], [["install", "cordon"]])
    novelty.learn("held", "dull", {"label"}, {"old"})
    novelty.learn("held", "fruitful", {"taint"}, {"new"})
    novelty.learn("held", "known", {"cordon"}, {"old"})

    def weight(move, situation="held", tags=("install",)):
        return novelty.weight(situation, move, set(tags))

    assert weight("known") < weight("dull") < weight("fruitful")
    assert weight("dull") < weight("dull", "at rest") == weight("untried")
    assert weight("known", tags=()) == weight("dull")

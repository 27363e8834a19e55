"""The models give the verdicts of the programs that they stand for. It needs NVIDIA's images:

NVIDIA_OPTIONS='--chart CHART' pytest tests/vendors/nvidia/test_models_in_step.py
"""

import os
import shlex

import pytest

from support_runs import command

SUITES = [f"--suite={name}" for name in ("mig_labels", "sharing", "gpu_health", "agents")]
# Their scenarios cut a real program off from the API, or outlast its patience.
NOT_MODELLED = ("AGENT-002", "AGENT-003", "AGENT-004")


@pytest.mark.slow
@pytest.mark.skipif("NVIDIA_OPTIONS" not in os.environ, reason="needs NVIDIA's chart and images")
def test_models_and_real_agents_get_the_same_verdicts(tmp_path):
    options = shlex.split(os.environ["NVIDIA_OPTIONS"])
    plain = [each for each in options if not each.startswith("--image=")]

    real, modelled = (
        command("run", "--target=nvidia", *SUITES, *own, report_dir=tmp_path / name)
        for name, own in (("real", ["--real-agents", *options]), ("modelled", plain))
    )

    judged = [i for i, r in modelled.results.items() if r["modelled"] and i not in NOT_MODELLED]
    assert judged
    assert {i: modelled.results[i]["verdict"] for i in judged} == {
        i: real.results[i]["verdict"] for i in judged
    }

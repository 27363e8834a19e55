"""The real pynvml against a stand-in library. A process loads it once, so each case has its own."""

import ctypes.util
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.node.machine import MachineState
from gpu_conformance.vendors.nvidia.stand_in import build, calls, comparison
from gpu_conformance.vendors.nvidia.stand_in.library import on_this_machine
from support_artifacts import files
from support_nvml import stand_in

PROGRAM = """
import asyncio, json, sys
from gpu_conformance.node import nvml
from gpu_conformance.node.gpus import GpuError

refusals = []
for layouts in json.loads(sys.argv[2]):
    try:
        asyncio.run(getattr(nvml, sys.argv[1])().partition(layouts))
    except GpuError as error:
        refusals.append(str(error))
print(json.dumps(nvml.read_host() | {"refusals": refusals}))
"""


@pytest.fixture
def read():
    def read_after(machine, *partitionings, gpus="NvmlGpus"):
        argv = [sys.executable, "-c", PROGRAM, gpus, json.dumps(partitionings)]
        with stand_in(machine) if machine else nullcontext({}) as env:
            return json.loads(subprocess.check_output(argv, env=os.environ | env))

    return read_after


def layouts(reading):
    return [sorted(p for p, _ in g["instances"]) if g["mig"] else None for g in reading["gpus"]]


@pytest.mark.parametrize("key", [k for k, m in gpu_models().items() if m.vendor_id == "10de"])
def test_a_reading_agrees_with_the_catalogue_of_gpus(read, key):
    model = gpu_models()[key]
    gpu = {
        "name": model.name,
        "memory_mib": model.memory_mib,
        "compute": model.compute,
        "profiles": model.profiles,
        "mig_capable": bool(model.profiles),
        "mig": False,
        "mig_pending": False,
        "instances": [],
    }
    assert read(f"{key} 2 off none") == {"driver": "580.95.05", "gpus": [gpu, gpu], "refusals": []}


@pytest.mark.parametrize(
    ("fault", "cause", "absent"),
    [
        ("init", "driver is not loaded", True),
        ("no-permission", "denies permission", False),
        ("lost", "fallen off the bus", False),
    ],
)
def test_an_error_is_named_and_never_read_as_fewer_gpus(read, fault, cause, absent):
    reading = read(f"h100 2 off {fault}", [None, None])
    assert "gpus" not in reading
    assert cause in reading["error"]
    assert (reading["absent"], reading["refusals"]) == (absent, [reading["error"]])


@pytest.mark.skipif(bool(ctypes.util.find_library("nvidia-ml")), reason="this machine has NVML")
def test_no_library_means_no_gpu(read):
    reading = read(None)
    assert reading["absent"]
    assert "no libnvidia-ml.so.1" in reading["error"]


def test_each_gpu_gets_its_layout_whatever_it_had(read):
    balanced = ["1g.10gb", "1g.10gb", "2g.20gb", "3g.40gb"]
    reading = read("h100 3 7 none", [["7g.80gb"], None, []], [balanced, ["1g.20gb"] * 4, None])
    assert (layouts(reading), reading["refusals"]) == ([balanced, ["1g.20gb"] * 4, None], [])


def test_a_gpu_that_has_its_layout_is_left_alone(read):
    assert read("h100 1 7 in-use", [["1g.10gb"] * 7])["refusals"] == []


@pytest.mark.parametrize(
    ("machine", "asked", "cause", "left"),
    [
        ("t4 1 off none", [[]], "has no MIG mode", [None]),
        ("h100 2 1 none", [None, ["9g.1gb"]], "has no profile 9g.1gb", [["1g.10gb"]] * 2),
        ("h100 2 off none", [None], "1 layouts for 2", [None, None]),
        ("h100 1 1 in-use", [None], "in use", [["1g.10gb"]]),
        ("h100 1 off none", [["4g.40gb"] * 2], "no room", [["4g.40gb"]]),
    ],
)
def test_a_refusal_names_its_cause(read, machine, asked, cause, left):
    reading = read(machine, asked)
    assert cause in reading["refusals"][0]
    assert layouts(reading) == left


def test_a_pending_mig_mode_is_not_taken_for_the_current_one(read):
    reading = read("h100 1 off pending-mode", [["7g.80gb"]])
    assert "needs a reset or a reboot" in reading["refusals"][0]
    assert (layouts(reading), reading["gpus"][0]["mig_pending"]) == ([None], True)


def test_a_container_confined_to_an_instance_still_counts_it(read):
    assert layouts(read("h100 1 1 confined")) == [["1g"]]


def test_read_only_gpus_are_never_repartitioned(read):
    reading = read("h100 1 off none", [["7g.80gb"]], gpus="ReadOnlyGpus")
    assert "read-only" in reading["refusals"][0]
    assert layouts(reading) == [None]


def test_the_shipped_files_are_those_of_their_source(tmp_path):
    build.build(tmp_path)
    assert files(tmp_path) == files(calls.BUILT.parent)


def test_a_comparison_names_each_answer_that_differs(monkeypatch):
    with stand_in("h100 1 2 none") as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        recorded = comparison.record()
    models = list(gpu_models().values())
    assert list(comparison.differences(recorded, models)) == []

    recorded["answers"]["gpu0"]["profile0"]["memorySizeMB"] = 9728
    assert list(comparison.differences(recorded, models)) == [
        "gpu0.profile0.memorySizeMB: the GPU says 9728, the stand-in 9984"
    ]


def test_a_profiles_suffix_is_read_and_a_gpu_without_its_own_memory_is_no_error():
    h100 = gpu_models()["h100"]

    def first_gpu(**state):
        with on_this_machine(MachineState("here", "", "", "", gpu_count=1, **state)) as env:
            argv = [sys.executable, "-c", PROGRAM, "NvmlGpus", "[]"]
            return json.loads(subprocess.check_output(argv, env=os.environ | env))["gpus"][0]

    instances = first_gpu(gpu=h100, layouts=[["1g.10gb+me", "1g.10gb"]])["instances"]
    assert [name for name, _ in instances] == ["1g.10gb+me", "1g.10gb"]
    assert first_gpu(gpu=replace(h100, memory_mib=0, profiles={}))["memory_mib"] == 0


def test_the_stand_in_answers_as_an_h100_did(monkeypatch):
    """Read off an H100 80GB HBM3 with MIG off, under the driver 580.178.04."""
    with stand_in("h100 1 off none") as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        answers = comparison.record()["answers"]["gpu0"]

    fields = ("id", "instanceCount", "multiprocessorCount", "copyEngineCount", "ofaCount")
    profiles = {
        number: (*map(each.get, fields), each["memorySizeMB"])
        for number in range(17)
        if isinstance(each := answers[f"profile{number}"], dict)
    }
    assert profiles == {
        0: (19, 7, 16, 1, 0, 9984),
        1: (14, 3, 32, 2, 0, 20096),
        2: (9, 2, 60, 3, 0, 40448),
        3: (5, 1, 64, 4, 0, 40448),
        4: (0, 1, 132, 8, 1, 81152),
        7: (20, 1, 16, 1, 1, 9984),
        9: (15, 4, 26, 1, 0, 20096),
    }
    assert (answers["profile16"], answers["profile17"]) == ("error 3", "error 2")
    names = ("Brand", "Architecture", "MaxMigDeviceCount", "SupportedEventTypes")
    assert [answers[name] for name in names] == ["14", "9", "0", "65439"]
    assert answers["MemoryInfo"] == {"total": 85520809984}

"""Reaching the harness as a user does. It imports nothing of it, so its modules may move."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
GOLDEN = ROOT / "tests" / "golden"


def program(name, *arguments, **how):
    """Runs a program of this environment. Both of its streams are in `stdout`."""
    argv = [Path(sys.executable).with_name(name), *map(str, arguments)]
    return subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)


def harness(*arguments, **how):
    return program("gpu-conformance", *arguments, **how)


def report_in(folder):
    return json.loads((folder / "report.json").read_bytes())


def verdicts_in(folder):
    return {each["id"]: each["verdict"] for each in report_in(folder)["results"]}


def cases_of(report):
    """Each requirement's verdict, and its verdict in each scenario. Messages may be reworded."""
    return {
        each["id"]: {
            "verdict": each["verdict"],
            "modelled": each["modelled"],
            "cases": {case["scenario"]: case["verdict"] for case in each["cases"]},
        }
        for each in report["results"]
    }


def as_corrected(cases, evidence):
    """0.2.0 passed DISR-001 also in scenarios with no GPU workload. Those have no case now."""
    texts = (path.read_bytes() for path in evidence.glob("*.jsonl"))
    with_workloads = {
        json.loads(text.partition(b"\n")[0])["scenario"]
        for text in texts
        if b'"gpu-conformance/made-by-scenario":"workload"' in text
    }
    if result := cases.get("DISR-001"):
        result["cases"] = {k: v for k, v in result["cases"].items() if k in with_workloads}
        result["verdict"] = result["verdict"] if result["cases"] else "skip"
    return cases


def assert_takes(function, parameters):
    """Each call that fitted `parameters`, such as "name, namespace=", still fits the function."""
    words = [word.strip() for word in parameters.split(",") if word]
    names = [word.removesuffix("=") for word in words]
    signature = inspect.signature(function)
    signature.bind(**{word: word for word in words if not word.endswith("=")})
    assert signature.bind(*names).arguments == {name: name for name in names}, function

"""`gpu-conformance compare-gpu`."""

import json
from pathlib import Path

from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.node.container import load_entry_point


def compare_gpu(*, output: Path | None = None) -> int:
    """Hold the stand-in for NVML against this machine's GPUs, which are only read.

    Example: gpu-conformance compare-gpu --output answers.json

    Parameters
    ----------
    output
        A file for the GPUs' answers.
    """
    module = f"{vendor_named('nvidia').stand_in}.comparison"
    answers = load_entry_point(f"{module}:record")()
    if output:
        output.write_text(json.dumps(answers, indent=1) + "\n", encoding="utf-8")
    found = list(load_entry_point(f"{module}:differences")(answers, list(gpu_models().values())))
    print("\n".join(found) or "The stand-in gives the same answers.")
    return int(bool(found))

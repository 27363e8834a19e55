"""The C library that stands in for NVML."""

import shutil
import subprocess
from pathlib import Path

import pytest


def stand_in(folder, machine):
    """The environment of a machine such as `h100 2 off none`; nvml_stand_in.c explains it."""
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    library = folder / "libnvidia-ml.so.1"
    if not library.exists():
        source = Path(__file__).with_name("nvml_stand_in.c")
        flags = ["-shared", "-fPIC", "-Wall", "-Werror"]
        subprocess.run([compiler, *flags, "-o", library, source], check=True)
    (folder / "machine").write_text(machine)
    return {
        "LD_LIBRARY_PATH": str(folder),
        "NVML_STAND_IN": str(folder / "machine"),
    }

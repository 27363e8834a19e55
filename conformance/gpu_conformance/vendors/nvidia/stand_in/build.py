"""Builds `forwarder.c` into the files that ship, with the same bytes on any machine.

python -m gpu_conformance.vendors.nvidia.stand_in.build
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_conformance.vendors.nvidia.stand_in.calls import BUILT, LIBRARY, PROGRAM

PROCESSORS = ("x86_64", "aarch64")
_HERE = Path(__file__).parent
_FLAGS = (
    *("-Os", "-s", "-Wall", "-Werror", "-nostdlib", "-ffreestanding", "-fno-stack-protector"),
    *("-fno-sanitize=all", "-fno-asynchronous-unwind-tables"),
)
_KINDS = {
    LIBRARY: ("-shared", "-fPIC", f"-Wl,-soname,{LIBRARY}"),
    PROGRAM: ("-static", "-DPROGRAM"),
}


def build(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        names = (_HERE / "exports.txt").read_text().split()
        Path(scratch, "exports.h").write_text("".join(f"EXPORT({name})\n" for name in names))
        for processor in PROCESSORS:
            (folder / processor).mkdir(parents=True, exist_ok=True)
            for name, flags in _KINDS.items():
                compiler = (
                    sys.executable,
                    "-m",
                    "ziglang",
                    "cc",
                    f"--target={processor}-linux-none",
                )
                files = (f"-I{scratch}", "-o", folder / processor / name, _HERE / "forwarder.c")
                subprocess.run([*compiler, *_FLAGS, *flags, *files], check=True)


if __name__ == "__main__":
    build(BUILT.parent)

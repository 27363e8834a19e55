"""A root filesystem made of this machine's bash, and a way to run scripts in it.

As a program: runs argv[2] in the root filesystem argv[1], with argv[3] as the API port.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_conformance.sim.sandbox import Launch, check_sandbox, sandboxed


def make_rootfs(root):
    bash = shutil.which("bash")
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", bash], text=True))
    for source, name in [(bash, "/opt/bin/bash"), *zip(libraries, libraries, strict=True)]:
        (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name[1:])
    for folder in ("etc", "run", "var"):
        (root / folder).mkdir()
    (root / "etc/motd").write_text("image")
    (root / "var/run").symlink_to("/run")
    return root


def bash_in(rootfs, script, output, **changes):
    defaults = {
        "env": {"PATH": "/opt/bin"},
        "mounts": [],
        "workdir": "/",
        "hostname": "pod",
        "api_port": 6443,
    }
    return sandboxed(Launch(rootfs, ["bash", "--norc", "-c", script], **defaults | changes), output)


def run_bash(rootfs, script, output=None, **changes):
    """The return code, and the output unless it was sent elsewhere."""

    async def to_its_end(file):
        async with asyncio.timeout(60), bash_in(rootfs, script, file, **changes) as sandbox:
            return await sandbox.process.wait()

    with tempfile.TemporaryFile() as log:
        code = asyncio.run(to_its_end(output or log))
        log.seek(0)
        return code, log.read().decode()


if __name__ == "__main__":
    check_sandbox()
    code, _ = run_bash(Path(sys.argv[1]), sys.argv[2], sys.stdout, api_port=int(sys.argv[3]))
    sys.exit(code)

"""Run as a program in namespaces of its own: a controller's host, wired to two workers' hosts.

Each of those hides the folder `reports` and has a TMPDIR of its own. `HOST_2` is a shell
command that sets the second one apart. The arguments are the controller's command.
"""

import os
import subprocess
import sys
from pathlib import Path

import execnet

PORT = 8888
WORKERS = [f"--tx=socket=10.77.{number}.2:{PORT}" for number in (1, 2)]
SERVER = Path(execnet.__file__).parent / "script" / "socketserver.py"
BOOT = """
set -e
echo apart; read wired
ip link set lo up; ip address add 10.77.$1.2/24 dev far; ip link set far up
mount -t tmpfs none reports; mount -t tmpfs none scratch
eval "$2"
TMPDIR="$PWD/scratch" exec "$3" -u "$4" 10.77.$1.2:$5
"""


def boot(number):
    arguments = (number, os.environ.get(f"HOST_{number}", ""), sys.executable, SERVER, PORT)
    host = subprocess.Popen(
        ["unshare", "--net", "--mount", "sh", "-c", BOOT, "sh", *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    host.stdout.readline()
    for step in (
        f"link add near{number} type veth peer name far netns {host.pid}",
        f"address add 10.77.{number}.1/24 dev near{number}",
        f"link set near{number} up",
    ):
        subprocess.run(["ip", *step.split()], check=True)
    print(file=host.stdin, flush=True)
    assert "Accept loop" in host.stdout.readline()
    Path(f"host-{number}.pid").write_text(str(host.pid))
    return host


if __name__ == "__main__":
    for folder in ("reports", "scratch"):
        Path(folder).mkdir()
    hosts = [boot(1), boot(2)]
    try:
        controller = subprocess.Popen([*sys.argv[1:], *WORKERS])
        Path("controller.pid").write_text(str(controller.pid))
        sys.exit(controller.wait())
    finally:
        for each in hosts:
            each.kill()

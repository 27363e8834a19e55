"""Finding out whether this machine allows a sandbox, and what would make it do so."""

import sys
from contextlib import suppress
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import CommandFailed, run

ISOLATION = ("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL")
# This machine's own files, which can only be read.
HOST_TREE = ("--ro-bind", "/", "/", "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
_SYSCTL = Path("/proc/sys")
# Each setting, the value that forbids a sandbox, and one that allows it.
_SWITCHES = (
    ("user.max_user_namespaces", "0", "15000"),
    ("user.max_net_namespaces", "0", "15000"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
)


def check_sandbox() -> None:
    """Tries a sandbox, since a restrictive setting may not apply to this user."""
    if sys.platform != "linux":
        raise InputError(
            "Running an operator's image on the embedded cluster needs Linux. "
            "Use --backend kind, or a Linux virtual machine."
        )
    bwrap = program("bwrap")
    try:
        run([bwrap, *ISOLATION, *HOST_TREE, "/proc/self/exe", "--version"], env={})
    except CommandFailed as error:
        raise InputError(
            f"Cannot make the sandbox that runs the operator's image: {error.output}\n{_remedy()}"
        ) from None


def _remedy() -> str:
    needed = []
    for name, forbids, allows in _SWITCHES:
        with suppress(OSError):
            if (_SYSCTL / name.replace(".", "/")).read_text().strip() == forbids:
                needed.append(f"{name}={allows}")
    if not needed:
        return (
            "It needs user namespaces. In a container, start that with `--security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
            "systempaths=unconfined`. Or use --backend kind."
        )
    return (
        "This system restricts user namespaces. To allow them until the next boot:\n"
        f"    sudo sysctl -w {' '.join(needed)}\n"
        "To keep that, put the setting in /etc/sysctl.d/60-userns.conf. Or use --backend kind."
    )

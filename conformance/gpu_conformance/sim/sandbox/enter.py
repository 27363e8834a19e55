"""A script that runs one more command in a running sandbox, as `kubectl exec` does.

It reads the sandbox's process id, the command, its environment and its folder from stdin.
"""

import ctypes
import fcntl
import json
import os
import signal
import sys
import warnings  # noqa: F401  (`execvpe` imports it, when Python's files are out of sight)
from typing import Any

_NS_GET_USERNS = 0xB701
_SET_PDEATHSIG, _SET_DUMPABLE, _CAPBSET_DROP, _SET_NO_NEW_PRIVS = 1, 4, 24, 38
_NOT_FOUND = 127


def enter(pid: int, argv: list[str], env: dict[str, str], workdir: str) -> int:
    libc: Any = ctypes.CDLL(None, use_errno=True)
    names = ("net", "ipc", "uts", "pid", "mnt")
    namespaces = [os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY) for name in names]
    # Their owner, not the process's user namespace: bubblewrap may nest a second one.
    for namespace in (owner := fcntl.ioctl(namespaces[0], _NS_GET_USERNS), *namespaces):
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")
    os.close(owner)
    # Until the command runs, the sandbox's programs must not look into this process.
    libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return code if code >= 0 else 128 - code
    libc.prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    for capability in range(64):
        libc.prctl(_CAPBSET_DROP, capability, 0, 0, 0)
    try:
        os.chdir(workdir)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
    return _NOT_FOUND


if __name__ == "__main__":
    sys.exit(enter(*json.load(sys.stdin)))

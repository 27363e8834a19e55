"""A script that holds the process namespace which the containers of one pod share.

It sends its user and process namespaces over the socket that is its stdin, and ends, with all
that is inside, when that socket closes.
"""

import ctypes
import os
import signal
import socket
from pathlib import Path
from typing import Any

_NEWUSER, _NEWPID = 0x10000000, 0x20000000
_SET_DUMPABLE = 4


def pause(channel: socket.socket) -> None:
    libc: Any = ctypes.CDLL(None, use_errno=True)
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    if libc.unshare(_NEWUSER | _NEWPID):
        raise OSError(ctypes.get_errno(), f"unshare: {os.strerror(ctypes.get_errno())}")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    if os.fork():
        os.wait()
        return
    namespaces = [os.open(f"/proc/self/ns/{name}", os.O_RDONLY) for name in ("user", "pid")]
    # The containers see this process. Its /proc entry must not lead them to this machine's files.
    libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    socket.send_fds(channel, [b"."], namespaces)
    channel.recv(1)


if __name__ == "__main__":
    pause(socket.socket(fileno=0))

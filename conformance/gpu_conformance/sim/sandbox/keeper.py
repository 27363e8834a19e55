"""A script that stays beside one sandbox: it opens sockets inside, and kills it at the end.

It is a process of its own because only a process with one thread may enter a user namespace.
It also covers the moments before bubblewrap's --die-with-parent takes hold.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import sys
import termios
from contextlib import suppress

_NS_GET_USERNS = 0xB701
_IP_FREEBIND = 15
# An abstract socket belongs to its network, so each sandbox has its own under this name.
_DRIVER_SOCKET = "\0gpu-conformance-driver"


def _listen_inside(pid: int, port: int) -> socket.socket:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    libc = ctypes.CDLL(None, use_errno=True)
    # The network's owner, not the process's user namespace: bubblewrap may nest a second one.
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if libc.setns(namespace, 0):
            raise OSError(ctypes.get_errno(), f"setns: {os.strerror(ctypes.get_errno())}")
    listener = socket.socket()
    # The sandbox's loopback interface may not be up yet.
    listener.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)
    listener.bind(("127.0.0.1", port))
    listener.listen(socket.SOMAXCONN)
    return listener


def _open_gate(gate: int) -> None:
    """Bubblewrap reads the gate once its mounts are made, so an unread byte means it failed."""
    os.write(gate, b".")
    closed = select.poll()
    closed.register(gate, select.POLLERR)
    closed.poll()
    if any(fcntl.ioctl(gate, termios.FIONREAD, bytes(4))):
        raise OSError("bubblewrap ended during set-up")


def keep(channel: socket.socket, info: int, gate: int, port: int) -> None:
    with os.fdopen(info) as file:
        pid = json.load(file)["child-pid"]
    init = os.pidfd_open(pid)
    try:
        with _listen_inside(pid, port) as listener, socket.socket(socket.AF_UNIX) as driver:
            driver.bind(_DRIVER_SOCKET)
            driver.listen(socket.SOMAXCONN)
            _open_gate(gate)
            socket.send_fds(channel, [b"%d" % pid], [listener.fileno(), driver.fileno()])
        # Each byte asks for a socket. The channel ends when the harness leaves, or dies.
        while channel.recv(1):
            with socket.socket() as inside:
                socket.send_fds(channel, [b"."], [inside.fileno()])
    finally:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(init, signal.SIGKILL)
        # A pid namespace's first process ends only after all the others.
        gone = select.poll()
        gone.register(init, select.POLLIN)
        gone.poll()


if __name__ == "__main__":
    try:
        keep(socket.socket(fileno=0), *map(int, sys.argv[1:]))
    except json.JSONDecodeError:
        sys.exit("bubblewrap made no namespaces")
    except OSError as error:
        sys.exit(str(error))

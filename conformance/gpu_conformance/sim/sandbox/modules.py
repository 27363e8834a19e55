"""Answering a sandbox's requests to unload a kernel module, which never reach the kernel.

A seccomp filter hands that one system call to us. The sandbox's safety does not rest on it: with
no capability, the call would be refused.
"""

import asyncio
import ctypes
import fcntl
import os
import platform
import select
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

# By processor: its name in a filter, and the numbers of `seccomp` and `delete_module`.
_CALLS = {"x86_64": (0xC000003E, 317, 176), "aarch64": (0xC00000B7, 277, 106)}
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NOTIFY, _ALLOW = 0x7FC00000, 0x7FFF0000
_SET_NO_NEW_PRIVS, _SET_FILTER, _NEW_LISTENER = 38, 1, 8
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_REQUEST_BYTES = 80


def install_filter(channel: socket.socket) -> None:
    """Call it in the new process, before bubblewrap. It sends the filter's listener."""
    architecture, seccomp, delete_module = _CALLS[platform.machine()]
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 3, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_EQUAL, 0, 1, delete_module),
        (_RETURN, 0, 0, _NOTIFY),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    libc: Any = ctypes.CDLL(None)
    libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    listener = libc.syscall(seccomp, _SET_FILTER, _NEW_LISTENER, program)
    socket.send_fds(channel, [b"."], [listener] if listener >= 0 else [])


@contextmanager
def answering(listener: int, unload: Callable[[], int]) -> Iterator[None]:
    """`unload` returns 0, or the number of the error. The listener is closed at the end."""
    loop, waiting = asyncio.get_running_loop(), select.poll()
    waiting.register(listener, select.POLLIN)

    def answer() -> None:
        # With no request, because its process has died, the next call would block.
        if not (events := dict(waiting.poll(0)).get(listener, 0)) & select.POLLIN:
            if events:
                loop.remove_reader(listener)
            return
        request = bytearray(_REQUEST_BYTES)
        with suppress(OSError):
            fcntl.ioctl(listener, _RECEIVE, request)
            fcntl.ioctl(listener, _SEND, bytes(request[:8]) + struct.pack("qiI", 0, -unload(), 0))

    loop.add_reader(listener, answer)
    try:
        yield
    finally:
        loop.remove_reader(listener)
        os.close(listener)

"""Long-running child processes that never outlive us."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from gpu_conformance.errors import HarnessError
from gpu_conformance.tools.commands import local_env

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def dies_with_parent() -> None:
    """A `preexec_fn`: the kernel kills the child when its parent ends, even by `kill -9`."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Child:
    """Start it from the main thread: to the kernel, the parent is the thread that started it."""

    def __init__(
        self, name: str, argv: Sequence[str | Path], folder: Path, stdin: str = "", **env: str
    ) -> None:
        self.name = name
        self._log = folder / f"{name}.log"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                argv,
                cwd=folder,
                env=local_env(**env),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Out of reach of Ctrl-C, so that the cluster outlives the scenario's wind-down.
                start_new_session=True,
                preexec_fn=dies_with_parent,
            )
        self.pid = self._process.pid
        if stdin and self._process.stdin:
            self._process.stdin.write(stdin.encode())
            self._process.stdin.flush()

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-12:])
            raise HarnessError(f"{self.name} ended with status {status}. Its log ends:\n{tail}")

    def stop(self) -> None:
        self._process.kill()
        self._process.communicate()

"""Runs a program to its end, and builds an environment that cannot point it at another cluster."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpu_conformance.errors import HarnessError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MESSAGE_LIMIT = 4000


class CommandFailed(HarnessError):
    """`output` is the program's stderr, or its stdout if stderr was empty."""

    def __init__(self, message: str, output: str = "", timed_out: bool = False) -> None:
        super().__init__(message)
        self.output = output
        self.timed_out = timed_out


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    timeout: float = 120,
) -> str:
    """The program's stdout. Without `input` its stdin is empty, so that it cannot prompt."""
    name = Path(argv[0]).name
    try:
        done = subprocess.run(
            argv, env=env, input=(input or "").encode(), capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired as late:
        what = f"{name} did not end within {timeout:g} s"
        raise _failure(what, late.stderr or late.stdout, timed_out=True) from None
    except OSError as error:
        raise CommandFailed(f"{name} could not start: {error}", str(error)) from error
    if done.returncode:
        raise _failure(f"{name} exited with status {done.returncode}", done.stderr or done.stdout)
    return done.stdout.decode(errors="replace")


def _failure(what: str, printed: bytes | None, timed_out: bool = False) -> CommandFailed:
    output = (printed or b"").decode(errors="replace").strip()
    message = f"{what}: {output[-_MESSAGE_LIMIT:]}" if output else what
    return CommandFailed(message, output, timed_out)


def local_env(**extra: str) -> dict[str, str]:
    """The user's environment without their cluster and helm settings, or a proxy for loopback."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("KUBE", "HELM_", "ETCD_"))}
    listed = f"{env.get('NO_PROXY', '')},{env.get('no_proxy', '')}".split(",")
    direct = dict.fromkeys(host.strip() for host in (*listed, *_LOOPBACK) if host.strip())
    # Some clients honour `*` only when it stands alone.
    env["NO_PROXY"] = env["no_proxy"] = "*" if "*" in direct else ",".join(direct)
    return env | extra

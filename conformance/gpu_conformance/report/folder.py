"""The report folder. It has one owner at a time, who replaces only what the harness wrote."""

import fcntl
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from gpu_conformance.checks.plan import Plan
from gpu_conformance.errors import InputError
from gpu_conformance.report import own_files

_RESERVE_BYTES = 4 << 20
_ADVICE = "give another --report-dir"


def evidence_in(report_dir: Path) -> Path:
    return report_dir / "evidence"


def fresh(prefix: str = "") -> Path:
    """The name for a new folder, which is not made yet."""
    return Path("reports", f"{prefix}{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}")


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    """Changes nothing that is there. The kernel lifts the lock of a process that is killed."""
    with ExitStack() as stack:
        with _as_input_error():
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(FileNotFoundError), _facts_file(folder).open("rb+") as facts:
                    fcntl.flock(facts, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another run is writing to {folder}: {_ADVICE}") from None
            if taken := own_files.in_the_way(folder, evidence_in(folder)):
                raise InputError(f"{taken} is not from a report: {_ADVICE}")
        yield


def mark_in_use(folder: Path) -> IO[bytes]:
    """Keeps others out until it is closed, also from another host or after the owner is killed."""
    facts = _facts_file(folder).open("rb")
    fcntl.flock(facts, fcntl.LOCK_SH)
    return facts


def clear(folder: Path, coming: Plan) -> None:
    """For the owner. Old evidence must never count for a new run."""
    evidence = evidence_in(folder)
    with _as_input_error():
        for path in (*own_files.reports(folder), *own_files.evidence(evidence, coming)):
            path.unlink()
        evidence.mkdir(exist_ok=True)


def reserve_room(folder: Path) -> IO[bytes]:
    """A file with no name. Closing it makes room for the report on a disk that has filled."""
    reserve = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
    with suppress(OSError):
        reserve.write(bytes(_RESERVE_BYTES))
    return reserve


def _facts_file(folder: Path) -> Path:
    return evidence_in(folder) / own_files.FACTS


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the report: {error}: {_ADVICE}") from error

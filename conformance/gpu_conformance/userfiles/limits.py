"""Limits on the reports and evidence that users hand back. See `docs/reference/files.md`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from gpu_conformance.errors import TooLarge

MIB = 2**20
# The API server takes no object of more than 3 MiB, and a line holds at most one.
LONGEST_LINE = 8 * MIB


@dataclass(frozen=True)
class JsonLimit:
    """Bytes alone do not bound memory: parsed, each `{},` takes twenty times its length."""

    mib: int
    values: int

    def read(self, file: IO[bytes], name: object) -> bytes:
        data = file.read(self.mib * MIB + 1)
        if len(data) > self.mib * MIB:
            raise TooLarge(f"{name}: larger than the limit of {self.mib} MiB")
        if sum(map(data.count, (b",", b"[", b"{"))) > self.values:
            raise TooLarge(f"{name}: more than the limit of {self.values:,} values")
        return data

    def read_path(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return self.read(file, path)


MANIFEST = PLAN = JsonLimit(mib=4, values=100_000)
RUN = JsonLimit(mib=32, values=500_000)
REPORT = JsonLimit(mib=64, values=2_000_000)


def copy_lines(source: IO[bytes], name: object, destination: IO[bytes] | None = None) -> None:
    """Refuses a line past the limit as soon as it is met. With no destination it only checks."""
    length = 0
    for chunk in iter(partial(source.read, MIB), b""):
        first_end = chunk.find(b"\n")
        length += len(chunk) if first_end < 0 else first_end
        if length > LONGEST_LINE:
            raise TooLarge(f"{name}: a line is longer than the limit of {LONGEST_LINE // MIB} MiB")
        if first_end >= 0:
            length = len(chunk) - chunk.rfind(b"\n") - 1
        if destination:
            destination.write(chunk)


def check_line_lengths(evidence: Path) -> None:
    for path in filter(Path.is_file, [*evidence.glob("*.jsonl"), *evidence.glob("*.log")]):
        with path.open("rb") as file:
            copy_lines(file, path)

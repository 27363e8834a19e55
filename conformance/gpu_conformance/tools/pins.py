"""Which package holds each program, for this platform and a Kubernetes version."""

import platform
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gpu_conformance.errors import InputError

DEFAULT_KUBERNETES_VERSION = "1.34"


@dataclass(frozen=True)
class Package:
    subdir: str
    file: str
    sha256: str
    size: int

    @property
    def name(self) -> str:
        return self.file.removesuffix(".conda").removesuffix(".tar.bz2")


@dataclass(frozen=True)
class Pin:
    """Programs, and the packages that must share a folder for them to run."""

    programs: tuple[str, ...]
    packages: tuple[Package, ...]
    kubernetes: str | None = None
    # The name of its one program's file, where that is not the program's.
    binary: str | None = None

    @property
    def files(self) -> tuple[str, ...]:
        return (self.binary,) if self.binary else self.programs


def _read_pins() -> list[Pin]:
    table = tomllib.loads(Path(__file__).with_name("pins.toml").read_text(encoding="utf-8"))
    return [
        Pin(
            tuple(entry["programs"]),
            tuple(Package(subdir, **package) for package in entry["packages"]),
            entry.get("kubernetes"),
            entry.get("binary"),
        )
        for subdir, entries in table.items()
        for entry in entries
    ]


def _minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


PINS = _read_pins()
PROGRAMS = frozenset(name for pin in PINS for name in pin.programs)
KUBERNETES_VERSIONS = tuple(sorted({_minor(pin.kubernetes) for pin in PINS if pin.kubernetes}))


def host_subdir() -> str:
    """conda's name for this platform, as far as the pins need it."""
    machine = platform.machine().lower()
    return f"{platform.system().lower()}-{'64' if machine == 'x86_64' else machine}"


def pin_for(name: str, kubernetes_version: str | None) -> Pin | None:
    """None where this platform has no pin. Only the control plane follows the version."""
    pins = [p for p in PINS if name in p.programs and p.packages[0].subdir == host_subdir()]
    if not pins:
        return None
    wanted = (kubernetes_version or DEFAULT_KUBERNETES_VERSION).strip().removeprefix("v")
    for pin in pins:
        if pin.kubernetes is None or wanted in (pin.kubernetes, _minor(pin.kubernetes)):
            return pin
    choices = ", ".join(f"{_minor(p.kubernetes)} ({p.kubernetes})" for p in pins if p.kubernetes)
    raise InputError(
        f"Kubernetes {kubernetes_version} is not pinned. Choose one of {choices}, "
        "or put your own binaries in a folder and name it in GPU_CONFORMANCE_BIN."
    )

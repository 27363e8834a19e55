"""The report folder."""

import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from gpu_conformance.errors import InputError
from gpu_conformance.report.facts import RunFacts

_FILES = ("report.json", "report.html", "junit.xml", "summary.md")
_FOLDERS = ("allure-results", "evidence")
_RESERVE_BYTES = 4 << 20


def evidence_in(report_dir: Path) -> Path:
    return report_dir / "evidence"


def prepare(chosen: Path | None) -> Path:
    """An earlier report there is replaced whole: old evidence must never count for a new run."""
    try:
        folder = (chosen or fresh()).absolute()
        if RunFacts.exists(evidence_in(folder)):
            _clear(folder)
        elif taken := [name for name in (*_FILES, *_FOLDERS) if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} is not from a report: give another --report-dir")
        evidence_in(folder).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot write the report: {error}. Give another --report-dir") from error
    return folder


def prepare_copy(evidence: Path, chosen: Path | None) -> Path:
    """A folder for a new report on this evidence. Its own folder is left with it in place."""
    if chosen and evidence_in(chosen).resolve() == evidence.resolve():
        return chosen.absolute()
    folder = prepare(chosen)
    shutil.copytree(evidence, evidence_in(folder), dirs_exist_ok=True)
    return folder


def reserve_room(folder: Path) -> IO[bytes]:
    """A file with no name. Closing it makes room for the report on a disk that has filled."""
    reserve = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
    with suppress(OSError):
        reserve.write(bytes(_RESERVE_BYTES))
    return reserve


def fresh(prefix: str = "") -> Path:
    Path("reports").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime(prefix + "%Y%m%d-%H%M%S-"), dir="reports"))
    folder.chmod(Path("reports").stat().st_mode)
    return folder


def _clear(folder: Path) -> None:
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)

"""The zip file: `manifest.json`, `report.json` and `evidence/`. Reading trusts nothing in it."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.report.certification.certificate import Certificate
from gpu_conformance.report.facts import damage
from gpu_conformance.report.text import Line

MANIFEST = "manifest.json"
MOST_FILES = 2000
MOST_BYTES = 2**30
MOST_BYTES_IN_A_FILE = 256 * 2**20

_NAME = re.compile(r"manifest\.json|report\.json|evidence/\w[\w.-]{0,199}", re.ASCII)
# The zip's comment: a hash of all before it, which covers the bytes that belong to no file.
_SEAL = b"sha256:"
_SEAL_LENGTH = len(_SEAL) + 64
_END_OF_DIRECTORY = b"PK\x05\x06"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Damaged(Exception):
    """The file is not what `certify` wrote."""


class Manifest(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    certificate: Certificate
    # The SHA-256 of every other file.
    files: dict[Line, Line]


def write(report_dir: Path, certificate: Certificate, output: Path) -> None:
    paths = [report_dir / "report.json", *sorted((report_dir / "evidence").iterdir())]
    files = {path.relative_to(report_dir).as_posix(): path for path in paths}
    manifest = Manifest(certificate=certificate, files={n: sha256(p) for n, p in files.items()})
    draft = output.with_name(f"{output.name}.partial")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(by_alias=True, indent=1))
            for name, path in files.items():
                archive.write(path, name)
            archive.comment = bytes(_SEAL_LENGTH)
        body = draft.read_bytes()[:-_SEAL_LENGTH]
        draft.write_bytes(body + _seal(body))
        draft.replace(output)
    except OSError as error:
        raise InputError(
            f"cannot write {output}: {error}. The report is in {report_dir}"
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def unpack(bundle: Path, into: Path) -> Manifest:
    """Writes only plain files with plain names, whatever the zip says that they are."""
    (into / "evidence").mkdir(parents=True)
    with _opened(bundle) as archive:
        for name in archive.namelist():
            (into / name).write_bytes(_read(archive, name))
    try:
        return Manifest.model_validate_json((into / MANIFEST).read_bytes())
    except ValidationError as error:
        raise Damaged(f"{MANIFEST} {damage(error)}") from error


def read_file(bundle: Path, name: str) -> bytes:
    with _opened(bundle) as archive:
        return _read(archive, name)


def hash_problems(bundle: Path, manifest: Manifest, unpacked: Path) -> Iterator[str]:
    paths = (path for path in unpacked.rglob("*") if path.is_file())
    found = {path.relative_to(unpacked).as_posix(): sha256(path) for path in paths}
    for name in sorted({*found, *manifest.files} - {MANIFEST}):
        if name not in found:
            yield f"{name} is missing"
        elif name not in manifest.files:
            yield f"{name} is not in the manifest"
        elif found[name] != manifest.files[name]:
            yield f"{name} does not match its hash"
    data = bundle.read_bytes()
    # Packed again by another program, it has the same files and no comment.
    has_no_comment = data[-22:-18] == _END_OF_DIRECTORY and data.endswith(bytes(2))
    if not has_no_comment and data[-_SEAL_LENGTH:] != _seal(data[:-_SEAL_LENGTH]):
        yield "the zip file does not match the hash in its comment"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(body: bytes) -> bytes:
    return _SEAL + hashlib.sha256(body).hexdigest().encode()


@contextmanager
def _opened(bundle: Path) -> Iterator[zipfile.ZipFile]:
    if not bundle.is_file():
        raise InputError(f"{bundle} is no file: name the zip file that `certify` wrote")
    if bundle.stat().st_size > MOST_BYTES_IN_A_FILE:
        raise Damaged(f"it is larger than the limit of {MOST_BYTES_IN_A_FILE // 2**20} MiB")
    try:
        with zipfile.ZipFile(bundle) as archive:
            _check_listing([each for each in archive.infolist() if each.filename != "evidence/"])
            archive.filelist = [each for each in archive.filelist if not each.is_dir()]
            yield archive
    except _UNREADABLE as error:
        raise Damaged(f"it cannot be read as a zip file: {error}") from error


def _check_listing(members: list[zipfile.ZipInfo]) -> None:
    names = [member.filename for member in members]
    sizes = [member.file_size for member in members]
    if len(names) > MOST_FILES:
        raise Damaged(f"it holds more than the limit of {MOST_FILES} files")
    if sum(sizes) > MOST_BYTES or max(sizes, default=0) > MOST_BYTES_IN_A_FILE:
        raise Damaged("unpacked, it is larger than the limit")
    for member in members:
        if not _NAME.fullmatch(member.filename):
            raise Damaged(f"it holds {member.filename[:200]!r}, which no bundle does")
        # The others cannot be unpacked a little at a time.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged(f"{member.filename} is packed by an unknown method")
    if len({name.lower() for name in names}) < len(names):
        raise Damaged("it holds two files of one name")
    if missing := [name for name in (MANIFEST, "report.json") if name not in names]:
        raise Damaged(f"it holds no {missing[0]}")


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the listing owned up to is ever inflated."""
    with archive.open(name) as file:
        return file.read(archive.getinfo(name).file_size + 1)

"""The zip file: `manifest.json`, `report.json` and `evidence/`. Reading trusts nothing in it."""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError, TooLarge
from gpu_conformance.report import own_files
from gpu_conformance.report.certification.certificate import Certificate
from gpu_conformance.report.facts import damage
from gpu_conformance.report.text import Line, one_line
from gpu_conformance.userfiles import limits
from gpu_conformance.userfiles.limits import MIB

MANIFEST = "manifest.json"
REPORT = "report.json"
MOST_FILES = 2000
MOST_BYTES = 2**30
MOST_BYTES_UNPACKED = 4 * 2**30
# Evidence shrinks to about a twentieth. A small bundle may have any ratio.
MOST_INFLATION, _SMALL_BYTES = 200, 256 * MIB
# Twice what the listing of `MOST_FILES` with the longest names takes.
_MOST_LISTING_BYTES = MIB
_JSON_LIMITS = {
    MANIFEST: limits.MANIFEST,
    REPORT: limits.REPORT,
    "evidence/plan.json": limits.PLAN,
    "evidence/run.json": limits.RUN,
}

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
    paths = [report_dir / "report.json", *own_files.stored(report_dir / "evidence")]
    files = {path.relative_to(report_dir).as_posix(): path for path in paths}
    manifest = Manifest(certificate=certificate, files={n: sha256(p) for n, p in files.items()})
    draft = output.with_name(f"{output.name}.partial")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(by_alias=True, indent=1))
            for name, path in files.items():
                archive.write(path, name)
            archive.comment = bytes(_SEAL_LENGTH)
        with draft.open("r+b") as file:
            file.write(_seal(file))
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
            with archive.open(name) as member, (into / name).open("wb") as file:
                if name in _JSON_LIMITS:
                    file.write(_JSON_LIMITS[name].read(member, name))
                else:
                    limits.copy_lines(member, name, file)
    try:
        return Manifest.model_validate_json((into / MANIFEST).read_bytes())
    except ValidationError as error:
        raise Damaged(f"{MANIFEST} {damage(error)}") from error


def read_file(bundle: Path, name: str) -> bytes:
    """The manifest or the report."""
    with _opened(bundle) as archive, archive.open(name) as member:
        return _JSON_LIMITS[name].read(member, name)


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
    with bundle.open("rb") as file:
        seal, comment = _seal(file), file.read()
    # Packed again by another program, it has the same files and no comment.
    has_no_comment = comment[-22:-18] == _END_OF_DIRECTORY and comment.endswith(bytes(2))
    if not has_no_comment and comment != seal:
        yield "the zip file does not match the hash in its comment"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(file: IO[bytes]) -> bytes:
    """Leaves the file's position where the seal belongs."""
    digest, length = hashlib.sha256(), file.seek(-_SEAL_LENGTH, io.SEEK_END)
    file.seek(0)
    while chunk := file.read(min(MIB, length - file.tell())):
        digest.update(chunk)
    return _SEAL + digest.hexdigest().encode()


class _WithShortListing(io.FileIO):
    """`zipfile` reads the whole listing at once, whatever number of files the zip admits to."""

    is_listed = False

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.is_listed and size and size > _MOST_LISTING_BYTES:
            raise TooLarge(f"its listing is too long for the limit of {MOST_FILES:,} files")
        return super().read(size)


@contextmanager
def _opened(bundle: Path) -> Iterator[zipfile.ZipFile]:
    """No more than the listing admits to is ever inflated."""
    if not bundle.is_file():
        raise InputError(f"{bundle} is no file: name the zip file that `certify` wrote")
    try:
        if (size := bundle.stat().st_size) > MOST_BYTES:
            raise TooLarge(f"larger than the limit of {MOST_BYTES // 2**30} GiB")
        with _WithShortListing(bundle) as file, zipfile.ZipFile(file) as archive:
            file.is_listed = True
            members = [each for each in archive.infolist() if each.filename != "evidence/"]
            _check_sizes(members, size)
            _check_listing(members)
            archive.filelist = members
            yield archive
    except TooLarge as error:
        raise TooLarge(one_line(f"{bundle}: {error}")) from None
    except _UNREADABLE as error:
        raise Damaged(f"it cannot be read as a zip file: {error}") from error


def _check_sizes(members: list[zipfile.ZipInfo], packed: int) -> None:
    unpacked = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        raise TooLarge(f"more than the limit of {MOST_FILES:,} files")
    if unpacked > MOST_BYTES_UNPACKED:
        raise TooLarge(f"unpacked, larger than the limit of {MOST_BYTES_UNPACKED // 2**30} GiB")
    if unpacked > max(_SMALL_BYTES, MOST_INFLATION * packed):
        raise TooLarge(f"unpacked, larger than the limit of {MOST_INFLATION} times its own size")


def _check_listing(members: list[zipfile.ZipInfo]) -> None:
    names = [member.filename for member in members]
    for member in members:
        if not _NAME.fullmatch(member.filename):
            raise Damaged(f"it holds {member.filename[:200]!r}, which no bundle does")
        # The others cannot be unpacked a little at a time.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged(f"{member.filename} is packed by an unknown method")
    if len({name.lower() for name in names}) < len(names):
        raise Damaged("it holds two files of one name")
    if missing := [name for name in (MANIFEST, REPORT) if name not in names]:
        raise Damaged(f"it holds no {missing[0]}")

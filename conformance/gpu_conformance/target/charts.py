"""Turns any way of naming a helm chart into a private, unpacked copy."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from gpu_conformance.errors import InputError
from gpu_conformance.target.image_digest import folder_digest
from gpu_conformance.target.image_layers import BadArchive, unpack
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import CommandFailed, local_env, run
from gpu_conformance.userfiles import load

_ARCHIVES = (".tgz", ".tar.gz")
_PULL_SECONDS = 300
# These say where the user's repositories and logins are. Other HELM_* settings stay out.
_USER_SETTINGS = re.compile(r"HELM_(\w+_HOME|REPOSITORY_\w+|REGISTRY_CONFIG|PLUGINS)")
_FORMS = (
    "Name a folder, a .tgz archive or its URL, REPO/NAME after `helm repo add`, "
    "https://HOST/PATH/NAME or oci://HOST/PATH/NAME."
)


@dataclass(frozen=True)
class Chart:
    reference: str
    folder: Path
    name: str
    version: str
    app_version: str
    digest: str


class _Metadata(BaseModel):
    name: str = Field(pattern=r"^\w[\w.+-]*$")  # It becomes a folder's name.
    version: str
    app_version: str | None = Field(None, alias="appVersion")


def resolve_chart(ref: str, version: str | None, into: Path) -> Chart:
    """The copy is `into/<chart name>`, and replaces an earlier one. A path that exists wins."""
    shown = _without_passwords(ref)
    path = (Path(ref).expanduser() if ref.startswith("~/") else Path(ref)).resolve()
    into = into.resolve()
    try:
        into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=into) as name:
            scratch = Path(name)
            local = bool(ref) and path.exists()
            source = path if local else _pull(ref, version, scratch)
            if source.is_file():
                source = _unpack(source, scratch / "unpacked")
            if not (source / "Chart.yaml").is_file():
                raise BadArchive("it has no Chart.yaml. Name the folder that holds one")
            metadata = load(source / "Chart.yaml", _Metadata)
            if version and (local or _is_archive_url(ref)):
                _check_version(shown, metadata.version, version)
            folder = into / metadata.name
            if local and (path.is_relative_to(folder) or into.is_relative_to(path)):
                raise BadArchive(f"its copy, {folder}, would overlap it. Move one of the two")
            _copy(source, scratch / "copy")
            shutil.rmtree(folder, ignore_errors=True)
            (scratch / "copy").rename(folder)
    except (BadArchive, OSError) as error:
        raise InputError(f"Cannot use the chart {shown}: {error}.") from error
    app_version = metadata.app_version or ""
    return Chart(shown, folder, metadata.name, metadata.version, app_version, folder_digest(folder))


def _check_version(ref: str, found: str, wanted: str) -> None:
    if found.removeprefix("v") != wanted.removeprefix("v"):
        raise InputError(
            f"The chart {ref} has version {found}, but --chart-version asks for {wanted}. "
            "Leave the option out: it chooses among the charts of a repository or registry."
        )


def _is_archive_url(ref: str) -> bool:
    return "://" in ref and ref.partition("?")[0].endswith(_ARCHIVES)


def _pull(ref: str, version: str | None, scratch: Path) -> Path:
    argv = ["pull", f"--destination={scratch}", *([f"--version={version}"] if version else [])]
    argv += _helm_arguments(ref)
    settings = {key: value for key, value in os.environ.items() if _USER_SETTINGS.fullmatch(key)}
    try:
        run([program("helm"), *argv], env=local_env(**settings), timeout=_PULL_SECONDS)
    except CommandFailed as error:
        cause = str(error) if error.timed_out else error.output.removeprefix("Error: ")
        message = f"Cannot fetch the chart {ref}: {cause}\n{_FORMS}"
        raise InputError(_without_passwords(message)) from None
    return next(scratch.iterdir())


def _helm_arguments(ref: str) -> list[str]:
    if "://" not in ref:
        if not re.fullmatch(r"\w[^/]*/[^/]+", ref) or ref.endswith(_ARCHIVES):
            raise InputError(f"The chart {ref} does not exist. {_FORMS}")
        return [ref]
    try:
        url = urlsplit(ref)
    except ValueError as error:
        raise BadArchive(f"it is not a URL ({error})") from error
    if url.scheme == "oci":
        # Docker and crane also take a registry on loopback to be plain HTTP.
        return [ref, "--plain-http"] if url.hostname in ("localhost", "127.0.0.1", "::1") else [ref]
    if _is_archive_url(ref):
        return [ref]
    if not url.path.strip("/"):
        raise BadArchive("it names only a repository. Add /NAME, the chart's name")
    repository, _, name = ref.rstrip("/").rpartition("/")
    return [f"--repo={repository}", "--", name]


def _unpack(archive: Path, folder: Path) -> Path:
    # Helm follows no links in an archive either. Here they could copy the user's files in.
    unpack(archive, folder, links=False)
    charts = list(folder.glob("*/Chart.yaml"))
    if len(charts) != 1:
        raise BadArchive("it does not hold one NAME/Chart.yaml. Make it with `helm package`")
    return charts[0].parent


def _copy(source: Path, destination: Path) -> None:
    """Follows links, as helm does in a folder, and drops modes, so the copy is writable."""
    destination.mkdir()
    for child in source.iterdir():
        if child.name == ".git":
            continue
        if child.is_dir():
            _copy(child, destination / child.name)
        else:
            shutil.copyfile(child, destination / child.name)


def _without_passwords(text: str) -> str:
    return re.sub(r"://\S+@(?!sha256:)", "://", text)

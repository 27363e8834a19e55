"""Getting an operator's image into Docker: built from its sources, or adopted as it is."""

import json
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import gpu_conformance
from gpu_conformance.cluster.kind.records import Record
from gpu_conformance.errors import InputError
from gpu_conformance.node.launch import PLANT_VARIABLE
from gpu_conformance.target.image_layout import is_layout
from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.tools.docker import TRANSFER_SECONDS, docker

# Each works without its compiled parts, so our own copies serve an image of any platform.
_LIBRARIES = ("aiohttp", "nvidia-ml-py", "pyyaml")
_FOR_PODS = ("__init__.py", "errors.py", "kube", "node")
_IDLE = ["python3", "-m", "gpu_conformance.node.in_pod"]
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CACHES = shutil.ignore_patterns("__pycache__")


def build(dockerfile: Path, base_image: str, plant: Sequence[str], record: Record) -> list[str]:
    source, operator, idle = map(record.image, ("source", "operator", "idle"))
    with tempfile.TemporaryDirectory(dir=record.folder) as scratch:
        context = Path(scratch)
        write_context(dockerfile.parent, context)
        _build(source, dockerfile.read_text(), context, f"--build-arg=BASE_IMAGE={base_image}")
    with tempfile.TemporaryDirectory(dir=record.folder) as empty:
        planted = f"ENV {PLANT_VARIABLE}={json.dumps(' '.join(plant))}"
        _build(operator, f"FROM {source}\n{planted}\n", Path(empty))
        _build(idle, f"FROM {source}\nENTRYPOINT {json.dumps(_IDLE)}\n", Path(empty))
    return [operator, idle]


def write_context(sources: Path, context: Path) -> None:
    """Laid out as a checkout is, with `libraries` added."""
    shutil.copytree(sources, context / "operator", ignore=_CACHES)
    package = Path(gpu_conformance.__file__).parent
    for part in _FOR_PODS:
        _copy(package / part, context / "conformance" / package.name / part)
    for distribution in _with_requirements(_LIBRARIES):
        for file in distribution.files or ():
            if file.suffix == ".py" and ".." not in file.parts:
                _copy(Path(file.locate()), context / "libraries" / file)


def adopt(reference: str, mounts: Mapping[str, Path], record: Record) -> list[str]:
    """`mounts` are laid over the image, by their path in it."""
    source, operator = map(record.image, ("source", "operator"))
    path = Path(reference).expanduser()
    with tempfile.TemporaryDirectory(dir=record.folder) as scratch:
        context = Path(scratch)
        if path.is_dir() and not is_layout(path):
            # A bare root filesystem has no settings.
            archive = _pack(path, context / "root.tar")
            docker(
                "import", f"--change=ENV PATH={_PATH}", archive, source, timeout=TRANSFER_SECONDS
            )
            archive.unlink()
        elif path.exists():
            archive = _pack(path, context / "image.tar") if path.is_dir() else path.absolute()
            docker("tag", _load(archive), source)
        else:
            docker("tag", "--", reference, source)
    with tempfile.TemporaryDirectory(dir=record.folder) as scratch:
        lines = [f"FROM {source}"]
        for number, (inside, outside) in enumerate(mounts.items()):
            _copy(outside, Path(scratch, str(number)))
            # Docker expands variables and quotes even inside the JSON.
            literal = re.sub(r"""[\\$"']""", r"\\\g<0>", inside)
            lines.append(f"COPY {json.dumps([str(number), literal])}")
        _build(operator, "\n".join(lines), Path(scratch))
    return [operator]


def _build(tag: str, dockerfile: str, context: Path, *flags: str) -> None:
    (context / "Dockerfile").write_text(dockerfile)
    try:
        # Another builder than the engine's own would not see the engine's images.
        own = docker("context", "show").strip()
        arguments = ("build", f"--tag={tag}", *flags, str(context))
        docker(*arguments, timeout=TRANSFER_SECONDS, BUILDX_BUILDER=own)
    except CommandFailed as failure:
        raise InputError(f"cannot build the operator's image: {failure}") from None


def _load(archive: Path) -> str:
    printed = docker("load", "--quiet", f"--input={archive}", timeout=TRANSFER_SECONDS)
    return printed.split()[-1]


def _pack(folder: Path, archive: Path) -> Path:
    with tarfile.open(archive, "w") as tar:
        tar.add(folder.resolve(), ".")
    return archive


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, ignore=_CACHES)
    else:
        shutil.copy(source, destination)


def _with_requirements(names: Sequence[str]) -> Iterator[metadata.Distribution]:
    """Also those that only another version of Python asks for, where we have them."""
    waiting, seen = list(names), set(names)
    while waiting:
        try:
            distribution = metadata.distribution(waiting.pop())
        except metadata.PackageNotFoundError:
            continue
        yield distribution
        for requirement in map(Requirement, distribution.requires or ()):
            if "extra" not in str(requirement.marker) and requirement.name not in seen:
                seen.add(requirement.name)
                waiting.append(requirement.name)

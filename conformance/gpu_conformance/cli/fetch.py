"""`fetch`: filling the cache for a machine with no network."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gpu_conformance.paths import cache_dir
from gpu_conformance.target.images import resolve_image
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION, available, cached, program
from gpu_conformance.tools.pins import PROGRAMS

_Many = Annotated[tuple[str, ...], Parameter(negative=())]
# Only this project's own tests use it.
_FOR_DEVELOPERS = {"actionlint"}


def fetch(
    *, kubernetes_version: _Many = (DEFAULT_KUBERNETES_VERSION,), operator_image: _Many = ()
) -> None:
    """Download every program that a run may need into the cache.

    Example: gpu-conformance fetch --kubernetes-version 1.33

    Parameters
    ----------
    kubernetes_version
        Whose control plane to fetch (repeatable).
    operator_image
        An image to pull as well (repeatable).
    """
    wanted = [(name, v) for v in kubernetes_version for name in sorted(PROGRAMS - _FOR_DEVELOPERS)]
    # First, so that a version that is not pinned is refused before any download.
    lacking = {name for name, version in wanted if not available(name, version)}
    states = {}
    for name, version in wanted:
        if name not in lacking:
            state = "present" if cached(name, version) else "fetched"
            if (path := program(name, version)) not in states:
                states[path] = state
                print(f"{state}  {path}", flush=True)
    if lacking:
        print(f"not pinned for this platform, and not on PATH: {', '.join(sorted(lacking))}")
    for reference in operator_image:
        image = resolve_image(reference)
        # A tag cannot be looked up without the registry.
        pinned = f"{reference.partition('@')[0]}@{image.digest}"
        is_local = Path(reference).expanduser().exists()
        print(f"offline, give --operator-image {reference if is_local else pinned}")
    print(f"Copy {cache_dir()} to the other machine, and name it in GPU_CONFORMANCE_CACHE.")

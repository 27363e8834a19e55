"""`doctor`: what each backend needs, and what this machine lacks. It downloads nothing."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil
import yaml

from gpu_conformance.cluster import control_plane
from gpu_conformance.cluster.kind import prerequisites
from gpu_conformance.cluster.workstation import find_workstation
from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import dig
from gpu_conformance.paths import cache_dir
from gpu_conformance.report.text import printable
from gpu_conformance.sim.sandbox import check_sandbox
from gpu_conformance.tools import available, cached
from gpu_conformance.tools.cgroups import memory_limit

Backend = Literal["embedded", "kind", "existing"]
_CHART_PROGRAMS = ("helm", "kubectl", "kustomize")
_MEMORY = 2 * 2**30
_DISK = 2**30


@dataclass(frozen=True)
class _Finding:
    # `note` does not keep the backend from running.
    state: Literal["ok", "note", "lacks"]
    what: str
    remedy: str = ""


def doctor(*, backend: Backend | None = None, kubernetes_version: str | None = None) -> int:
    """Say what each backend needs and lacks here, with the remedy.

    Example: gpu-conformance doctor --backend embedded

    Parameters
    ----------
    backend
        Check only this one. The exit status is 1 if none that was checked can run.
    kubernetes_version
        As for `run`.
    """
    checks = {"embedded": _embedded(kubernetes_version), "kind": _kind(), "existing": _existing()}
    can_run = []
    for name in [backend] if backend else checks:
        findings = list(checks[name])
        can_run.append(all(each.state != "lacks" for each in findings))
        print(f"{name}: {'can run' if can_run[-1] else 'cannot run'}")
        for each in findings:
            text = "\n".join(filter(None, (each.what, each.remedy)))
            print(f"  {each.state:5}  " + printable(text).replace("\n", "\n" + " " * 9))
    return int(not any(can_run))


def _embedded(version: str | None) -> Iterator[_Finding]:
    yield from _programs((*control_plane.PROGRAMS, *_CHART_PROGRAMS), version)
    free = min(psutil.virtual_memory().available, memory_limit())
    memory = f"{free / 2**30:.1f} GiB of free memory"
    yield _Finding("ok", memory) if free >= _MEMORY else _Finding("note", memory, "Run with -n 0.")
    yield _sandbox()
    workstation, obstacle = find_workstation("auto")
    if workstation and workstation.gpu:
        yield _Finding("ok", f"real GPUs: {workstation.gpu_count} x {workstation.gpu.name}")
    else:
        yield _Finding("note", "no real GPU is usable, so all will be fake", obstacle)


def _sandbox() -> _Finding:
    what = "the sandbox for an operator's image"
    if available("bwrap") and not cached("bwrap"):
        return _Finding("note", f"{what} was not tried", "Run `gpu-conformance fetch`, then this.")
    try:
        check_sandbox()
    except InputError as error:
        return _Finding(
            "note", "only operators that run without an image can be judged", str(error)
        )
    return _Finding("ok", what)


def _kind() -> Iterator[_Finding]:
    lacks = prerequisites.lacks()
    yield from (_Finding("lacks", lack.what, lack.remedy) for lack in lacks)
    if not lacks:
        yield _Finding("ok", "Docker answers")
    yield from _programs([name for name in prerequisites.PROGRAMS if available(name)])


def _existing() -> Iterator[_Finding]:
    """No cluster is contacted: any of them may be someone's production."""
    names = []
    for file in (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep):
        path = Path(file).expanduser()
        try:
            config = yaml.safe_load(path.read_bytes()) if path.is_file() else None
            names += [str(context["name"]) for context in dig(config, "contexts", default=())]
        except (OSError, yaml.YAMLError, LookupError, TypeError):
            # Not the parser's message, which may quote a token.
            yield _Finding("note", f"{path} cannot be read as a kubeconfig")
    if names:
        yield _Finding("ok", f"contexts for --context, none of them contacted: {', '.join(names)}")
    elif "KUBERNETES_SERVICE_HOST" in os.environ:
        yield _Finding("ok", "this is a pod, so --in-cluster may work")
    else:
        yield _Finding("lacks", "a kubeconfig with a context", "Name one in KUBECONFIG.")


def _programs(names: Sequence[str], version: str | None = None) -> Iterator[_Finding]:
    lacking = [name for name in names if not available(name, version)]
    here = [name for name in names if cached(name, version)]
    if here:
        yield _Finding("ok", ", ".join(here))
    if lacking:
        remedy = "Put them on PATH, or in a folder that GPU_CONFORMANCE_BIN names."
        yield _Finding("lacks", f"{', '.join(lacking)}: not pinned for this platform", remedy)
    if to_fetch := [name for name in names if name not in (*lacking, *here)]:
        remedy = "The first run downloads them, as does `gpu-conformance fetch`."
        yield _Finding("note", f"{', '.join(to_fetch)}: not in the cache yet", remedy)
        yield from _cache()


def _cache() -> Iterator[_Finding]:
    nearest = next(folder for folder in (cache_dir(), *cache_dir().parents) if folder.exists())
    remedy = "Name another folder in GPU_CONFORMANCE_CACHE."
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        yield _Finding("lacks", f"a cache that can be written: {cache_dir()} cannot", remedy)
    elif shutil.disk_usage(nearest).free < _DISK:
        yield _Finding("lacks", f"1 GiB of disk for the cache {cache_dir()}", remedy)

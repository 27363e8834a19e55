"""Which kind clusters are ours: each has a folder, which its run keeps locked while it lives."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from gpu_conformance.errors import HarnessError
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import CommandFailed, local_env, run
from gpu_conformance.tools.docker import TRANSFER_SECONDS, docker, engine_id

_PREFIX = "gpu-conformance-"
_BRIDGE = f"{__package__}.pytest_kind_bridge"
_KIND_SECONDS = 900
_CLUSTER_LABEL = "io.x-k8s.kind.cluster"
# A cluster's images are tagged with its name under these, until they are on its nodes.
_REPOSITORIES = ("source", "operator", "idle")


class Record:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = _root() / name
        self.kubeconfig = self.folder / "kind-kubeconfig"
        self._kept = self.folder / "kept"
        self._engine = self.folder / "engine"
        self._lock = FileLock(self.folder / "lock")

    @classmethod
    def new(cls, engine: str) -> "Record":
        """`engine` is the id of the Docker engine that will hold the cluster."""
        record = cls(_PREFIX + secrets.token_hex(4))
        record.folder.mkdir(mode=0o700, parents=True)
        record._lock.acquire()
        record._engine.write_text(engine)
        return record

    def image(self, repository: str) -> str:
        return f"gpu-conformance.invalid/{repository}:{self.name}"

    def create_cluster(self, node_image: str) -> None:
        """From `kind.json` in the folder."""
        self._bridge("create", node_image)

    def load(self, *images: str) -> None:
        argv = [str(program("kind")), "load", "docker-image", f"--name={self.name}", *images]
        run(argv, env=_kind_env(), timeout=TRANSFER_SECONDS)

    def untag_images(self) -> None:
        # It fails if any of them is absent, and still removes the others.
        with suppress(CommandFailed):
            docker("image", "rm", "--no-prune", *map(self.image, _REPOSITORIES))

    def keep(self) -> None:
        self._kept.touch()
        self._lock.release()

    def remove(self) -> None:
        self.untag_images()
        self._bridge("delete")
        self._lock.release()
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_left_over(self, engine: str, clusters: Collection[str]) -> bool:
        """Of a kept cluster, only the folder is left over, once the user has deleted the rest."""
        try:
            if self._engine.read_text() != engine:
                return False
            with FileLock(self._lock.lock_file, blocking=False):
                return not (self._kept.exists() and self.name in clusters)
        except (Timeout, FileNotFoundError):
            return False

    def _bridge(self, verb: str, *arguments: str) -> None:
        argv = [sys.executable, "-m", _BRIDGE, verb, self.name, str(program("kind")), *arguments]
        with subprocess.Popen(
            argv,
            env=_kind_env(),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as bridge:
            try:
                output = bridge.communicate(timeout=_KIND_SECONDS)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                output = f"it did not end within {_KIND_SECONDS} s"
            finally:
                # The kind process too, or it would go on making what we are about to delete.
                if bridge.returncode is None:
                    os.killpg(bridge.pid, signal.SIGKILL)
        if bridge.returncode:
            raise HarnessError(f"kind could not {verb} the cluster {self.name}: {_gist(output)}")


def leftovers() -> list[str]:
    """Our clusters whose run has died, and that `--keep-cluster` did not keep."""
    recorded = sorted(folder.name for folder in _root().glob(f"{_PREFIX}*"))
    if not recorded:
        return []
    try:
        engine = engine_id()
        clusters = docker("ps", "--all", f'--format={{{{.Label "{_CLUSTER_LABEL}"}}}}').split()
    except CommandFailed:
        return []
    return [name for name in recorded if Record(name).is_left_over(engine, clusters)]


def remove_leftovers() -> list[str]:
    names = leftovers()
    for name in names:
        Record(name).remove()
    return names


def _root() -> Path:
    return platformdirs.user_state_path("gpu-conformance") / "kind"


def _kind_env() -> dict[str, str]:
    return local_env(KIND_EXPERIMENTAL_PROVIDER="docker")


def _gist(output: str) -> str:
    """Kind's own error comes first, and then pages of kubeadm's, of which the end matters."""
    _, found, error = output.partition("ERROR: ")
    text = (error if found else output).strip()
    return text if len(text) < 3000 else f"{text[:500]}\n...\n{text[-2500:]}"

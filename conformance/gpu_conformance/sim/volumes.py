"""A pod's volumes as folders, for those of its containers that run in a sandbox."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.sim.host import within
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_inputs import Data, PodInputs, expand, is_account_volume
from gpu_conformance.sim.sandbox import Mount

_OS_RELEASES = ("/etc/os-release", "/usr/lib/os-release")
_FILE_TYPES = ("File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")
_FROM_THE_API = ("configMap", "secret", "projected", "downwardAPI")
_DATA = "..data"


class Volumes:
    def __init__(self, folder: Path, machine: Machine, pod: Obj, inputs: PodInputs) -> None:
        self._folder, self._machine, self._inputs = folder, machine, inputs
        self._volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes") or ()}
        self._written: dict[str, Data] = {}

    def mounts(self, spec: Obj) -> Iterator[Mount]:
        """Host paths are the simulated machine's, never this one's."""
        for mount in spec.get("volumeMounts") or ():
            if is_account_volume(name := mount["name"]):
                continue
            volume, env = self._volumes[name], self._inputs.env[spec["name"]]
            part = mount.get("subPath") or expand(mount.get("subPathExpr", ""), env)
            is_fixed = any(kind in volume for kind in _FROM_THE_API)
            if "hostPath" in volume:
                source = self._on_host(volume["hostPath"], part)
            else:
                source = self._in_own_folder(name, part, is_fixed)
            yield Mount(source, mount["mountPath"], not (is_fixed or mount.get("readOnly")))

    def host_path(self, spec: Obj, path: str) -> str | None:
        """The node's path that a container has mounted at this one."""
        for mount in spec.get("volumeMounts") or ():
            if PurePosixPath(mount["mountPath"]) == PurePosixPath(path):
                return dig(self._volumes, mount["name"], "hostPath", "path")  # type: ignore[no-any-return]
        return None

    def refresh(self) -> None:
        for name in self._written:
            self._write(name)

    def _on_host(self, host_path: Obj, part: str) -> Path:
        tree, state = self._machine.host, self._machine.state
        for each in _OS_RELEASES:
            tree.write(each, f'ID={state.os_id}\nVERSION_ID="{state.os_version}"\n')
        name = f"{host_path['path']}/{part}".rstrip("/")
        if tree.path(name).exists():
            return tree.path(name)
        is_file = host_path.get("type") in _FILE_TYPES
        return tree.write(name, "") if is_file else tree.folder(name)

    def _in_own_folder(self, name: str, part: str, is_fixed: bool) -> Path:
        (folder := self._folder / name).mkdir(parents=True, exist_ok=True)
        if is_fixed:
            self._write(name)
        if not (source := within(folder, part)).exists():
            source.mkdir(parents=True)
        return source

    def _write(self, name: str) -> None:
        """As a kubelet does: all files change at once, when a link moves to a new folder.

        So a file that is mounted by `subPath` keeps its old content.
        """
        files, folder = self._inputs.files[name], self._folder / name
        if self._written.get(name) == files:
            return
        self._written[name] = files
        (version := folder / f"..{os.urandom(6).hex()}").mkdir()
        for path, content in files.items():
            (version / path).parent.mkdir(parents=True, exist_ok=True)
            (version / path).write_bytes(content)
            (version / path).chmod(_mode(self._volumes[name], path) | 0o400)
        (folder / "..next").symlink_to(version.name)
        (folder / "..next").replace(folder / _DATA)
        shown = {each.name for each in version.iterdir()}
        for each in folder.iterdir():
            if each.is_symlink() and each.name not in (_DATA, *shown):
                each.unlink()
            elif each.name.startswith("..") and each.name not in (_DATA, version.name):
                shutil.rmtree(each)
        for top in (each for each in shown if not (folder / each).is_symlink()):
            (folder / top).symlink_to(f"{_DATA}/{top}")


def _mode(volume: Obj, path: str) -> int:
    source = next(volume[kind] for kind in _FROM_THE_API if kind in volume)
    parts = [part for each in source.get("sources", ()) for part in each.values()]
    items = (item for part in (source, *parts) for item in part.get("items") or ())
    own = next((item.get("mode") for item in items if item["path"] == path), None)
    return int(own or source.get("defaultMode", 0o644))

"""What a pod draws from the API: the ConfigMaps and Secrets behind its env and volumes."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CONFIG_MAP, SECRET, Kind
from gpu_conformance.kube.objects import Obj, containers_of, dig, namespace_of

Data = dict[str, bytes]


class MissingInput(Exception):
    """The pod cannot start until something that it names exists."""


@dataclass(frozen=True)
class PodInputs:
    # By container's name.
    env: dict[str, dict[str, str]]
    # By volume's name, then by path in the volume.
    files: dict[str, Data]

    def mounted(self, container: Obj, path: str) -> str | None:
        for mount in container.get("volumeMounts") or ():
            if (inner := PurePosixPath(path)).is_relative_to(mount["mountPath"]):
                name = mount.get("subPath", "") / inner.relative_to(mount["mountPath"])
                if (content := self.files.get(mount["name"], {}).get(str(name))) is not None:
                    return content.decode(errors="replace")
        return None


async def load_inputs(api: Api, pod: Obj) -> PodInputs:
    loader = _Loader(api, pod)
    volumes = pod["spec"].get("volumes") or ()
    return PodInputs(
        {each["name"]: await loader.env(each) for each in containers_of(pod)},
        {each["name"]: await loader.files(each) for each in volumes},
    )


async def reload_volumes(api: Api, pod: Obj, inputs: PodInputs) -> None:
    """A volume whose source has gone keeps its files."""
    for each in pod["spec"].get("volumes") or ():
        with suppress(MissingInput):
            inputs.files[each["name"]] = await _Loader(api, pod).files(each)


def expand(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes' `$(NAME)` references; `$$` is a dollar sign."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text
    )


def is_account_volume(name: str) -> bool:
    return name.startswith("kube-api-access-")


class _Loader:
    def __init__(self, api: Api, pod: Obj) -> None:
        self._api = api
        self._pod = pod

    async def env(self, container: Obj) -> dict[str, str]:
        env: dict[str, str] = {}
        for source in container.get("envFrom") or ():
            for kind, reference in _references(source, "configMapRef", "secretRef"):
                data = await self._data(kind, reference)
                env |= {
                    source.get("prefix", "") + k: v.decode(errors="replace")
                    for k, v in data.items()
                }
        for variable in container.get("env") or ():
            source = variable.get("valueFrom") or {}
            if not source:
                env[variable["name"]] = expand(variable.get("value", ""), env)
            elif "fieldRef" in source:
                env[variable["name"]] = _field(self._pod, source["fieldRef"]["fieldPath"])
            for kind, reference in _references(source, "configMapKeyRef", "secretKeyRef"):
                value = _pick(await self._data(kind, reference), reference["key"], reference)
                if value is not None:
                    env[variable["name"]] = value.decode(errors="replace")
        return env

    async def files(self, volume: Obj) -> Data:
        files: Data = {}
        if is_account_volume(volume["name"]):
            return files
        for source in dig(volume, "projected", "sources", default=[volume]):
            for kind, reference in _references(source, "configMap", "secret"):
                data = await self._data(kind, reference)
                for item in reference.get("items") or [{"key": key, "path": key} for key in data]:
                    if (value := _pick(data, item["key"], reference)) is not None:
                        files[item["path"]] = value
            for item in dig(source, "downwardAPI", "items", default=()):
                path = dig(item, "fieldRef", "fieldPath", default="")
                files[item["path"]] = _field(self._pod, path).encode()
        return files

    async def _data(self, kind: Kind, reference: Obj) -> Data:
        name = reference.get("name") or reference.get("secretName") or ""
        found = await self._api.find(kind, name, namespace_of(self._pod)) if name else None
        if found is None:
            if reference.get("optional"):
                return {}
            raise MissingInput(f'{kind.name} "{name}" not found')
        encoded = found.get("data" if kind is SECRET else "binaryData") or {}
        plain = {} if kind is SECRET else found.get("data") or {}
        decoded = {key: base64.b64decode(value) for key, value in encoded.items()}
        return decoded | {key: value.encode() for key, value in plain.items()}


def _references(source: Obj, config_map_key: str, secret_key: str) -> Iterator[tuple[Kind, Obj]]:
    for kind, key in ((CONFIG_MAP, config_map_key), (SECRET, secret_key)):
        if key in source:
            yield kind, source[key]


def _pick(data: Data, key: str, reference: Obj) -> bytes | None:
    if key not in data and not reference.get("optional"):
        raise MissingInput(f'"{reference.get("name") or reference["secretName"]}" has no "{key}"')
    return data.get(key)


def _field(pod: Obj, path: str) -> str:
    if path in ("status.podIP", "status.podIPs", "status.hostIP", "status.hostIPs"):
        # Programs listen on these, and only loopback really exists.
        return "127.0.0.1"
    if entry := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path):
        return str(dig(pod, "metadata", entry[1], entry[2], default=""))
    return str(dig(pod, *path.split("."), default=""))

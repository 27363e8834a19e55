"""Giving every setting in NVIDIA's API a value of its own. The CRD says which settings exist."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from gpu_conformance.fleet.setting_tables import Area, Aspect, TracedSetting, TracedSettings
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import has_field, nested
from gpu_conformance.vendors.nvidia import keys

_Mode = Literal["containers", "kubevirt", "kata"]
_KEY = "gpu-conformance/mark"


@dataclass(frozen=True)
class _Place:
    """Where the settings of one block belong."""

    block: str
    app: str
    container: str = ""
    modes: tuple[_Mode, ...] = ("containers",)
    optional: bool = False
    # It runs the block's image with its resources, but takes no other setting.
    borrows: bool = False


_VMS: tuple[_Mode, ...] = ("kubevirt",)
_DRIVER, _VALIDATOR = keys.OPERANDS["driver"].app, keys.OPERANDS["validator"].app
_VGPU, _VM_VALIDATOR = "nvidia-vgpu-manager-daemonset", "nvidia-sandbox-validator"
_PLACES = (
    *(_Place(each.block, each.app) for each in keys.OPERANDS.values()),
    _Place("driver.manager", _DRIVER, "k8s-driver-manager"),
    _Place("gds", _DRIVER, "nvidia-fs-ctr"),
    _Place("gdrcopy", _DRIVER, "nvidia-gdrcopy-ctr"),
    _Place("dcgm", "nvidia-dcgm"),
    _Place("nodeStatusExporter", "nvidia-node-status-exporter"),
    _Place("devicePlugin", "nvidia-device-plugin-mps-control-daemon", optional=True, borrows=True),
    *(
        _Place(f"validator.{step}", _VALIDATOR, f"{step}-validation")
        for step in ("driver", "toolkit", "cuda", "plugin")
    ),
    _Place("vgpuManager", _VGPU, modes=_VMS),
    _Place("vgpuManager.driverManager", _VGPU, "k8s-driver-manager", _VMS),
    _Place("vgpuDeviceManager", "nvidia-vgpu-device-manager", modes=_VMS),
    _Place("vfioManager", "nvidia-vfio-manager", modes=_VMS),
    _Place("vfioManager.driverManager", "nvidia-vfio-manager", "k8s-driver-manager", _VMS),
    _Place("sandboxDevicePlugin", "nvidia-sandbox-device-plugin-daemonset", modes=_VMS),
    _Place("validator", _VM_VALIDATOR, modes=_VMS, optional=True),
    _Place("validator.vfioPCI", _VM_VALIDATOR, "vfio-pci-validation", _VMS),
    _Place("validator.vgpuManager", _VM_VALIDATOR, "vgpu-manager-validation", _VMS),
    _Place("validator.vgpuDevices", _VM_VALIDATOR, "vgpu-devices-validation", _VMS),
    _Place("ccManager", "nvidia-cc-manager", modes=("kubevirt", "kata"), optional=True),
    _Place("kataSandboxDevicePlugin", "nvidia-kata-sandbox-device-plugin-daemonset", "", ("kata",)),
    # Deprecated, and so never switched on here. The sweep of absent blocks does that.
    _Place("kataManager", "nvidia-kata-manager", modes=_VMS, optional=True),
)
_OF_A_DRIVER_RESOURCE = (
    _Place("", _DRIVER),
    _Place("manager", _DRIVER, "k8s-driver-manager"),
    _Place("gds", _DRIVER, "nvidia-fs-ctr"),
    _Place("gdrcopy", _DRIVER, "nvidia-gdrcopy-ctr"),
)
# Within a block: the names of ConfigMaps and Secrets, and folders on the host.
_INPUTS = (
    "config.name", "gpuClientsConfig.name", "certConfig.name", "kernelModuleConfig.name",
    "repoConfig.configMapName", "repoConfig.name", "virtualTopology.config",
    "virtualTopologyConfig.name", "licensingConfig.secretName", "secretEnv",
)  # fmt: skip
_FOLDERS = ("installDir", "mps.root")
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


def for_area(area: Area, schema: Obj, chart_values: Obj) -> list[TracedSettings]:
    modes: list[_Mode] = ["kubevirt" if area == "vms" else "containers"] * 2
    if area == "vms" and has_field(schema, "sandboxWorkloads.mode"):
        modes += ["kata", "kata"]
    by_chart = area != "pools"
    return [
        _Marker(schema, chart_values if by_chart and not turn else None, turn).mark(area, mode)
        for turn, mode in enumerate(modes)
    ]


class _Marker:
    def __init__(self, schema: Obj, chart_values: Obj | None, turn: int) -> None:
        self._schema = schema
        self._chart_values = chart_values
        self._turn = turn
        self._made = TracedSettings()
        # By block: its settings' marks, as yet without a place.
        self._marks: dict[str, list[TracedSetting]] = {}

    def mark(self, area: Area, mode: _Mode) -> TracedSettings:
        places = _OF_A_DRIVER_RESOURCE if area == "pools" else _PLACES
        in_force = [place for place in places if mode in place.modes]
        for number, block in enumerate(dict.fromkeys(place.block for place in places)):
            # The validator's image and resources are in every mode's init containers.
            is_whole = block in ("validator", *(place.block for place in in_force))
            self._marks[block] = self._mark_block(block, number, is_whole)
        self._switch_on(in_force, area, mode)
        for place in in_force:
            self._place(place)
        pods = keys.DRIVER_POD_LABELS if area == "pools" else {}
        self._mark_pods("" if area == "pools" else "daemonsets", pods)
        images = [each.value for each in self._all("image")]
        # Only on known DaemonSets, since an unknown one may take its image from an unknown block.
        for app in dict.fromkeys(place.app for place in in_force):
            everywhere = TracedSetting(
                "an image that can be set", "every image", images, _pods(app), optional=True
            )
            self._made.marks.append(everywhere)
        return self._made

    def _switch_on(self, places: list[_Place], area: Area, mode: _Mode) -> None:
        driver = "" if area == "pools" else "driver"
        context: dict[str, Any] = {
            _within(place.block, "enabled"): True
            for place in places
            if place.block != "kataManager"
        }
        # The storage driver needs open modules, and RDMA brings one more container.
        context |= {_within(driver, "kernelModuleType"): "open"}
        context |= {_within(driver, "rdma.enabled"): True}
        context |= {_within(driver, "upgradePolicy.autoUpgrade"): False}
        if area == "vms":
            context |= {"sandboxWorkloads.enabled": True, "sandboxWorkloads.mode": mode}
            tops = (place.block.partition(".")[0] for place in places)
            self._made.blocks = list(dict.fromkeys(["sandboxWorkloads", *tops]))
        for path, value in context.items():
            if has_field(self._schema, path):
                self._made.fields = merged(self._made.fields, nested(path, value))

    def _place(self, place: _Place) -> None:
        pods = _pods(place.app)
        for mark in self._marks[place.block]:
            if not place.borrows or mark.aspect in ("image", "resources"):
                placed = replace(
                    mark, pods=pods, container=place.container, optional=place.optional
                )
                self._made.marks.append(self._with_borrowed_resources(placed))

    def _with_borrowed_resources(self, mark: TracedSetting) -> TracedSetting:
        """A container that runs another block's image may take that block's resources."""
        if mark.aspect != "resources":
            return mark
        by_image = {each.image: each.value for each in self._all("resources") if each.image}
        return replace(mark, value=by_image | {"": mark.value})

    def _all(self, aspect: Aspect) -> list[TracedSetting]:
        return [each for marks in self._marks.values() for each in marks if each.aspect == aspect]

    def _mark_block(self, block: str, number: int, is_whole: bool) -> list[TracedSetting]:
        word, marks = f"mark{self._turn}-{number:02}", []
        image = f"{word}.example/{word}:{word}" if self._offers(_within(block, "image")) else ""

        def mark(field: str, aspect: Aspect, value: Any, shown: Any = None, **how: Any) -> None:
            if self._set(path := _within(block, field), value):
                marks.append(TracedSetting(path, aspect, shown or value, {}, image=image, **how))

        if image:
            parts = {"repository": f"{word}.example", "image": word, "version": word}
            self._made.fields = merged(self._made.fields, nested(block, parts))
            marks.append(TracedSetting(_within(block, "image"), "image", image, {}, image=image))
        if not is_whole:
            return marks
        is_odd = bool((number + self._turn) % 2)
        amounts = {"cpu": f"{100 * (self._turn + 1) + number}m", "memory": f"{101 + number}Mi"}
        mark("imagePullPolicy", "pull policy", "Never" if is_odd else "Always", distinct=is_odd)
        mark("imagePullSecrets", "pull secret", [word])
        mark("env", "env", [{"name": f"MARK_{number}", "value": word}])
        mark("args", "args", [f"--{word}"])
        mark("resources", "resources", {"limits": amounts, "requests": amounts})
        mark("hostNetwork", "host network", is_odd, distinct=is_odd)
        if block:
            mark("annotations", "annotation", {f"{_KEY}-{number}": word})
        for index, field in enumerate(_PROBES):
            period = {"periodSeconds": 31 + 3 * self._turn + index}
            mark(field, "probe", period, {field: period})
        for index, field in enumerate(_FOLDERS):
            mark(field, "mention", f"/{word}-folder{index}")
        for index, field in enumerate(_INPUTS):
            if self._offers(_within(block, field)):
                self._made.inputs.append(f"{word}-{index}x")
                mark(field, "mention", self._made.inputs[-1])
        term = {"matchExpressions": [{"key": f"{word}-zone", "operator": "Exists"}]}
        liking = {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]
        }
        mark("nodeAffinity", "mention", liking, f"{word}-zone")
        return marks

    def _mark_pods(self, block: str, pods: dict[str, str]) -> None:
        word, is_odd = f"mark{self._turn}", bool(self._turn % 2)

        def mark(field: str, aspect: Aspect, value: Any, shown: Any = None, **how: Any) -> None:
            if self._set(path := _within(block, field), value):
                self._made.marks.append(TracedSetting(path, aspect, shown or value, pods, **how))

        toleration = {"key": word, "operator": "Exists"}
        priority = "system-cluster-critical" if is_odd else "system-node-critical"
        mark("labels", "label", {_KEY: word})
        mark("annotations", "annotation", {_KEY: word})
        mark("tolerations", "toleration", [keys.GPU_TOLERATION, toleration], toleration)
        mark("priorityClassName", "priority class", priority, distinct=is_odd)
        mark("podSecurityContext", "security context", {"fsGroup": 4000 + self._turn})
        most = 7 + self._turn
        mark("rollingUpdate.maxUnavailable", "update strategy", str(most), most)

    def _offers(self, path: str) -> bool:
        in_chart = (
            self._chart_values is None or dig(self._chart_values, *path.split(".")) is not None
        )
        return in_chart and has_field(self._schema, path)

    def _set(self, path: str, value: Any) -> bool:
        if offered := self._offers(path):
            self._made.fields = merged(self._made.fields, nested(path, value))
            self._made.optional.append(path)
        return offered


def _pods(app: str) -> dict[str, str]:
    return keys.DRIVER_POD_LABELS if app == _DRIVER else {"app": app}


def _within(block: str, field: str) -> str:
    return f"{block}.{field}" if block else field

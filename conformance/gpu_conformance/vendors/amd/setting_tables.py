"""AMD's `SettingTables`: a value of its own for each setting of a DeviceConfig's operands."""

from dataclasses import replace
from typing import Any

from gpu_conformance.fleet.model import DRIVER, Role
from gpu_conformance.fleet.setting_tables import Area, Aspect, TracedSetting, TracedSettings
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, Kind
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import has_field, nested
from gpu_conformance.vendors.amd import keys

# Those with a DaemonSet, but for the DRA driver, which excludes the device plugin.
_TRACED = [each for name, each in keys.OPERANDS.items() if name not in (DRIVER, "dra-driver")]
_PROXY = "kube-rbac-proxy-container"
# By container: the fields of its block that only it takes.
_FOLDERS = {
    "device-plugin": "kubeletSocketPath",
    "metrics-exporter-container": "podResourceAPISocketPath",
    "test-runner-container": "logsLocation.hostPath",
}
_FLAGS = {"node-labeller-container": "nodeLabellerArguments"}


_IN_UPGRADES = (("driver", "upgradePolicy"), ("commonConfig", "utilsContainer"))


class AmdTables:
    def __init__(self) -> None:
        profiles: Obj = {"metadata": {"name": "default-dcm-config"}, "data": {"config.json": "{}"}}
        self.namesakes = [(CONFIG_MAP, profiles)]
        self.shared_kind = Kind(
            "nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", "nodefeaturerules", False
        )

    def traced_settings(self, area: Area, schema: Obj, chart_values: Obj) -> list[TracedSettings]:
        in_chart = dig(chart_values, "deviceConfig", "spec") if area == "containers" else None
        rounds = (_Round(schema, in_chart, 0), _Round(schema, None, 1), _Round(schema, None, 2))
        return [] if area == "vms" else [each.mark_all() for each in rounds]

    def as_values(self, fields: Obj) -> Obj:
        return {"deviceConfig": {"spec": fields}}

    def acts_unseen(self, field: tuple[str, ...]) -> bool:
        return "serviceMonitor" in field or field[:2] in _IN_UPGRADES

    def tracer_path(self, role: Role) -> tuple[str, ...]:
        return ()

    def operator_placement(self, placement: Obj) -> Obj:
        manager = {"tolerations": placement["tolerations"]}
        return {
            "controllerManager": {"nodeSelector": placement["nodeSelector"], "manager": manager}
        }

    def in_default_driver(self, fields: Obj) -> Obj:
        return fields

    def misfit(self, image: str, node: Obj, precompiled: bool, is_shared: bool) -> str | None:
        """Each image is built for one kernel. Its tag begins with the system and that kernel."""
        info, tag = node["status"]["nodeInfo"], image.rpartition(":")[2]
        if (kernel := info["kernelVersion"].removesuffix("+")) not in tag:
            return f"is not built for its kernel {kernel}"
        system, _, rest = info["osImage"].lower().partition(" ")
        is_foreign = system == "ubuntu" and not tag.startswith(f"ubuntu-{rest[:5]}-")
        return f"is not built for {info['osImage']}" if is_foreign else None

    def repository_folder(self, node: Obj) -> str:
        raise Unavailable("needs custom-repositories, which this vendor's API does not have")


class _Round:
    """With `in_chart`, only the settings that the chart's values have too."""

    def __init__(self, schema: Obj, in_chart: Obj | None, turn: int) -> None:
        self._schema, self._in_chart, self._turn = schema, in_chart, turn
        self._made = TracedSettings()

    def mark_all(self) -> TracedSettings:
        for number, operand in enumerate(_TRACED):
            self._give(f"{operand.block}.{operand.switch}", True)
            self._mark_operand(operand, number)
        word, exporter = f"mark{self._turn}", keys.OPERANDS["metrics-exporter"]
        self._give("metricsExporter.rbacConfig.enable", True)
        self._mark_image("metricsExporter.rbacConfig.image", f"{word}-proxy", exporter.pods, _PROXY)
        for each in _TRACED:
            self._mark_image(
                "commonConfig.initContainerImage", f"{word}-init", each.pods, "driver-init"
            )
        images = [each.value for each in self._made.marks if each.aspect == "image"]
        self._made.marks.append(
            TracedSetting("an image that can be set", "every image", images, {})
        )
        self._mark_driver(f"{word}-driver")
        return self._made

    def _mark_driver(self, word: str) -> None:
        def mark(
            field: str, aspect: Aspect, value: Any, shown: str, is_optional: bool = True
        ) -> None:
            if self._give(path := f"driver.{field}", value):
                self._made.optional += [path] * is_optional
                self._made.marks.append(
                    TracedSetting(path, aspect, shown, {}, distinct=is_optional)
                )

        self._made.inputs.append(login := f"{word}-login")
        mark("image", "driver's image", f"{word}.example/{word}", f"{word}.example/{word}:", False)
        mark("imageRegistrySecret", "driver's image", {"name": login}, login)
        for field in ("loadArgs", "unloadArgs", "parameters"):
            mark(
                f"kernelModuleConfig.{field}",
                "driver's args",
                [f"{word}-{field}"],
                f"{word}-{field}",
            )

    def _mark_operand(self, operand: keys.Operand, number: int) -> None:
        block, container, is_odd = operand.block, operand.container, bool(self._turn % 2)
        word, shared = f"mark{self._turn}-{number}", f"mark{self._turn}-{block.lower()}"
        image = self._mark_image(f"{block}.{operand.image}", word, operand.pods)

        def mark(field: str, aspect: Aspect, value: Any, shown: Any = None, **how: Any) -> None:
            if self._give(path := f"{block}.{field}", value):
                self._made.optional += [path] * (path not in self._made.optional)
                traced = TracedSetting(path, aspect, shown or value, operand.pods, image=image)
                self._made.marks.append(replace(traced, **how))

        policy = "Never" if is_odd else "Always"
        mark(f"{operand.image}PullPolicy", "pull policy", policy)
        mark("imageRegistrySecret", "pull secret", {"name": f"{shared}-login"}, [f"{shared}-login"])
        mark("config", "mention", {"name": f"{shared}-config"}, f"{shared}-config")
        self._made.inputs = sorted({*self._made.inputs, f"{shared}-login", f"{shared}-config"})
        toleration = {"key": word, "operator": "Exists"}
        mark(operand.tolerations, "toleration", [toleration], toleration)
        mark("podAnnotations", "annotation", {"gpu-conformance/mark": word})
        most = 7 + self._turn
        rolling = {"upgradeStrategy": "RollingUpdate", "maxUnavailable": most}
        mark("upgradePolicy", "update strategy", rolling, most)
        amounts = {"cpu": f"{100 * (self._turn + 1) + 1}m", "memory": "101Mi"}
        mark("resource", "own resources", {"limits": amounts, "requests": amounts})
        if container in _FOLDERS:
            mark(_FOLDERS[container], "mention", f"/{word}-folder")
            mark("hostNetwork", "host network", is_odd, distinct=is_odd)
        if container in _FLAGS:
            flag = "compute-memory-partition" if is_odd else "memory-partitioning-supported"
            mark(_FLAGS[container], "flag", [flag], f"-{flag}")

    def _mark_image(self, path: str, word: str, pods: dict[str, str], container: str = "") -> str:
        image = f"{word}.example/{word}:{word}"
        if self._give(path, image):
            self._made.marks.append(TracedSetting(path, "image", image, pods, container, image))
        return image

    def _give(self, path: str, value: Any) -> bool:
        in_chart = self._in_chart is None or dig(self._in_chart, *path.split(".")) is not None
        if is_offered := in_chart and has_field(self._schema, path):
            self._made.fields = merged(self._made.fields, nested(path, value))
        return is_offered

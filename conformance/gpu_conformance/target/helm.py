"""Running helm on the target's chart, apart from the user's own helm and kube settings."""

import base64
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from gpu_conformance.kube.manifests import ManifestLoader, parse_manifest
from gpu_conformance.kube.objects import Obj
from gpu_conformance.target import webhooks
from gpu_conformance.target.values import Values
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION, program
from gpu_conformance.tools.commands import CommandFailed, local_env, run

# Helm gives each hook five minutes, as it would for a user, and must be left to say so.
_LONGEST_SECONDS = 900


@dataclass(frozen=True)
class Helm:
    """Every command gets `values`. What a method takes as `on_top` is laid over them."""

    chart: Path
    release: str
    scratch: Path
    values: Values = field(default=Values(), repr=False)
    # Webhooks that are rendered, and never installed.
    left_out: Sequence[str] = ()
    version: int = 3

    @property
    def program(self) -> Path:
        return program("helm4" if self.version == 4 else "helm")

    def overlaid(self, layer: Obj) -> "Helm":
        return replace(self, values=self.values.overlaid(layer))

    def env(self, kubeconfig: Path | None = None) -> dict[str, str]:
        return local_env(
            KUBECONFIG=str(kubeconfig or self.scratch / "no-kubeconfig"),
            KUBECACHEDIR=str(self.scratch / "discovery"),
            **{
                f"HELM_{each}_HOME": str(self.scratch / "helm")
                for each in ("CACHE", "CONFIG", "DATA")
            },
        )

    def template(self, namespace: str, on_top: Obj, *flags: str) -> str:
        return self._run("template", namespace, on_top, flags)

    def install(self, kubeconfig: Path, namespace: str, on_top: Obj, *flags: str) -> None:
        self._run("install", namespace, on_top, flags, kubeconfig)

    def upgrade(self, kubeconfig: Path, namespace: str, on_top: Obj, *flags: str) -> None:
        self._run("upgrade", namespace, on_top, flags, kubeconfig)

    def uninstall(self, kubeconfig: Path, namespace: str, *flags: str) -> None:
        argv = [self.program, "uninstall", self.release, "--namespace", namespace, *flags]
        run(list(map(str, argv)), env=self.env(kubeconfig), timeout=_LONGEST_SECONDS)

    def defaults(self) -> Obj:
        """The chart's own `values.yaml`."""
        file = self.chart / "values.yaml"
        return dict((file.exists() and yaml.load(file.read_bytes(), ManifestLoader)) or {})

    def merged_values(self) -> Obj:
        """What helm makes of `values`, as plain data. A chart with no defaults prints them."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            Path(folder, "Chart.yaml").write_text("apiVersion: v2\nname: echo\nversion: 1.0.0\n")
            return self._printed_values(Path(folder), {})

    def chart_values(self, on_top: Obj | None = None) -> Obj:
        """All that the templates see: `values` over the defaults of the chart and its subcharts."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            shutil.copytree(self.chart, folder, dirs_exist_ok=True)
            return self._printed_values(Path(folder), on_top or {})

    def _printed_values(self, chart: Path, on_top: Obj) -> Obj:
        template = "templates/gpu-conformance-values.yaml"
        (chart / "templates").mkdir(exist_ok=True)
        (chart / template).write_text("json: {{ toJson .Values | b64enc }}\n")
        flags = (f"--show-only={template}", f"--kube-version={DEFAULT_KUBERNETES_VERSION}")
        printed = replace(self, chart=chart).template("default", on_top, *flags)
        return dict(json.loads(base64.b64decode(parse_manifest(printed)[0]["json"])))

    def _post_renderer(self, *words: str) -> list[str]:
        """Helm 4 runs only a plugin as one."""
        name = sys.executable
        if self.version == 4:
            name, command = "python", {"platformCommand": [{"command": sys.executable}]}
            plugin = {
                "apiVersion": "v1",
                "type": "postrenderer/v1",
                "name": name,
                "version": "1.0.0",
            }
            (folder := self.scratch / "helm" / "plugins" / name).mkdir(parents=True, exist_ok=True)
            plugin_file = plugin | {"runtime": "subprocess", "runtimeConfig": command}
            (folder / "plugin.yaml").write_text(json.dumps(plugin_file))
        return [f"--post-renderer={name}", *(f"--post-renderer-args={word}" for word in words)]

    def _run(
        self,
        verb: str,
        namespace: str,
        on_top: Obj,
        flags: Sequence[str],
        kubeconfig: Path | None = None,
    ) -> str:
        values = self.values.overlaid(on_top)
        argv = [self.program, verb, self.release, self.chart, "--namespace", namespace, *flags]
        if self.left_out and verb != "template":
            argv += self._post_renderer("-m", webhooks.__name__, *self.left_out)
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            copies = values.write_files(Path(folder))
            # Helm reads this option as a line of CSV, and a path may have a comma.
            argv += ['--values="{}"'.format(str(copy).replace('"', '""')) for copy in copies]
            try:
                command = [*map(str, argv), *values.set_flags()]
                return run(command, env=self.env(kubeconfig), timeout=_LONGEST_SECONDS)
            except CommandFailed as failure:
                message, output = str(failure), failure.output
                for copy, file in zip(copies, values.files, strict=True):
                    message = message.replace(str(copy), file.name)
                    output = output.replace(str(copy), file.name)
                raise CommandFailed(message, output, failure.timed_out) from None

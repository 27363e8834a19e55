"""Running helm on the target's chart, apart from the user's own helm and kube settings."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from gpu_conformance.kube.objects import Obj
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import local_env, run


class _ManifestLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Dates and a bare `=` are text to Kubernetes."""


for _tag in ("timestamp", "value"):
    _ManifestLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _ManifestLoader.construct_scalar)


def parse_manifest(text: str) -> list[Obj]:
    objects: list[Obj] = []
    for document in filter(None, yaml.load_all(text, _ManifestLoader)):
        is_list = str(document.get("kind")).endswith("List") and "items" in document
        objects += document["items"] or () if is_list else [document]
    return objects


class Helm:
    def __init__(self, chart: Path, release: str, scratch: Path) -> None:
        self.chart = chart
        self.release = release
        self.scratch = scratch

    def env(self, kubeconfig: Path | None = None) -> dict[str, str]:
        return local_env(
            KUBECONFIG=str(kubeconfig or self.scratch / "no-kubeconfig"),
            KUBECACHEDIR=str(self.scratch / "discovery"),
            **{
                f"HELM_{each}_HOME": str(self.scratch / "helm")
                for each in ("CACHE", "CONFIG", "DATA")
            },
        )

    def template(self, namespace: str, values: Obj, *flags: str) -> str:
        return self._run("template", namespace, values, flags)

    def install(self, kubeconfig: Path, namespace: str, values: Obj, *flags: str) -> None:
        self._run("install", namespace, values, flags, kubeconfig)

    def upgrade(self, kubeconfig: Path, namespace: str, values: Obj, *flags: str) -> None:
        self._run("upgrade", namespace, values, flags, kubeconfig)

    def uninstall(self, kubeconfig: Path, namespace: str, *flags: str) -> None:
        argv = [program("helm"), "uninstall", self.release, "--namespace", namespace, *flags]
        run(list(map(str, argv)), env=self.env(kubeconfig))

    def defaults(self) -> Obj:
        """The chart's own `values.yaml`."""
        file = self.chart / "values.yaml"
        return dict((file.exists() and yaml.load(file.read_bytes(), _ManifestLoader)) or {})

    def with_settings(self, values: Obj, settings: Sequence[str]) -> Obj:
        """Applies `--set` arguments, by having helm print the values of a chart that has none."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            chart = Path(folder)
            (chart / "templates").mkdir()
            (chart / "Chart.yaml").write_text("apiVersion: v2\nname: echo\nversion: 1.0.0\n")
            (chart / "templates/values.yaml").write_text("json: {{ toJson .Values | quote }}\n")
            flags = [f"--set={setting}" for setting in settings]
            printed = Helm(chart, "echo", self.scratch).template("default", values, *flags)
        return dict(json.loads(parse_manifest(printed)[0]["json"]))

    def _run(
        self,
        verb: str,
        namespace: str,
        values: Obj,
        flags: Sequence[str],
        kubeconfig: Path | None = None,
    ) -> str:
        argv = [program("helm"), verb, self.release, self.chart, "--namespace", namespace]
        return run(
            [*map(str, argv), "--values=-", *flags],
            env=self.env(kubeconfig),
            input=json.dumps(values),
        )

"""A target made ready to install: chart fetched, values merged, defects planted, image pulled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.model import Config
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, dig, merged, name_of
from gpu_conformance.kube.schemas import FieldPath, spec_schema
from gpu_conformance.sim.config import Programs
from gpu_conformance.sim.sandbox import check_sandbox
from gpu_conformance.target import agents, programs, webhooks
from gpu_conformance.target.charts import resolve_chart
from gpu_conformance.target.crds import ChartCrds
from gpu_conformance.target.defects import choose_defects
from gpu_conformance.target.file import load_target
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.images import Image, resolve_image
from gpu_conformance.target.older import OlderRelease
from gpu_conformance.target.prerequisites import read_objects
from gpu_conformance.target.rendering import operator_image_name, render
from gpu_conformance.target.values import Values, ValuesFile
from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.userfiles import read_values


@dataclass(frozen=True)
class TargetOptions:
    target: str = "reference"
    chart: str | None = None
    chart_version: str | None = None
    operator_image: str | None = None
    operator_mounts: Sequence[str] = ()
    values: Sequence[Path] = ()
    settings: Sequence[str] = ()
    defects: Sequence[str] = ()
    from_chart: str | None = None
    from_chart_version: str | None = None
    from_operator_image: str | None = None
    real_agents: bool = False
    images: Sequence[str] = ()

    @property
    def runs_agents(self) -> bool:
        return self.real_agents or bool(self.images)


class Target:
    older: OlderRelease | None = None

    def __init__(self, options: TargetOptions, scratch: Path) -> None:
        self.options = options
        self.file, self.folder = load_target(options.target)
        self.vendor = vendor_named(self.file.dialect)
        self.defects = choose_defects(self.file, self.folder, options.defects)
        self.timing = next((d.timing for d in self.defects if d.timing), self.file.timing)
        self._given_images = agents.given_images(options.images)
        # By the pattern of the containers that run it.
        self.agent_images: dict[str, Image] = {}
        if options.runs_agents:
            self._allow_for_agents()
        files = [ValuesFile(str(path), read_values(path)) for path in options.values]
        given = Values((ValuesFile.of(self.file.values), *files), tuple(options.settings))
        self.image: Image | None = None
        paths = (self.folder / each for each in self.file.install_first)
        self.prerequisites = [obj for path in paths for obj in read_objects(path)]

        self.chart = resolve_chart(
            self._chart_reference(), options.chart_version, scratch / "chart"
        )
        for defect in self.defects:
            for patch in defect.chart:
                patch.apply(self.chart.folder)
        self.helm = Helm(self.chart.folder, self.file.release, scratch, given)
        try:
            # Only the harness reads these. Helm gets the user's own text.
            self.values = self.helm.merged_values() if files or given.settings else self.file.values
            self.rendered = render(self.helm, self.file)
        except CommandFailed as failure:
            raise InputError(f"cannot render {self.chart.reference}: {failure}") from failure
        self.image_name = operator_image_name(self.file, self.rendered)
        self.older = self._older_release(scratch)
        features = [each for each in self.file.features if each != "operator-upgrade"]
        upgradable = ["operator-upgrade"] if self.older else []
        self.file = self.file.model_copy(update={"features": [*features, *upgradable]})

    @cached_property
    def chart_crds(self) -> ChartCrds:
        return ChartCrds.of(self.helm, self.file, self.rendered)

    @property
    def operator_labels(self) -> Obj:
        """Those of its pods."""
        named = ("Deployment", self.file.operator.deployment)
        [deployment, *_] = (o for o in self.rendered if (o["kind"], name_of(o)) == named)
        return dict(deployment["spec"]["selector"]["matchLabels"])

    def ignores(self, path: FieldPath) -> bool:
        """Whether the target file gives a reason why this chart value has no effect."""
        above = (".".join(path[:length]) for length in range(1, len(path) + 1))
        return any(fnmatchcase(each, p) for each in above for p in self.file.ignored_values)

    def crds(self) -> list[Obj]:
        return self.chart_crds.all()

    def spec_schema(self, kind: Kind) -> Obj:
        crds = (crd for crd in self.crds() if name_of(crd) == kind.crd_name)
        return next((spec_schema(crd, kind) for crd in crds), {})

    def offers(self) -> frozenset[str]:
        """Its features, its API's promises, and the operands that its values leave enabled."""
        config = self.main_config
        operands = config.operands if config else self.vendor.operands
        return frozenset({*self.file.features, *self.vendor.promises, *operands})

    def leave_out_unserved_webhooks(self) -> None:
        """For a cluster on which only the operator's own image really runs."""
        self.helm = replace(self.helm, left_out=webhooks.unserved(self.rendered, self.image_name))
        if self.older:
            self.older.leave_out_unserved_webhooks()

    @cached_property
    def main_config(self) -> Config | None:
        """As the user's values give it, with no scenario's settings."""
        return self.config_in([*self.rendered, *filter(None, [self.config_to_make({})])])

    def config_to_make(self, on_top: Obj, older: bool = False) -> Obj | None:
        """The main config, if the chart leaves that to the user."""
        rendered = self.older.rendered if older and self.older else self.rendered
        if self.config_in(rendered):
            return None
        crds = (o for o in rendered if dig(o, "metadata", "name") == self.vendor.kind().crd_name)
        schema: Obj = next((spec_schema(crd, self.vendor.kind()) for crd in crds), {})
        return self.vendor.users_config(merged(self.values, on_top), schema)

    def config_in(self, manifest: list[Obj]) -> Config | None:
        """The main config of a rendered chart."""
        found = (obj for obj in manifest if obj["kind"] == self.vendor.kind().name)
        return next(map(self.vendor.config_of, found), None)

    def rendered_without_values(self) -> list[Obj]:
        """Empty if there is no chart, or if it insists on a value."""
        try:
            return render(replace(self.helm, values=Values()), self.file) if self.chart else []
        except CommandFailed:
            return []

    def runs_in_image(self) -> bool:
        operator = self.file.operator
        return bool(self.options.operator_image or not (operator.python or operator.command))

    def programs(self) -> Programs:
        """How simulated nodes run its containers. Pulls the operator's image if that is needed."""
        found = self.programs_without_image()
        if self.runs_in_image():
            check_sandbox()
            self.image = self.image or resolve_image(self.options.operator_image or self.image_name)
            mounts = self.options.operator_mounts
            found.image = programs.image_root(self.image, self.file.operator, mounts)
        if self.options.runs_agents:
            self._add_agents(found)
        if self.older:
            self.older.add_to(found, self.file, self.folder)
        return found

    def programs_without_image(self) -> Programs:
        if self.options.operator_mounts and not self.runs_in_image():
            raise InputError(
                f"--operator-mount needs an image, but '{self.file.name}' runs without"
            )
        return Programs(
            rules=programs.rules(self.file, self.folder, self.image_name, self.runs_in_image()),
            python_path=[(self.folder / path).resolve() for path in self.file.python_path],
            plant=[defect.override for defect in self.defects if defect.override],
        )

    def _allow_for_agents(self) -> None:
        own = self.file.real_agents
        if self.options.real_agents and not (own.images or own.in_operator_image):
            raise InputError(
                f"--real-agents: the target '{self.file.name}' names no image that can run, in "
                "its `real_agents`. Give one with --image PATTERN=REF"
            )
        deadline = max(self.timing.deadline_seconds, own.deadline_seconds)
        self.timing = self.timing.model_copy(update={"deadline_seconds": deadline})

    def _add_agents(self, found: Programs) -> None:
        check_sandbox()
        own, config = self.file.real_agents, self.options.real_agents and self.main_config
        named = self.vendor.images(config.obj) if config else []
        self.agent_images = self.agent_images or agents.images_to_run(
            self._given_images, named, own
        )
        added = agents.rules(self.agent_images, own)
        if self.options.real_agents and found.image:
            added += agents.rules_in_operator_image(self.image_name, found.image, own)
        # After the operator's own rule.
        found.rules[1:1] = added
        found.driver_stand_in = self.vendor.stand_in and f"{self.vendor.stand_in}.driver:Driver"

    def _chart_reference(self) -> str:
        if self.options.chart:
            return self.options.chart
        if self.file.chart is None:
            raise InputError(f"the target '{self.file.name}' has no chart of its own: give --chart")
        return self._beside_file(self.file.chart)

    def _beside_file(self, reference: str) -> str:
        local = self.folder / reference
        return str(local.resolve()) if local.exists() else reference

    def _older_release(self, scratch: Path) -> OlderRelease | None:
        options, own = self.options, self.file.older.chart
        reference = options.from_chart or (self._beside_file(own) if own else None)
        version = options.from_chart_version
        if not (reference or version or options.from_operator_image):
            return None
        if not reference:
            reference, version = self._chart_reference(), version or options.chart_version
        chart = resolve_chart(reference, version, scratch / "older-chart")
        helm = replace(self.helm, chart=chart.folder)
        return OlderRelease(
            self.file,
            chart,
            helm,
            self.image_name,
            options.from_operator_image,
            chart.digest == self.chart.digest,
        )

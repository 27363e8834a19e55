"""A target made ready to install: chart fetched, values merged, defects planted, image pulled."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.model import Config
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.dumps.snapshots import Snapshot
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CRD, NAMESPACE, Kind
from gpu_conformance.kube.objects import Obj, dig, merged, name_of
from gpu_conformance.kube.schemas import FieldPath, leaves, spec_schema
from gpu_conformance.node.machine import MachineState
from gpu_conformance.sim.config import Programs
from gpu_conformance.sim.sandbox import check_sandbox
from gpu_conformance.target import agents, needs, programs, webhooks
from gpu_conformance.target.charts import resolve_chart
from gpu_conformance.target.crds import ChartCrds
from gpu_conformance.target.defects import choose_defects
from gpu_conformance.target.file import load_target, placed
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.images import Image, resolve_image
from gpu_conformance.target.older import OlderRelease
from gpu_conformance.target.prerequisites import read_objects
from gpu_conformance.target.present import Sources, present_release, values_in
from gpu_conformance.target.rendering import operator_image_name, render
from gpu_conformance.target.values import Values, ValuesFile
from gpu_conformance.tools.commands import CommandFailed
from gpu_conformance.userfiles import read_values

_LASTING = (CRD.name, NAMESPACE.name)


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
    helm_version: int = 3
    namespace: str | None = None
    applied: Sequence[Path] = ()
    # For a rehearsal: it has the release to upgrade from, and the first of the values.
    snapshot: Snapshot | None = None

    @property
    def runs_agents(self) -> bool:
        return self.real_agents or bool(self.images)


class Target:
    older: OlderRelease | None = None
    # The objects to make before each install.
    applied: Sequence[Obj] = ()
    # Set once a scenario has found that the values name an object which nobody makes.
    missing: str | None = None

    def __init__(self, options: TargetOptions, scratch: Path) -> None:
        self.options = options
        self.file, self.folder = load_target(options.target)
        if snapshot := options.snapshot:
            release = snapshot.contents.release
            self.file = placed(
                self.file, snapshot.contents.namespace, release.name if release else None
            )
        self.file = placed(self.file, options.namespace, None)
        self.vendor = vendor_named(self.file.dialect)
        self.defects = choose_defects(self.file, self.folder, options.defects)
        self.timing = next((d.timing for d in self.defects if d.timing), self.file.timing)
        self._given_images = agents.given_images(options.images)
        # By the pattern of the containers that run it.
        self.agent_images: dict[str, Image] = {}
        if options.runs_agents:
            self._allow_for_agents()
        files = [ValuesFile(str(path), read_values(path)) for path in options.values]
        first = ValuesFile.of(values_in(snapshot, self.file) if snapshot else self.file.values)
        given = Values((first, *files), tuple(options.settings))
        self.image: Image | None = None
        paths = (self.folder / each for each in self.file.install_first)
        self.prerequisites = [obj for path in paths for obj in read_objects(path)]
        applied = [obj for path in options.applied for obj in read_objects(path)]
        # No reset removes these two kinds, so they are made once for all scenarios.
        self.applied = [each for each in applied if each["kind"] not in _LASTING]
        self.prerequisites += [each for each in applied if each["kind"] in _LASTING]

        self.chart = resolve_chart(
            self._chart_reference(), options.chart_version, scratch / "chart"
        )
        for defect in self.defects:
            for patch in defect.chart:
                patch.apply(self.chart.folder)
        self.helm = Helm(
            self.chart.folder, self.file.release, scratch, given, version=options.helm_version
        )
        try:
            # Only the harness reads these. Helm gets the user's own text.
            has_own = files or given.settings or snapshot
            self.values = self.helm.merged_values() if has_own else self.file.values
            self.rendered = render(self.helm, self.file)
        except CommandFailed as failure:
            raise InputError(f"cannot render {self.chart.reference}: {failure}") from failure
        self.image_name = operator_image_name(self.file, self.rendered)
        self.older = self._older_release(scratch)
        features = [each for each in self.file.features if each != "operator-upgrade"]
        upgradable = ["operator-upgrade"] if self.older else []
        update = {"features": [*features, *upgradable], "driver_versions": self._driver_versions()}
        self.file = self.file.model_copy(update=update)
        self.prerequisites += needs.priority_classes(
            [*self.rendered, *self.prerequisites, *applied]
        )

    @property
    def turned_off(self) -> set[str]:
        """The operands that the user's values leave out."""
        config = self.main_config
        return (
            set(self.vendor.operands) - set(config.operands)
            if config and config.operands
            else set()
        )

    @property
    def has_driver_pools(self) -> bool:
        """Whether the user's values take the driver from the policy."""
        config, is_one = self.main_config, "one-policy" in self.vendor.promises
        return bool(is_one and config and "driver-pools" in config.features)

    def provided_for(self, machines: Sequence[MachineState]) -> list[MachineState]:
        """With what the user's values expect of GPU nodes."""
        brings = sorted(self.turned_off & set(self.vendor.prerequisites))
        equipped = [replace(each, brings=brings) if each.gpu else each for each in machines]
        if self.options.snapshot:
            return equipped
        return needs.with_selected_labels(equipped, [*self.rendered, *self.applied], self.vendor)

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

    def _driver_versions(self) -> list[str]:
        """Scenarios start from the user's own, if the values give one."""
        usual = self.file.driver_versions
        with suppress(Unavailable):
            asking = leaves(self.vendor.values(Settings(driver_version=usual[0])))
            paths = (path for path, value in asking if value == usual[0])
            # A target file says by `driver_versions` which it means.
            given = (p for p in paths if dig(self.values, *p) != dig(self.file.values, *p))
            for own in filter(None, (dig(self.values, *path) for path in given)):
                return [str(own), next(each for each in reversed(usual) if each != str(own))]
        return usual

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
        if options.snapshot:
            sources = Sources(options.from_chart, version, options.from_operator_image)
            return present_release(
                options.snapshot, self.file, self.chart, self.helm, sources, self.image_name
            )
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

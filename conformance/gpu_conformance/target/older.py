"""The release from which the operator is upgraded to the one under test."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import Obj
from gpu_conformance.sim.config import Programs
from gpu_conformance.sim.sandbox import check_sandbox
from gpu_conformance.target import programs, webhooks
from gpu_conformance.target.charts import Chart
from gpu_conformance.target.crds import ChartCrds
from gpu_conformance.target.file import TargetFile
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.images import Image, resolve_image
from gpu_conformance.target.rendering import operator_image_name, render
from gpu_conformance.tools.commands import CommandFailed


class OlderRelease:
    def __init__(
        self,
        target: TargetFile,
        chart: Chart,
        helm: Helm,
        newer_image_name: str,
        image_reference: str | None,
        is_the_same_chart: bool,
        may_share_image: bool = False,
    ) -> None:
        self.chart = chart
        self.image: Image | None = None
        self._target = target
        self._image_reference = image_reference
        # Simulated nodes tell the two operators apart by their images' names.
        renamed = helm.overlaid(target.older.rename)
        for self.helm in (renamed,) if is_the_same_chart else (helm, renamed):
            try:
                self.rendered = render(self.helm, target)
            except CommandFailed as failure:
                raise InputError(f"cannot render {chart.reference}: {failure}") from failure
            self.image_name = operator_image_name(target, self.rendered)
            self._is_the_newer = self.image_name == newer_image_name
            if may_share_image or not self._is_the_newer:
                return
        raise InputError(
            f"the older chart and the newer both name the image {newer_image_name}: give values "
            f"that change it in `older.rename` of the target '{target.name}'"
        )

    @cached_property
    def crds(self) -> list[Obj]:
        """Helm makes those that are hooks itself, at the step that each one names."""
        return ChartCrds.of(self.helm, self._target, self.rendered).without_hooks()

    def leave_out_unserved_webhooks(self) -> None:
        self.helm = replace(self.helm, left_out=webhooks.unserved(self.rendered, self.image_name))

    def add_to(self, found: Programs, target: TargetFile, folder: Path) -> None:
        """Pulls its image if that is needed."""
        if self._is_the_newer:
            return
        operator = target.operator
        in_image = bool(self._image_reference or not (operator.python or operator.command))
        rule = programs.operator_rule(target, folder, self.image_name, in_image)
        found.rules.insert(0, rule.model_copy(update={"older": True}))
        if in_image:
            check_sandbox()
            self.image = self.image or resolve_image(self._image_reference or self.image_name)
            found.older_image = programs.image_root(self.image, operator, ())

"""What the parts of the plugin share in one process, be it the controller or a worker."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import cast

import pytest

from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.plugin import backends, options
from gpu_conformance.report import folder
from gpu_conformance.report.known_failures import load_known_failures
from gpu_conformance.target.prepared import Target

REPORT_DIR_INPUT = "gpu_conformance_report_dir"
# Only a worker on another host has it.
CHANNEL_INPUT = "gpu_conformance_channel"


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.time_scale: float = config.option.timeout_scale or 1.0
        self.is_remote = CHANNEL_INPUT in getattr(config, "workerinput", {})
        # Why some evidence, or some form of the report, could not be written.
        self.losses: set[str] = set()
        listed = config.option.known_failures
        self.known_failures_file = Path(listed).expanduser() if listed else None
        self.known_failures = load_known_failures(Path(listed).expanduser()) if listed else {}

    @cached_property
    def target(self) -> Target:
        chosen = options.target_options(self.config)
        scratch = self._scratch()
        # An operator that is installed already has no chart to prepare.
        if make := getattr(backends.chosen(self.config), "make_target", None):
            return cast(Target, make(self.config, chosen, scratch))
        return Target(chosen, scratch)

    @cached_property
    def backend(self) -> Backend:
        return backends.chosen(self.config).make_backend(self.config, self.target)

    @cached_property
    def report_dir(self) -> Path:
        if self.is_remote:
            return folder.prepare(self._scratch())
        if given := getattr(self.config, "workerinput", {}).get(REPORT_DIR_INPUT):
            return Path(given)
        chosen = self.config.option.report_dir
        return folder.prepare(Path(chosen).expanduser() if chosen else None)

    @property
    def evidence(self) -> Path:
        return folder.evidence_in(self.report_dir)

    def _scratch(self) -> Path:
        clean_up = ExitStack()
        self.config.add_cleanup(clean_up.close)
        return clean_up.enter_context(scratch_folder())

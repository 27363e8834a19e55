"""What the parts of the plugin share in one process, be it the controller or a worker."""

import secrets
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pytest

from gpu_conformance.checks.plan import Plan
from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.history.entries import History
from gpu_conformance.plugin import backends, options
from gpu_conformance.plugin.stash import GIVEN_NODES
from gpu_conformance.redaction.digests import Digests
from gpu_conformance.report import folder
from gpu_conformance.report.known_failures import load_known_failures, reason_for, tags_of
from gpu_conformance.target.free_text import digests_for
from gpu_conformance.target.prepared import Target

# What the controller gives each worker.
REPORT_DIR_INPUT = "gpu_conformance_report_dir"
SALT_INPUT = "gpu_conformance_salt"
PLAN_CHANNEL_INPUT = "gpu_conformance_plan_channel"
# Only the workers of `explore` have it.
COORDINATOR_INPUT = "gpu_conformance_coordinator"
# Only a worker on another host has it.
CHANNEL_INPUT = "gpu_conformance_channel"


class Run:
    """Nothing is fetched or written until a scenario needs it."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, config.stash[RUN] = config, self
        self.worker_input: dict[str, Any] = getattr(config, "workerinput", {})
        self.time_scale: float = config.option.timeout_scale or 1.0
        self.is_remote = CHANNEL_INPUT in self.worker_input
        # Known once the scenarios have been collected and chosen.
        self.plan: Plan | None = None
        self.salt: bytes = self.worker_input.get(SALT_INPUT) or secrets.token_bytes(16)
        # Why some evidence, or some form of the report, could not be written.
        self.losses: set[str] = set()
        given = config.option.topology
        config.stash[GIVEN_NODES] = load_topology(given) if given else None
        listed = config.option.known_failures
        self.known_failures_file = Path(listed).expanduser() if listed else None
        self.known_failures = load_known_failures(Path(listed).expanduser()) if listed else {}
        chosen = self.worker_input.get(REPORT_DIR_INPUT) or config.option.report_dir
        self.report_dir = (Path(chosen).expanduser() if chosen else folder.fresh()).absolute()

    @cached_property
    def target(self) -> Target:
        chosen = options.target_options(self.config)
        if chosen.runs_agents and backends.chosen_name(self.config) != "embedded":
            raise InputError("--real-agents and --image need --backend embedded")
        scratch = self._scratch()
        # An operator that is installed already has no chart to prepare.
        if make := getattr(backends.chosen(self.config), "make_target", None):
            return cast(Target, make(self.config, chosen, scratch))
        return Target(chosen, scratch)

    @cached_property
    def backend(self) -> Backend:
        backend = backends.chosen(self.config).make_backend(self.config, self.target)
        backend.given_nodes = self.config.stash[GIVEN_NODES]
        return backend

    @cached_property
    def digests(self) -> Digests | None:
        """None if the user's free text is to be kept."""
        if self.config.option.keep_text:
            return None
        return digests_for(self.target, options.repeat_command(self.config), self.salt)

    @cached_property
    def evidence(self) -> Path:
        """Where this process writes. The controller must have started the run."""
        if self.is_remote:
            return self._scratch()
        self.config.add_cleanup(folder.mark_in_use(self.report_dir).close)
        return folder.evidence_in(self.report_dir)

    def is_known(self, id_: str, message: str, history: History) -> bool:
        known, scenario = self.known_failures.get(id_, ()), history.header.scenario
        tags, namespace = tags_of(history), self.target.file.namespace
        return bool(reason_for(known, scenario, self.redacted(message), tags, namespace))

    def redacted(self, text: str) -> str:
        return self.digests.hide(text) if self.digests else text

    def _scratch(self) -> Path:
        clean_up = ExitStack()
        self.config.add_cleanup(clean_up.close)
        return clean_up.enter_context(scratch_folder())


RUN = pytest.StashKey[Run]()

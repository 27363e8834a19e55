"""`--backend existing`."""

import argparse
import math
import shlex
import shutil
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from gpu_conformance.cluster.base import Backend
from gpu_conformance.cluster.existing import consent, kubeconfig
from gpu_conformance.cluster.existing.backend import Existing, Permission
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.survey import Survey, take_survey
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.connection import Connection
from gpu_conformance.report.outcome import INCONCLUSIVE
from gpu_conformance.report.text import printable
from gpu_conformance.target.file import load_target, placed
from gpu_conformance.target.installed import InstalledTarget, target_found
from gpu_conformance.target.prepared import Target, TargetOptions

REPEATED = (
    *("context", "in-cluster", "gpus", "watch"),
    *("allow-probes", "probe-image", "allow-disruptive", "node-selector"),
    *("driver-versions", "reboot-command"),
)
# Forgetting --backend must not quietly test some other cluster.
OWN_OPTIONS = tuple(name for name in REPEATED if name != "gpus")
_PROBE_IMAGE = "python:3.12-slim"
_FOUND = pytest.StashKey[tuple[Connection, Survey]]()


def add_options(group: pytest.OptionGroup) -> None:
    def add(name: str, metavar: str | None, help: str) -> None:
        if metavar:
            group.addoption(name, metavar=metavar, help=f"existing: {help}")
        else:
            group.addoption(name, action="store_true", help=f"existing: {help}")

    add("--context", "NAME", "the kubeconfig's context; the current one is never used")
    add("--in-cluster", None, "use the account of the pod that this runs in")
    add("--allow-probes", None, "also run short-lived pods, for the hardware suite")
    add("--probe-image", "REF", f"any image with python3 (default: {_PROBE_IMAGE})")
    add("--allow-disruptive", None, "also play scenarios that disturb the selected nodes")
    add("--node-selector", "LABELS", "the only nodes to probe or disturb, as in kubectl -l")
    add("--driver-versions", "A,B", "the drivers to upgrade from and to")
    add("--reboot-command", "CMD", "starts a reboot of {node}; run without a shell")
    group.addoption("--watch", action="store_true", help=argparse.SUPPRESS)
    group.addoption("--seconds", metavar="N", type=_seconds, help="watch: stop after so long")
    group.addoption(
        "--until-settled", action="store_true", help="watch: stop when a change has run its course"
    )


def default_workers(config: pytest.Config) -> int:
    return 0


def make_target(config: pytest.Config, options: TargetOptions, scratch: Path) -> Target:
    """The operator that the cluster has; only if it has none, a chart to install."""
    option = config.option
    _check_options(config, options)
    file = placed(load_target(options.target)[0], options.namespace, None)
    given = config.getoption("--kubeconfig", None)
    connection = kubeconfig.connect(option.context, option.in_cluster, given)
    vendor, name = vendor_named(file.dialect), file.operator.deployment
    with _client(connection) as client:
        survey = client.run(
            take_survey(client.api, vendor, name, file.namespace, option.node_selector)
        )
        if option.allow_probes or option.allow_disruptive:
            client.run(RunLock(client.api).check_vacant())
        target = _target(config, options, scratch, survey)
        if survey.installs:
            client.run(consent.check_installable(client.api, survey, target.rendered))
    config.stash[_FOUND] = connection, survey
    # The wake-up makes nodes, which is not ours to do here.
    update: dict[str, object] = {"namespace": survey.namespace, "wake_up": None}
    if option.driver_versions:
        update["driver_versions"] = _versions(option.driver_versions)
    target.file = target.file.model_copy(update=update)
    return target


def make_backend(config: pytest.Config, target: Target) -> Backend:
    option, (connection, survey) = config.option, config.stash[_FOUND]
    permission = Permission(
        probes=option.allow_probes or option.allow_disruptive,
        disruptive=option.allow_disruptive,
        reboot_command=_reboot_command(option.reboot_command) if option.reboot_command else (),
        real_upgrades=bool(option.driver_versions),
    )
    usable = survey.usable(option.gpus or "auto") if permission.probes or option.gpus else []
    if permission.disruptive:
        reboot = permission.reboot_command
        with _client(connection) as client:
            pods = client.run(consent.workloads_at_stake(client.api, survey, usable, bool(reboot)))
        lines = consent.announcement(survey, usable, connection.server, reboot, pods)
        print("\n".join(lines), file=sys.stderr, flush=True)
    image = option.probe_image or _PROBE_IMAGE
    backend = Existing(connection, survey, permission, usable, target.file.dialect, image)
    config.pluginmanager.register(_Cleanup(backend))
    return backend


class _Cleanup:
    """A run that could not put everything back must say so, and must not succeed."""

    def __init__(self, backend: Existing) -> None:
        self._backend = backend

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        try:
            return (yield)
        finally:
            try:
                self._backend.stop()
            except HarnessError as error:
                advice = "Run `gpu-conformance clean`"
                print(f"\nerror: not all was undone: {error}. {advice}", file=sys.stderr)
                session.exitstatus = session.exitstatus or INCONCLUSIVE
            for line in self._backend.leftovers.lines.values():
                print(printable(line), file=sys.stderr)
            if self._backend.leftovers.of_the_run:
                session.exitstatus = session.exitstatus or INCONCLUSIVE


def _target(config: pytest.Config, options: TargetOptions, scratch: Path, survey: Survey) -> Target:
    if survey.policy is None:
        if not config.option.allow_disruptive:
            kind = survey.vendor.kind().name
            advice = "For another vendor's, give --target"
            raise InputError(
                f"this cluster has no {kind}, so there is no operator to judge. {advice}"
            )
        return Target(options, scratch)
    if options.chart or options.values or options.settings or options.applied:
        raise InputError(
            f"refusing to replace the operator in {survey.namespace}, which this run did not "
            "install: leave out --chart, --values, --set and --apply to judge it as it is"
        )
    if not config.option.target:
        options = replace(options, target=target_found("nvidia", survey.deployment))
    return InstalledTarget(options, survey.policy, survey.serves_drivers)


def _check_options(config: pytest.Config, options: TargetOptions) -> None:
    option = config.option
    writes = option.allow_probes or option.allow_disruptive
    mistakes = {
        "--allow-disruptive needs --node-selector, to say which nodes it may disturb": (
            option.allow_disruptive and not (option.node_selector or "").strip()
        ),
        "--node-selector needs --allow-probes or --allow-disruptive": (
            option.node_selector is not None and not writes
        ),
        "--node-selector is empty": option.node_selector is not None
        and not option.node_selector.strip(),
        "--driver-versions and --reboot-command need --allow-disruptive": (
            (option.driver_versions or option.reboot_command) and not option.allow_disruptive
        ),
        "`watch` never writes: leave out --allow-probes and --allow-disruptive": option.watch
        and writes,
        "--seconds and --until-settled are for `watch`": (
            (option.seconds or option.until_settled) and not option.watch
        ),
        "an existing cluster takes one process: leave out -n": getattr(option, "numprocesses", 0),
        "--defect, --operator-image and --operator-mount need a cluster of the harness's own": (
            options.defects or options.operator_image or options.operator_mounts
        ),
    }
    if mistake := next((text for text, is_made in mistakes.items() if is_made), None):
        raise InputError(mistake)


@contextmanager
def _client(connection: Connection) -> Iterator[Client]:
    client = Client(connection)
    try:
        yield client
    finally:
        client.close()


def _versions(text: str) -> list[str]:
    versions = [each.strip() for each in text.split(",")]
    if len(versions) != 2 or len(set(versions) - {""}) != 2:
        raise InputError(f"--driver-versions {text}: give two different versions, as A,B")
    return versions


def _reboot_command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"--reboot-command: {error}") from None
    if "{node}" not in text:
        raise InputError("--reboot-command must have {node} where the node's name goes")
    if not shutil.which(words[0]):
        raise InputError(f"--reboot-command: there is no program {words[0]}")
    return words


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise argparse.ArgumentTypeError(f"expected a number above 0, found '{text}'")
    return seconds

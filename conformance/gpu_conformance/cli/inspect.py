"""`inspect`: verdicts from a dump, with no cluster."""

import secrets
import shlex
from datetime import UTC, datetime
from pathlib import Path

from gpu_conformance.checks.as_found import claims_as_found
from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history.dumps import read_dump, snapshots
from gpu_conformance.history.entries import History
from gpu_conformance.history.files import entry_line, header_line
from gpu_conformance.kube.objects import Obj
from gpu_conformance.plugin.markers import check_known
from gpu_conformance.redaction.evidence import redacted_foreign_object
from gpu_conformance.report import folder, terminal
from gpu_conformance.report.facts import RunFacts, harness_version, known_fields
from gpu_conformance.report.known_failures import KnownFailures, check_ids, load_known_failures
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.survey import DAMAGE
from gpu_conformance.report.writers import write_reports
from gpu_conformance.scenario import dump
from gpu_conformance.target.file import TargetFile, bundled_targets
from gpu_conformance.tools.memory import collecting_no_garbage


@collecting_no_garbage()
def inspect(
    *paths: Path,
    target: str | None = None,
    requirement: tuple[str, ...] = (),
    known_failures: Path | None = None,
    report_dir: Path | None = None,
) -> int:
    """Judge a snapshot, or what kubectl printed of a cluster.

    Example: gpu-conformance inspect must-gather/

    Parameters
    ----------
    paths
        Snapshots, files with the output of `kubectl get -o yaml` or `-o json`, or folders of them.
    target
        A name or a file. Default: the bundled one whose resources the dump has.
    requirement
        Judge only this one. May be repeated.
    known_failures
        A file of failures that leave the exit status at 0.
    report_dir
        Where to write the report. Default: a fresh folder under reports/.
    """
    if not paths:
        raise InputError(
            "name the files or folders of a dump. See `gpu-conformance inspect --help`."
        )
    for id_ in (ids := [*dict.fromkeys(map(str.upper, requirement))] or [*claims_as_found(0)]):
        check_known("requirement that a dump can show", id_, claims_as_found(0))
    known = load_known_failures(known_failures) if known_failures else {}
    if known_failures:
        check_ids(known_failures, catalogue())
    destination = (report_dir or folder.fresh()).absolute()
    if any(destination.resolve().is_relative_to(each.resolve()) for each in paths):
        raise InputError(
            f"the report would lie within the dump, in {destination}: give --report-dir"
        )
    candidates = bundled_targets(target)
    kinds = {k.name for each in candidates for k in dump.kinds_of(vendor_named(each.dialect))}
    file, history = _history(read_dump(paths, {*kinds, snapshots.KIND}), candidates, ids)
    plan = Plan(scenarios=[PlannedScenario(name=dump.SCENARIO, requirements=ids)])
    words = [*map(str, paths), *([f"--target={target}"] if target else [])]
    with folder.owning(destination):
        folder.clear(destination, plan)
        evidence = folder.evidence_in(destination)
        _facts(file, words, known).write(evidence)
        plan.write(evidence)
        with plan.scenarios[0].path(evidence).open("wb") as stored:
            stored.write(header_line(history.header))
            stored.writelines(map(entry_line, history.entries))
        del history
        write_reports(outcome := Outcome.of(evidence), destination)
    print("\n".join(terminal.summary(outcome, destination)))
    return outcome.exit_status()


def _history(
    objects: list[Obj], candidates: list[TargetFile], ids: list[str]
) -> tuple[TargetFile, History]:
    main_kinds = [(each, vendor_named(each.dialect).kind()) for each in candidates]
    present = {each["kind"] for each in objects}
    if len(fitting := [each for each, kind in main_kinds if kind.name in present]) > 1:
        raise InputError(
            f"the dump has two operators: give --target {fitting[0].name} or {fitting[1].name}"
        )
    modes = (vendor_named(each.dialect).other_modes.items() for each in candidates)
    for mode in (
        mode for each in modes for kind, mode in each if kind.name in present and not fitting
    ):
        raise InputError(f"the operator runs in {mode} mode, which cannot be judged")
    if not fitting:
        commands = (f"`kubectl get {kind.crd_name} -A -o yaml`" for _, kind in main_kinds)
        raise InputError(
            f"the dump has no resource of an operator: add the output of {' or '.join(commands)}"
        )
    [file], salt = fitting, secrets.token_bytes(16)
    others = [each for each in objects if each["kind"] != snapshots.KIND]
    firsts = (each for each in objects if each["kind"] == snapshots.KIND)
    taken = [snapshots.contents_of(each, "the snapshot").taken for each in firsts]
    try:
        found = dump.Dump(others, vendor_named(file.dialect), file.operator.deployment)
        stored = [redacted_foreign_object(each, salt) for each in found.objects]
        return file, found.history(stored, file.dialect, ids, max(taken, default=0))
    except DAMAGE as error:
        text = f"an object of the dump is not whole, as an API server would give it: {error!r}"
        raise InputError(text) from None


def _facts(target: TargetFile, words: list[str], known: KnownFailures) -> RunFacts:
    return RunFacts(
        harness_version=harness_version(),
        began=datetime.now(UTC),
        target=target.name,
        backend=dump.BACKEND,
        defects=[],
        timeout_scale=1,
        command=shlex.join(["gpu-conformance", "inspect", *words]),
        operator_deployment=target.operator.deployment,
        free_text="digests",
        **known_fields(known),
    )

"""A new report from stored evidence."""

import shutil
from dataclasses import replace
from pathlib import Path

from gpu_conformance.checks.plan import Plan
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import InputError
from gpu_conformance.report import folder, own_files
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.older_evidence import OlderEvidence
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.writers import write_reports
from gpu_conformance.userfiles import limits


def report_again(evidence: Path, report_dir: Path) -> Outcome:
    """The folder gets a copy of the evidence, unless it is the evidence's own."""
    copy = folder.evidence_in(report_dir)
    in_place = copy.resolve() == evidence.resolve()
    if not in_place:
        refuse_overlap(evidence, report_dir)
    limits.check_line_lengths(evidence)
    facts, plan = RunFacts.read(evidence), Plan.read(evidence)
    with scratch_folder() as scratch:
        is_redacted = facts.free_text is None and OlderEvidence(facts).redact(evidence, scratch)
        outcome = Outcome.of(scratch if is_redacted else evidence)
        paths = own_files.stored(outcome.evidence)
        with folder.owning(report_dir):
            if not in_place:
                folder.clear(report_dir, plan)
            elif is_redacted:
                for draft in set(own_files.evidence(copy, plan)) - set(own_files.stored(copy)):
                    draft.unlink()
            for path in paths if is_redacted or not in_place else ():
                draft = shutil.copyfile(path, copy / f"{path.name}.draft")
                draft.replace(copy / path.name)
            write_reports(outcome, report_dir)
    return replace(outcome, evidence=copy)


def refuse_overlap(source: Path, report_dir: Path) -> None:
    given, chosen = source.resolve(), report_dir.resolve()
    if given.is_relative_to(chosen) or chosen.is_relative_to(given):
        raise InputError(
            f"--report-dir {report_dir} and the input {source} lie one within the other: "
            "give another folder"
        )

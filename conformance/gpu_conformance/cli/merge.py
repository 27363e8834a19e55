"""`merge`: one report from the shards of a run."""

from pathlib import Path

from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import InputError
from gpu_conformance.report import folder, terminal
from gpu_conformance.report.judging_again import refuse_overlap, report_again
from gpu_conformance.report.merging import merge_evidence


def merge(*reports: Path, report_dir: Path | None = None) -> int:
    """Make one report of the reports of `run --shard`.

    Example: gpu-conformance merge shard-1 shard-2 --report-dir nightly

    Parameters
    ----------
    reports
        Their report folders, which are only read.
    report_dir
        Where to write the report. Default: a fresh folder under reports/.
    """
    if not reports:
        raise InputError("name the shards' report folders. See `gpu-conformance merge --help`.")
    destination = (report_dir or folder.fresh()).absolute()
    for each in reports:
        refuse_overlap(each, destination)
    with scratch_folder() as scratch:
        merge_evidence(list(map(folder.evidence_in, reports)), scratch)
        outcome = report_again(scratch, destination)
    print("\n".join(terminal.summary(outcome, destination)))
    return outcome.exit_status()

"""`verify`: checking a bundle, with no cluster."""

from pathlib import Path

from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.report.certification.bundle import sha256
from gpu_conformance.report.certification.verification import verify_bundle
from gpu_conformance.report.judging_again import report_again
from gpu_conformance.report.text import one_line

_MOST_PROBLEMS = 30
_LIMITS = (
    "This shows that the verdicts follow from the evidence in the bundle. It cannot show that\n"
    "the evidence was recorded and not made up, which software really ran, or who ran it."
)


def verify(bundle: Path, /, *, report_dir: Path | None = None) -> int:
    """Check a bundle's hashes, and judge its evidence again.

    Parameters
    ----------
    bundle
        The zip file that `certify` wrote.
    report_dir
        Also write the reports that its evidence gives, for reading.
    """
    with scratch_folder() as scratch:
        found = verify_bundle(bundle, scratch / "bundle")
        if report_dir and found.outcome:
            destination = report_dir.absolute()
            report_again(found.outcome.evidence, destination)
            print(f"report: {one_line(str(destination / 'report.html'))}")
    print(f"bundle: {one_line(str(bundle))}, sha256:{sha256(bundle)}")
    if found.problems or not found.certificate:
        print("does not verify:", *found.problems[:_MOST_PROBLEMS], sep="\n    ")
        if len(found.problems) > _MOST_PROBLEMS:
            print(f"    and {len(found.problems) - _MOST_PROBLEMS} more")
        return 1
    print(*found.certificate.lines(), _LIMITS, sep="\n")
    print("verified: certified" if found.certificate.certified else "intact, but not certified")
    return int(not found.certificate.certified)

"""`verify`: checking a bundle, with no cluster."""

from pathlib import Path

from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.report.certification.bundle import sha256
from gpu_conformance.report.certification.verification import verify_bundle
from gpu_conformance.report.judging_again import report_again
from gpu_conformance.report.text import one_line


def verify(bundle: Path, /, *, report_dir: Path | None = None, at_least: str | None = None) -> int:
    """Check a bundle's hashes, and judge its evidence again.

    Parameters
    ----------
    bundle
        The zip file that `certify` wrote.
    report_dir
        Also write the reports that its evidence gives, for reading.
    at_least
        Refuse a bundle that was made by a release older than this one. Example: 0.3.0.
    """
    with scratch_folder() as scratch:
        found = verify_bundle(bundle, scratch / "bundle", at_least)
        print(*found.lines(), sep="\n")
        if report_dir and found.outcome:
            destination = report_dir.absolute()
            report_again(found.outcome.evidence, destination)
            print(f"report: {one_line(str(destination / 'report.html'))}")
    print(f"bundle: {one_line(str(bundle))}, sha256:{sha256(bundle)}")
    if found.problems or not found.certificate:
        print("refused")
        return 1
    print("verified: certified" if found.certificate.certified else "not certified")
    return int(not found.certificate.certified)

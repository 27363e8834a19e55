"""`verify`: checking a bundle, with no cluster."""

from pathlib import Path

from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification.bundle import sha256
from gpu_conformance.report.certification.published import Published, is_signed
from gpu_conformance.report.certification.verification import verify_bundle
from gpu_conformance.report.judging_again import report_again
from gpu_conformance.report.text import one_line


def verify(
    bundle: Path,
    /,
    *,
    certificate: Path | None = None,
    signature: Path | None = None,
    key: Path | None = None,
    report_dir: Path | None = None,
    at_least: str | None = None,
) -> int:
    """Check a bundle's hashes, and judge its evidence again.

    Example: gpu-conformance verify acme.zip --certificate acme.certificate.yaml

    Parameters
    ----------
    bundle
        The zip file that `certify` wrote.
    certificate
        Also check that this published certificate is the bundle's.
    signature
        A detached signature of the certificate, or of the bundle if no certificate is given.
    key
        The signer's public key, in PEM.
    report_dir
        Also write the reports that its evidence gives, for reading.
    at_least
        Refuse a bundle that was made by a release older than this one. Example: 0.3.0.
    """
    if bool(signature) != bool(key):
        raise InputError("give --signature and --key together")
    with scratch_folder() as scratch:
        found, signed = verify_bundle(bundle, scratch / "bundle", at_least), certificate or bundle
        if certificate and found.certificate and found.outcome:
            earned = Published.of(found.certificate, found.outcome.report.run, bundle)
            found.problems.extend(earned.differences(certificate))
        if signature and key and not is_signed(signed, signature, key):
            found.problems.append(f"{signature.name} is no signature of {signed.name} by that key")
        print(*found.lines(), sep="\n")
        for checked in filter(None, [] if found.problems else [certificate, signature]):
            print(f"checked: {one_line(str(checked))}")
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

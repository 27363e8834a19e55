"""Holding all that a bundle says against what its evidence gives when it is judged again."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import InvalidVersion, Version

from gpu_conformance.errors import InputError, TooLarge
from gpu_conformance.report import folder
from gpu_conformance.report.certification import bundle
from gpu_conformance.report.certification.certificate import Certificate, assess
from gpu_conformance.report.certification.cross_check import cross_check
from gpu_conformance.report.certification.differences import Differences
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import counted, one_line, some

_MOST_PROBLEMS = 30
_CHECKED = (
    "checked: the hashes, and that the verdicts and the certificate follow from the evidence",
    "not checked: that the evidence was recorded and not made up, what really ran, and who ran it",
)


@dataclass(frozen=True)
class Verification:
    problems: list[str]
    # What the evidence gives, whatever the bundle says. None if it cannot be judged.
    certificate: Certificate | None = None
    outcome: Outcome | None = None
    # Parts of the bundle that are neither vouched for nor held against it.
    unchecked: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        if self.certificate and not self.problems:
            yield from (*self.certificate.lines(), *_CHECKED)
            yield from (one_line(f"not checked: {part}") for part in self.unchecked)
            return
        if self.certificate:
            yield self.certificate.catalogue()
        yield "does not verify:"
        yield from (one_line(f"    {problem}") for problem in self.problems[:_MOST_PROBLEMS])
        if len(self.problems) > _MOST_PROBLEMS:
            yield f"    and {len(self.problems) - _MOST_PROBLEMS} more"


def verify_bundle(path: Path, scratch: Path, at_least: str | None = None) -> Verification:
    oldest = None if at_least is None else _release_number(at_least)
    try:
        manifest = bundle.unpack(path, scratch)
    except bundle.Damaged as error:
        return Verification([str(error)])
    problems = list(bundle.hash_problems(path, manifest, scratch))
    try:
        return _judged_again(scratch, manifest.certificate, problems, oldest)
    except (TooLarge, MemoryError):
        raise
    except InputError as error:
        return Verification([*problems, str(error).replace(f"{scratch}/", "")])
    except Exception as error:
        # Evidence that was made up can trip the judge in any way.
        return Verification([*problems, f"it cannot be judged: {error!r}"])


def _release_number(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        known = ", ".join(Release.versions())
        raise InputError(f"--at-least {text!r} is no release: give one such as {known}") from None


def _judged_again(
    unpacked: Path, claimed: Certificate, problems: list[str], at_least: Version | None
) -> Verification:
    outcome = Outcome.of(folder.evidence_in(unpacked))
    version = outcome.report.run.harness_version
    release = Release.named(version)
    if unknown := set(claimed.asked) - set(release.profiles()):
        return Verification([*problems, f"it asks for {counted(len(unknown), 'unknown profile')}"])
    findings = cross_check(outcome, release)
    certificate = assess(outcome, release, claimed.asked, findings)
    if at_least and Version(version) < at_least:
        problems.append(f"it was made under release {version}, which is older than {at_least}")
    granted = {each.name for each in claimed.profiles if each.certified}
    if withdrawn := [p for p in certificate.profiles if p.name in granted and not p.certified]:
        problems += certificate.reasons
        problems += (f"{each.name}: {reason}" for each in withdrawn for reason in each.reasons)
    problems += findings.inconsistencies

    differences = Differences(is_of_this_release=version == harness_version())
    differences.in_manifest(json.loads((unpacked / bundle.MANIFEST).read_bytes()), certificate)
    differences.in_report(json.loads((unpacked / bundle.REPORT).read_bytes()), outcome.report)
    unchecked = []
    if differences.reworded:
        unchecked.append(
            f"text that this release would word otherwise, or that was edited, in "
            f"{some(differences.reworded, 3)}. Read the reports that --report-dir writes instead"
        )
    if findings.other_files:
        unchecked.append(
            f"{counted(len(findings.other_files), 'file')} in evidence/ of no scenario"
        )
    problems = list(dict.fromkeys([*problems, *differences.problems]))
    return Verification(problems, certificate, outcome, unchecked)

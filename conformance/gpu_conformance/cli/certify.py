"""`certify`: a run, its assessment, and the bundle."""

import os
import zipfile
from pathlib import Path

import pytest

from gpu_conformance.cli.arguments import Parser
from gpu_conformance.cli.run import OwningListener, play
from gpu_conformance.errors import InputError
from gpu_conformance.report.certification import bundle
from gpu_conformance.report.certification.certificate import assess
from gpu_conformance.report.certification.published import Published, check_replaceable
from gpu_conformance.report.certification.release import CORE, Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.text import one_line


class _Listener(OwningListener):
    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        if config.option.pause_on_failure:
            raise pytest.UsageError("certify cannot pause: nobody may touch its cluster")
        if config.option.shard:
            raise pytest.UsageError("certify cannot --shard: a bundle is of one whole run")
        if config.option.keep_text:
            raise pytest.UsageError("certify cannot --keep-text: a bundle is for others to read")


def certify(*arguments: str) -> int:
    release = Release.named(harness_version())
    own, for_run = _parser(release).parse_known_args(arguments)
    output = own.output.expanduser()
    _check_writable(output)
    check_replaceable(output)
    if own.profile:
        profiles = (CORE, *own.profile)
        for_run += [
            f"--requirement={id_}"
            for id_, each in release.requirements.items()
            if each.profile in profiles
        ]
    listener = _Listener()
    status = play(for_run, listener)
    with listener.ownership:
        if listener.outcome is None:
            return status or pytest.ExitCode.NO_TESTS_COLLECTED
        certificate = assess(listener.outcome, release, own.profile)
        bundle.write(listener.outcome.evidence.parent, certificate, output)
    short, badge = Published.of(certificate, listener.outcome.report.run, output).write(output)
    print("", *certificate.lines(), sep="\n")
    print(f"certificate: {one_line(str(short))}\nbadge: {one_line(str(badge))}")
    print(f"bundle: {one_line(str(output))}, sha256:{bundle.sha256(output)}")
    print("certified" if certificate.certified else "not certified")
    if certificate.certified:
        return 0
    return status if status == pytest.ExitCode.INTERRUPTED else 1


def _parser(release: Release) -> Parser:
    parser = Parser(
        "certify",
        "Play the suites, say which profiles they certify, and write one zip file, with a "
        "certificate and a badge beside it. --submitter TEXT and --platform TEXT say who "
        "certifies, and on what.",
        example="gpu-conformance certify --target nvidia --chart CHART --output nvidia.zip",
    )
    parser.add_argument("--output", metavar="BUNDLE", type=Path, required=True, help="the zip file")
    parser.add_argument(
        "--profile",
        action="append",
        default=[],
        choices=release.profiles(),
        help="play only core and this profile, and demand both (repeatable). "
        "Default: play everything, and demand core",
    )
    return parser


def _check_writable(output: Path) -> None:
    """Refuses a bad output path before the run, which takes minutes."""
    if output.exists() and not (output.is_file() and _may_be_replaced(output)):
        raise InputError(f"{output} exists and is no bundle: give --output another file name")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error}") from error
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"cannot write {output}: its folder is not writable")


def _may_be_replaced(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return {bundle.MANIFEST, "report.json"} <= set(archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return file.stat().st_size == 0

"""Holding all that a bundle says against what its evidence gives when it is judged again."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_conformance.errors import InputError, TooLarge
from gpu_conformance.report import folder
from gpu_conformance.report.certification import bundle
from gpu_conformance.report.certification.certificate import Certificate, assess, omissions
from gpu_conformance.report.certification.release import Release
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.text import one_line

# A later release may word these differently.
_WORDING = frozenset({"message", "claim", "ground", "repeat", "events", "reasons"})


@dataclass(frozen=True)
class Verification:
    problems: list[str]
    # What the evidence gives, whatever the bundle says. None if it cannot be judged.
    certificate: Certificate | None = None
    outcome: Outcome | None = None


def verify_bundle(path: Path, scratch: Path) -> Verification:
    try:
        manifest = bundle.unpack(path, scratch)
    except bundle.Damaged as error:
        return Verification([one_line(str(error))])
    problems = list(bundle.hash_problems(path, manifest, scratch))
    try:
        outcome = Outcome.of(folder.evidence_in(scratch))
        release = Release.named(outcome.report.run.harness_version)
        certificate = assess(outcome, release, manifest.certificate.asked)
        problems += omissions(outcome, release)
        said = json.loads((scratch / "report.json").read_bytes())
        problems += _report_differences(said, outcome)
        said = manifest.certificate.model_dump(mode="json")
        problems += _differences("the certificate", said, certificate.model_dump(mode="json"))
    except (TooLarge, MemoryError):
        raise
    except InputError as error:
        return Verification([*problems, one_line(str(error).replace(f"{scratch}/", ""))])
    except Exception as error:
        # Evidence that was made up can trip the judge in any way.
        return Verification([*problems, one_line(f"it cannot be judged: {error!r}")])
    return Verification(list(map(one_line, problems)), certificate, outcome)


def _report_differences(said: dict[str, Any], outcome: Outcome) -> Iterator[str]:
    found = outcome.report.model_dump(mode="json", by_alias=True)
    said_results = {result["id"]: result for result in said["results"]}
    results = {result["id"]: result for result in found.pop("results")}
    if len(said_results) < len(said["results"]):
        yield "report.json has two results for one requirement"
    for id_ in dict.fromkeys([*results, *said_results]):
        if id_ not in said_results:
            yield f"report.json leaves out {id_}, for which the evidence gives a verdict"
        elif id_ not in results:
            yield f"report.json has {id_}, for which there is no evidence"
        else:
            always = {"verdict": None, "modelled": None, "level": None}
            yield from _differences(f"report.json: {id_}", always | said_results[id_], results[id_])
    if outcome.report.run.harness_version != harness_version():
        # This release may make more of the same histories. The grade is still compared.
        del found["cluster"]
    yield from _differences("report.json", said, found)


def _differences(where: str, said: Any, found: Any) -> Iterator[str]:
    """Only in fields that both have: an earlier release wrote fewer."""
    if isinstance(said, dict) and isinstance(found, dict):
        for key in (key for key in found if key in said and key not in _WORDING):
            yield from _differences(f"{where}: {key}", said[key], found[key])
    elif isinstance(said, list) and isinstance(found, list) and len(said) == len(found):
        for number, (one, other) in enumerate(zip(said, found, strict=True)):
            name = isinstance(other, dict) and (other.get("name") or other.get("scenario"))
            yield from _differences(f"{where}: {name or number}", one, other)
    elif said != found:
        yield f"{where} is {_brief(said)}, but the evidence gives {_brief(found)}"


def _brief(value: Any) -> str:
    return f"a list of {len(value)}" if isinstance(value, list) else json.dumps(value)[:200]

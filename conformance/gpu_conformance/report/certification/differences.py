"""Where a bundle's report and manifest differ from those that its evidence gives.

The bundle's own text is never repeated: a reader could take it for a finding of `verify`.
"""

import json
from typing import Any, get_args

from gpu_conformance.checks.judge import Verdict
from gpu_conformance.checks.rules import RULES
from gpu_conformance.report.certification.certificate import Certificate
from gpu_conformance.report.document import Grade, Report
from gpu_conformance.report.text import counted

# A later release may word these differently, or make more of the same histories.
_WORDING = frozenset({"message", "claim", "ground", "repeat", "events", "reasons", "cluster"})
# Every release wrote these. Others may be missing from the bundle of an earlier one.
_ALWAYS_THERE = frozenset({"verdict", "modelled", "level", "certified", "grade", "profiles"})
_OUR_WORDS = (*get_args(Verdict), *get_args(Grade), "MUST", "SHOULD", "fake", "none")


class Differences:
    def __init__(self, is_of_this_release: bool) -> None:
        self.problems: list[str] = []
        # Where an earlier release's wording differs, which cannot be told from an edit.
        self.reworded: list[str] = []
        self._is_exact = is_of_this_release

    def in_report(self, said: dict[str, Any], report: Report) -> None:
        found = report.model_dump(mode="json", by_alias=True)
        said_results = {result["id"]: result for result in said["results"]}
        results = {result["id"]: result for result in found["results"]}
        if len(said_results) < len(said["results"]):
            self.problems.append("report.json has two results for one requirement")
        if not self._is_exact:
            for id_ in RULES.keys() & said_results.keys() & results.keys():
                said_results[id_] = _without_empty_passes(said_results[id_], results[id_])
        if extra := said_results.keys() - results.keys():
            self.problems.append(
                f"report.json has {counted(len(extra), 'result')} with no evidence"
            )
        for id_, result in results.items():
            if id_ in said_results:
                self._compare(f"report.json: {id_}", said_results[id_], result)
            else:
                text = f"report.json leaves out {id_}, for which the evidence gives a verdict"
                self.problems.append(text)
        self._compare("report.json", said | {"results": []}, found | {"results": []})

    def in_manifest(self, said: dict[str, Any], certificate: Certificate) -> None:
        if said.keys() - {"schema", "certificate", "files"}:
            self.problems.append("the manifest has a field that the harness does not write")
        self._compare("the certificate", said["certificate"], certificate.model_dump(mode="json"))

    def _compare(self, where: str, said: Any, found: Any) -> None:
        if isinstance(said, dict) and isinstance(found, dict):
            self._compare_fields(where, said, found)
        elif isinstance(said, list) and isinstance(found, list) and len(said) == len(found):
            for number, (one, other) in enumerate(zip(said, found, strict=True)):
                name = isinstance(other, dict) and (other.get("name") or other.get("scenario"))
                self._compare(f"{where}: {name or number}", one, other)
        elif said != found:
            gives = f"the evidence gives {_brief(found) or json.dumps(found)[:200]}"
            self.problems.append(f"{where} is {_brief(said) or 'other text'}, but {gives}")

    def _compare_fields(self, where: str, said: dict[str, Any], found: dict[str, Any]) -> None:
        if said.keys() - found.keys():
            self.problems.append(f"{where} has a field that the evidence does not give")
        is_good = found.get("verdict") == "pass" or found.get("certified")
        for key, value in found.items():
            if key not in said:
                if self._is_exact or key in _ALWAYS_THERE:
                    self.problems.append(f"{where} lacks its {key}")
            elif self._is_exact or key not in _WORDING or (is_good and not value):
                # No release gives a message with a plain pass, so an old bundle has none either.
                self._compare(f"{where}: {key}", said[key], value)
            elif said[key] != value:
                self.reworded.append(f"{where}: {key}")


def _without_empty_passes(said: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """Before 0.3.0, a rule also passed in scenarios that had nothing for it to examine."""
    examined = {case["scenario"] for case in found["cases"]}
    cases = [c for c in said["cases"] if c["verdict"] != "pass" or c["scenario"] in examined]
    return said | {"cases": cases} if cases or said["verdict"] != "pass" else found


def _brief(value: Any) -> str | None:
    """A short form of the value. None for free text, which must not be shown."""
    if isinstance(value, list | dict):
        return f"a {'list' if isinstance(value, list) else 'mapping'} of {len(value)}"
    is_free = isinstance(value, str) and value not in _OUR_WORDS
    return None if is_free else json.dumps(value)[:200]

"""For this project's developers: `python -m gpu_conformance.cli.regenerate [REPORT...]`.

It rewrites the three files that follow from the suites and the report's shape. A scenario whose
expectations may have changed is learnt from the report folders given, or else played.
"""

import ast
import contextlib
import hashlib
import io
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.rules import RULES
from gpu_conformance.cli import catalogue as catalogue_page
from gpu_conformance.cli.run import play
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import HarnessError
from gpu_conformance.fleet.promises import PROMISES
from gpu_conformance.history.files import read_history
from gpu_conformance.paths import bundled
from gpu_conformance.plugin.fixture_names import CLUSTER, INSTALLATION
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.report.certification import grades
from gpu_conformance.report.certification.release import (
    FOLDER,
    KnownInvariant,
    KnownRequirement,
    KnownScenario,
    Release,
    expectations_to_demand,
)
from gpu_conformance.report.document import Report
from gpu_conformance.report.facts import harness_version
from gpu_conformance.report.folder import evidence_in


class _Collector:
    def __init__(self) -> None:
        self.scenarios: dict[str, KnownScenario] = {}
        self.tests: dict[str, str] = {}

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            scenario = item.stash[SCENARIO]
            # A scenario that only looks is never skipped whole, only requirement by requirement.
            fixtures = getattr(item, "fixturenames", ())
            only_looks = INSTALLATION in fixtures and CLUSTER not in fixtures
            only_on_existing = item.path.parent == bundled("suites", "existing")
            self.scenarios[scenario.name] = KnownScenario(
                requirements=sorted(scenario.requirements),
                features=[] if only_looks else sorted(scenario.needs & {*grades.FEATURES}),
                promises=sorted(scenario.needs & PROMISES.keys()),
                grades=grades.able_to_play(scenario.needs, only_looks, only_on_existing),
                source=_fingerprint(item.path),
                expectations={},
            )
            if not only_on_existing:
                self.tests[scenario.name] = f"{item.path}::{item.name}"


def present_release() -> tuple[Release, dict[str, str]]:
    """With the stored expectations that still hold; and the tests that can teach the rest."""
    collector = _Collector()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = play(["--collect-only", "--backend=existing", "-n0", "--capture=no"], collector)
    if status:
        raise HarnessError(f"the suites cannot be collected:\n{output.getvalue()}")
    stored = Release.named(harness_version()) if _release_file().exists() else Release()
    for name, scenario in collector.scenarios.items():
        if (old := stored.scenarios.get(name)) and old.source == scenario.source:
            scenario.expectations = old.expectations
    scenarios = dict(sorted(collector.scenarios.items()))
    requirements = {
        each.id: KnownRequirement(
            profile=grades.profile_of(each),
            promise=each.promise,
            grades=grades.demanding(
                each, {g for s in scenarios.values() if each.id in s.requirements for g in s.grades}
            ),
        )
        for each in catalogue().values()
        if each.level == "MUST"
    }
    invariants = {
        id_: KnownInvariant(checker=rule.claim.checker, backends=["embedded"])
        for id_, rule in RULES.items()
    }
    release = Release(requirements=requirements, invariants=invariants, scenarios=scenarios)
    return release, collector.tests


def unlearnt(release: Release, tests: dict[str, str]) -> list[str]:
    return [name for name in tests if not release.scenarios[name].expectations]


def generated_files(release: Release) -> dict[Path, str]:
    schema = Report.model_json_schema(by_alias=True, mode="serialization")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
    return {
        _release_file(): release.model_dump_json(by_alias=True, indent=1) + "\n",
        bundled("docs", "reference", "requirements.md"): catalogue_page.page(release),
        bundled("docs", "report.schema.json"): json.dumps(schema, indent=1) + "\n",
    }


def main(reports: Sequence[str]) -> int:
    release, tests = present_release()
    for report in reports:
        _learn(release, unlearnt(release, tests), Path(report))
    if stale := unlearnt(release, tests):
        with scratch_folder() as scratch:
            play(["--gpus=fake", f"--report-dir={scratch}", *(tests[name] for name in stale)])
            _learn(release, stale, scratch)
    for path, text in generated_files(release).items():
        path.write_text(text, encoding="utf-8")
    if stale := unlearnt(release, tests):
        print(f"name the folder of a report that played these in full: {', '.join(stale)}")
    return int(bool(stale))


def _learn(release: Release, names: list[str], report: Path) -> None:
    for name in names:
        path = PlannedScenario(name=name, requirements=[]).path(evidence_in(report))
        history = read_history(path) if path.exists() else None
        if history and [end.data for end in history.of_type("end")] == [{"trouble": None}]:
            known = release.scenarios[name]
            # The rules that it does not serve are listed once, for the whole release.
            known.expectations = {
                key: count
                for key, count in expectations_to_demand(history).items()
                if key.partition(" ")[0] in known.requirements
            }


def _fingerprint(suite: Path) -> str:
    calls = _expect_calls(ast.parse(suite.read_text(encoding="utf-8")))
    return hashlib.sha256("\n".join(calls).encode()).hexdigest()[:12]


def _expect_calls(tree: ast.AST) -> Iterator[str]:
    """Calls of `expect`, and of helpers that are handed it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            call = ast.unparse(node)
            is_handed = "expect" in map(ast.unparse, node.args)
            expects = call.startswith(("expect.", "installation.check"))
            if is_handed or (expects and not call.startswith("expect.given")):
                yield call


def _release_file() -> Path:
    return FOLDER / f"{harness_version()}.json"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The bundle in which 0.2.0 certified the reference operator. See `golden/README.md`."""

import json
import re
import zipfile

from support_released import GOLDEN, as_corrected, cases_of, harness, report_in

BUNDLE = GOLDEN / "certified.zip"
PROFILES = """
    core driver-pools mig precompiled vm-workloads custom-repositories operator-upgrade
"""


def test_the_released_bundle_verifies_with_its_grade_profiles_and_verdicts(tmp_path):
    with zipfile.ZipFile(BUNDLE) as bundle:
        released = cases_of(json.loads(bundle.read("report.json")))

    done = harness("verify", BUNDLE, "--report-dir=report", cwd=tmp_path)

    assert done.returncode == 0, done.stdout
    assert re.findall(r"([\w-]+): certified \(", done.stdout) == PROFILES.split()
    report = report_in(tmp_path / "report")
    assert (report["grade"], report["verdict"]) == ("simulated", "pass")
    assert cases_of(report) == as_corrected(released, tmp_path / "report/evidence")

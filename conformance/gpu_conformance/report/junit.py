"""`junit.xml`: a test case for each requirement, red just where the exit status is."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpu_conformance.report import wording
from gpu_conformance.report.document import Report, Result


def render(report: Report) -> str:
    root = Element("testsuites", name="gpu-conformance")
    seconds = {scenario.name: scenario.seconds for scenario in report.scenarios}
    facts = wording.tested(report) | {"Partial": str(report.partial).lower()}
    for name, results in report.by_suite().items():
        began = f"{report.run.began:%Y-%m-%dT%H:%M:%S}"
        suite = SubElement(root, "testsuite", name=name, timestamp=began)
        properties = SubElement(suite, "properties")
        for label, text in facts.items():
            SubElement(properties, "property", name=label, value=text)
        for result in results:
            _add_case(suite, result, sum(seconds[case.scenario] for case in result.cases))
        played = {case.scenario for result in results for case in result.cases}
        _add_totals(suite, sum(seconds[scenario] for scenario in sorted(played)))
    _add_totals(root, sum(seconds.values()))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_case(suite: Element, result: Result, seconds: float) -> None:
    name = f"{result.id}: {result.claim}"
    case = SubElement(suite, "testcase", classname=result.suite, name=name, time=f"{seconds:.3f}")
    headline = result.message.partition("\n")[0]
    if result.verdict == "inconclusive":
        verdict = SubElement(case, "error", type="inconclusive", message=headline)
    elif result.counts_against:
        verdict = SubElement(case, "failure", type=result.level, message=headline)
    elif result.modelled and result.verdict != "skip":
        verdict = SubElement(case, "skipped", message=f"modelled {result.verdict}")
    elif result.verdict == "fail":
        verdict = SubElement(case, "skipped", message=f"known failure: {result.known_failure}")
    elif result.verdict == "skip":
        verdict = SubElement(case, "skipped", message=headline)
    if result.is_bad:
        verdict.text = wording.bug_report(result)


def _add_totals(element: Element, seconds: float) -> None:
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
    element.set("time", f"{seconds:.3f}")

"""`junit.xml`: a test case for each requirement, red just where the exit status is."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpu_conformance.report import wording
from gpu_conformance.report.document import Report, Result


def render(report: Report) -> str:
    root = Element("testsuites", name="gpu-conformance")
    seconds = _shares(report)
    facts = wording.tested(report) | {"Partial": str(report.partial).lower()}
    for name, results in report.by_suite().items():
        began = f"{report.run.began:%Y-%m-%dT%H:%M:%S}"
        suite = SubElement(root, "testsuite", name=name, timestamp=began)
        properties = SubElement(suite, "properties")
        for label, text in facts.items():
            SubElement(properties, "property", name=label, value=text)
        for result in results:
            _add_case(suite, result, seconds[result.id])
        _add_totals(suite, sum(seconds[result.id] for result in results))
    _add_totals(root, sum(seconds.values()))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _shares(report: Report) -> dict[str, float]:
    """They add up to the run's time, though scenarios overlap and serve several requirements."""
    spans = [(each.began, each.began + each.seconds) for each in report.scenarios if each.began]
    lasted = max((end for _, end in spans), default=0) - min(spans, default=(0, 0))[0]
    played = sum(each.seconds for each in report.scenarios)
    sharing = Counter(case.scenario for result in report.results for case in result.cases)
    scale = min(1, lasted / played) if played else 0
    part = {s.name: scale * s.seconds / max(1, sharing[s.name]) for s in report.scenarios}
    return {r.id: round(sum(part[case.scenario] for case in r.cases), 3) for r in report.results}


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

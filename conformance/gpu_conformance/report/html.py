"""`report.html`: one file with no script, which loads nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpu_conformance.report import wording
from gpu_conformance.report.document import COLUMNS, Report
from gpu_conformance.report.failures import FailureViews


def render(report: Report, failures: FailureViews) -> str:
    return page("report.html", report=report, failures=failures, wording=wording, columns=COLUMNS)


def page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("gpu_conformance.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**values)

"""The free text that the user supplied for a target, as opposed to the chart's or the harness's."""

import os
from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.kube.schemas import choices_in
from gpu_conformance.paths import bundled
from gpu_conformance.redaction.command import free_text_in_command, is_address
from gpu_conformance.redaction.digests import Digests
from gpu_conformance.redaction.fields import FieldPath, free_text_in, is_free
from gpu_conformance.target.file import TargetFile, load_target
from gpu_conformance.target.prepared import Target

Found = tuple[FieldPath, str]
# Not all of a chart's folder: users keep values files of their own in it.
_OF_THE_CHART = ("values.yaml", "values.schema.json", "templates/**/*", "crds/**/*")


def digests_for(target: Target, command: str, salt: bytes) -> Digests:
    """`command` repeats the run, and so has the options."""
    found = {*_in_file(target.file), *free_text_in(target.values), *free_text_in_command(command)}
    found.update(each for obj in target.applied for each in free_text_in(obj))
    if found and target.chart:
        found -= set(free_text_in(target.helm.defaults()))
    if found:
        for file in bundled("fixtures", "targets").glob("*.yaml"):
            found -= set(_in_file(load_target(file.stem)[0]))
    if found:
        choices = set(choices_in(target.crds()))
        found = {(path, text) for path, text in found if is_free(path) or text not in choices}
    found.update(_in_surroundings(target))
    public = _text_of(target.chart.folder) if found and target.chart else ""
    return Digests.of(salt, found, public)


def _in_file(file: TargetFile) -> Iterator[Found]:
    for values in (file.values, file.optional_values, file.older.rename):
        yield from free_text_in(values)
    yield from free_text_in({"args": file.operator.command[1:]})
    for right in file.rights:
        yield from free_text_in({"env": right.env})


def _in_surroundings(target: Target) -> Iterator[Found]:
    """What programs may quote in an error, although it is no value."""
    charts = (target.chart, target.older and target.older.chart)
    references = (*(each.reference for each in charts if each), target.file.chart or "")
    yield from ((("url",), each) for each in references if is_address(each))
    for name, value in os.environ.items():
        if name.lower().endswith("_proxy") and "@" in value:
            yield ("url",), value
    for secret in (obj for obj in target.rendered if obj["kind"] == "Secret"):
        yield from free_text_in({key: secret.get(key) for key in ("data", "stringData")})


def _text_of(chart: Path) -> str:
    files = (file for pattern in _OF_THE_CHART for file in chart.glob(pattern) if file.is_file())
    own = [file.read_text(encoding="utf-8", errors="replace") for file in files]
    return "\n".join([*own, *map(_text_of, chart.glob("charts/*/"))])

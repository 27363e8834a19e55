"""The release that a snapshot's cluster has, from which a rehearsal upgrades."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpu_conformance.errors import InputError
from gpu_conformance.history.dumps.snapshots import Snapshot
from gpu_conformance.kube.kinds import CRD
from gpu_conformance.kube.objects import Obj, name_of
from gpu_conformance.target.charts import Chart, resolve_chart
from gpu_conformance.target.file import TargetFile
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.older import OlderRelease
from gpu_conformance.target.values import Values, ValuesFile

_DIGEST = re.compile(r"hidden-[0-9a-f]{12}")


@dataclass(frozen=True)
class Sources:
    """The `--from` options."""

    chart: str | None
    version: str | None
    image: str | None


def present_release(
    snapshot: Snapshot, target: TargetFile, newer: Chart, helm: Helm, given: Sources, image: str
) -> OlderRelease:
    """`helm` and `image` are the newer release's."""
    chart = _chart(snapshot, newer, given, helm.scratch / "older-chart")
    values = with_texts_of(values_in(snapshot, target), helm.merged_values())
    own = replace(helm, chart=chart.folder, values=Values((ValuesFile.of(values),)))
    is_same = chart.digest == newer.digest and not given.image
    older = OlderRelease(target, chart, own, image, given.image, False, may_share_image=is_same)
    # Helm does not upgrade CRDs, so a cluster's are often older than its chart's.
    found = {name_of(o): o["spec"] for o in snapshot.objects if o["kind"] == CRD.name}
    older.crds = [crd | {"spec": found.get(name_of(crd), crd["spec"])} for crd in older.crds]
    return older


def values_in(snapshot: Snapshot, target: TargetFile) -> Obj:
    release = snapshot.contents.release
    return target.values if release is None or release.values is None else release.values


def with_texts_of(saved: Any, known: Any) -> Any:
    """Each digest gives way to what `known` has in its place, as if that had not changed."""
    if isinstance(saved, dict):
        known = known if isinstance(known, dict) else {}
        return {key: with_texts_of(value, known.get(key)) for key, value in saved.items()}
    if isinstance(saved, list):
        others = known if isinstance(known, list) else []
        return [with_texts_of(each, _counterpart(each, n, others)) for n, each in enumerate(saved)]
    is_hidden = isinstance(saved, str) and _DIGEST.search(saved)
    return known if is_hidden and isinstance(known, str | int | float) else saved


def hidden_paths(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from hidden_paths(each, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        yield from dict.fromkeys(found for each in value for found in hidden_paths(each, path))
    elif isinstance(value, str) and _DIGEST.search(value):
        yield path


def _counterpart(item: Any, position: int, others: list[Any]) -> Any:
    if isinstance(item, dict) and "name" in item:
        return next(
            (o for o in others if isinstance(o, dict) and o.get("name") == item["name"]), {}
        )
    return others[position] if position < len(others) else None


def _chart(snapshot: Snapshot, newer: Chart, given: Sources, into: Path) -> Chart:
    if given.chart:
        return resolve_chart(given.chart, given.version, into)
    release = snapshot.contents.release
    version = given.version or (release and release.version)
    if version and version.removeprefix("v") == newer.version.removeprefix("v"):
        return newer
    if version and not (Path(newer.reference).exists() or newer.reference.endswith(".tgz")):
        return resolve_chart(newer.reference, version, into)
    has = f"has the chart's version {version}" if version else "does not tell its chart's version"
    raise InputError(f"the snapshot {has}: give that chart with --from-chart")

"""Sentences that every form of the report shares."""

import fnmatch
import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from gpu_conformance.report.document import COLUMNS, Case, Rehearsal, Report, Result
from gpu_conformance.report.exploration import Exploration
from gpu_conformance.report.survey import SIMULATED
from gpu_conformance.report.text import counted, one_line, some

T = TypeVar("T")

GRADES = {
    "simulated": "simulated nodes under a real control plane",
    "kind": "a kind cluster with fake GPUs",
    "real": "real GPU nodes",
}
_MOST_EVENTS, _FIRST_EVENTS, _LAST_EVENTS = 16, 4, 8
_MOST_NAMES = 30
_ROUTINE = ("hold ", "release ")


def tally(report: Report) -> str:
    counts = Counter(result.column for result in report.results)
    known = sum(each.column == "fail" and not each.counts_against for each in report.results)
    parts = [
        f"{counts[column]} {column}" + (f" ({known} known)" if column == "fail" and known else "")
        for column in COLUMNS
        if counts[column]
    ]
    return ", ".join(parts) or "no requirement was selected"


def notices(report: Report) -> Iterator[str]:
    if report.run.free_text == "kept":
        yield "This report keeps free text, which may hold secrets: do not publish it."
    if report.run.shard:
        yield f"This is only shard {report.run.shard} of a run: `merge` gives the verdicts."
    if report.partial:
        done = sum(each.state in ("played", "skipped") for each in report.scenarios)
        total = counted(len(report.scenarios), "scenario")
        yield f"This report is partial: the run ended after {done} of {total}."
    ran = [each.image for each in report.cluster.containers if each.ran_as == "image"]
    for pattern in (each for each in report.run.agent_images if not fnmatch.filter(ran, each)):
        yield f"No container ran from the image for {pattern}."
    if report.run.exploration and report.run.exploration.interrupted:
        yield "The search was cut short."
    for result in report.results:
        if result.now_passes and not report.run.exploration:
            yield f"{result.id} now passes: take it off the known failures."


def failures(report: Report) -> list[Result]:
    """Those that decide the exit status come first."""
    failed = (result for result in report.results if result.verdict == "fail")
    return sorted(failed, key=lambda result: not result.counts_against)


def doubts(report: Report) -> dict[str, list[Result]]:
    """Inconclusive results by cause: one breakdown is told once."""
    return by_cause(each for each in report.results if each.verdict == "inconclusive")


def by_cause(results: Iterable[Result]) -> dict[str, list[Result]]:
    causes: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        for cause in dict.fromkeys(case.message for case in result.telling_cases):
            causes[cause].append(result)
    return causes


def bug_report(result: Result) -> str:
    lines = [f"ground: {result.ground} {result.source}".strip()]
    if result.known_failure:
        lines.append(f"known: {result.known_failure}")
    alike: dict[str, list[Case]] = defaultdict(list)
    for case in result.telling_cases:
        alike[case.message].append(case)
    for first, *rest in alike.values():
        where = first.scenario + (f", and alike in {counted(len(rest), 'other')}" if rest else "")
        lines += [f"in {where}:", textwrap.indent("\n".join(_story(first)), "  ")]
    return "\n".join([*lines, f"repeat: {result.repeat}"])


def findings(report: Report) -> Iterator[tuple[str, str]]:
    """A title and a text for each finding of `explore`."""
    for each in report.findings:
        state = "known" if each.known else "confirmed" if each.confirmed else "unconfirmed"
        parts = [each.message, "after:", textwrap.indent("\n".join(each.steps), "  ")]
        if each.known_failures:
            parts += ["to list it as known, under `failures`:"]
            parts += [textwrap.indent(each.known_failures.rstrip(), "  ")]
        yield f"Finding of {each.rule} ({state}): {each.test}", "\n".join(parts)


def rehearsals(report: Report) -> Iterator[tuple[str, str]]:
    """A title and a text for each play of `rehearse`. A later one has only what was different."""
    told: dict[str, list[str]] = {}
    for each in report.rehearsals:
        rows = {label: lines for label, lines in _course(each).items() if lines != told.get(label)}
        title = f"The upgrade of a twin of {each.size}"
        if "delayed" in each.scenario:
            title = f"{'The same' if told else title}, with the operator's writes to nodes delayed"
        told |= rows
        parts = (
            f"{label}: {lines[0]}" if len(lines) == 1 else "\n  ".join([f"{label}:", *lines])
            for label, lines in rows.items()
        )
        yield title, "\n".join(parts) or "It goes no differently."


def _course(played: Rehearsal) -> dict[str, list[str]]:
    order = ", then ".join(" and ".join(sorted(group)) for group in played.lose_driver)
    rows = {
        "Lose their driver": [f"{order}; at most {played.most_at_once} at once"] * bool(order),
        "Evicted": played.evicted,
        "Blocks": played.blocks,
        "Restart": played.restarts,
        "Different afterwards": played.differences,
        "Not reproduced": played.not_reproduced,
    }
    return {
        label: [*lines[:_MOST_NAMES], *["and more in report.json"] * (len(lines) > _MOST_NAMES)]
        or ["nothing"]
        for label, lines in rows.items()
    }


def _story(case: Case) -> Iterator[str]:
    yield case.message
    events = [f"{event.t:8.2f} s  {event.text}" for event in case.events]
    if len(events) > _MOST_EVENTS:
        # A long upgrade has dozens of holds and releases; what the cluster did matters more.
        kept = [n for n, event in enumerate(case.events) if not event.text.startswith(_ROUTINE)]
        shown = [events[n] for n in first_and_decisive(kept)]
        events = [
            *shown,
            f"{'':12}and {counted(len(events) - len(shown), 'more event')} in report.html",
        ]
    yield from events


def first_and_decisive(events: list[T]) -> list[T]:
    """The last ones brought about the state that was judged."""
    if len(events) <= _FIRST_EVENTS + _LAST_EVENTS:
        return events
    return events[:_FIRST_EVENTS] + events[-_LAST_EVENTS:]


def tested(report: Report) -> dict[str, str]:
    """What was tested, as labelled lines. One with nothing to say is left out."""
    run, cluster = report.run, report.cluster
    chart = run.chart
    aids = sum(scenario.wake_ups for scenario in report.scenarios)
    replaced = defaultdict(list)
    for path, name in ((p, each.name) for each in report.scenarios for p in each.replaced_values):
        replaced[path].append(name)
    rows = {
        "Target": run.target,
        "Vendor, as stated": ", ".join(filter(None, (run.vendor.name, run.vendor.contact))),
        "Submitter, as stated": run.submitter,
        "Platform, as stated": run.platform,
        "Planted defects": ", ".join(run.defects),
        "Features": ", ".join(run.features),
        "Chart": f"{chart.name} {chart.version} from {chart.reference}, {chart.digest}"
        if chart
        else "",
        "Operator": _operator(report),
        "Laid over the image": ", ".join(run.operator_mounts),
        "Values": json.dumps(run.values, ensure_ascii=False) if run.values else "",
        "Values that scenarios replaced": "; ".join(
            f"{path} in {some(names, 3)}" for path, names in sorted(replaced.items())
        ),
        "Namespace": run.namespace,
        "Made before the install": some(run.applied, _MOST_NAMES),
        "Grade of evidence": f"{report.grade}: {GRADES[report.grade]}",
        "Backend": run.backend,
        "Helm": str(run.helm_version) if chart else "",
        **{key[:1].upper() + key[1:]: "; ".join(seen) for key, seen in cluster.facts.items()},
        **_grouped(
            "Nodes with {} GPUs", ((n.gpus, n.name) for n in cluster.nodes if n.gpus != "none")
        ),
        **_grouped("Containers run as {}", ((c.ran_as, c.name) for c in cluster.containers)),
        "Agents' images": "; ".join(
            f"{pattern}: {each.reference}, {each.digest}"
            for pattern, each in run.agent_images.items()
        ),
        "Probes not run": some(
            [*dict.fromkeys(f"{c.name} {p}" for c in cluster.containers for p in c.probes_not_run)],
            _MOST_NAMES,
        ),
        "Wake-up aid": f"{run.wake_up}, used {counted(aids, 'time')}" if run.wake_up else "none",
        "Reaction time": f"{run.reaction_seconds:g} s" if run.reaction_seconds else "",
        "Timeout scale": f"{run.timeout_scale:g}",
        "Harness": f"gpu-operator-conformance {run.harness_version}",
        "Began": f"{run.began:%Y-%m-%d %H:%M:%S %Z}",
        "Command": run.command,
    }
    return {label: one_line(text) for label, text in rows.items() if text}


def measured(report: Report) -> dict[str, str]:
    """The figures that the backend could take, as labelled lines."""
    rows = _covered(report.run.exploration) if report.run.exploration else {}
    if spent := report.time:
        rows["Time"] = (
            f"control plane {spent.control_plane:.0f} s, operator {spent.operator:.0f} s, "
            f"harness {spent.harness:.0f} s, waiting {spent.waiting:.0f} s"
        )
    if own := report.operator:
        parts = (
            f"ready in {own.seconds_to_ready:g} s",
            own.writes_per_node is not None and f"{own.writes_per_node:g} API writes per node",
            own.peak_memory_mib is not None and f"peak memory {own.peak_memory_mib} MiB",
        )
        label = f"Operator on {counted(own.nodes, 'node')}"
        rows[label] = ", ".join(part for part in parts if part)
    return rows


def _covered(explored: Exploration) -> dict[str, str]:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))

    steps = sum(explored.steps.values())
    pace = f", {60 * steps / explored.seconds:.0f} steps a minute" if explored.seconds else ""
    rows = {
        "Explored": f"{counted(explored.sequences, 'sequence')} in {explored.seconds:.0f} s on "
        f"{counted(explored.workers, 'cluster')} with --seed {explored.seed}{pace}",
        "Steps": listed(explored.steps),
        "Sequences that each rule judged": listed(explored.rules),
        "Reached": f"{counted(explored.states, 'state')} of a node or a resource, "
        f"{counted(len(explored.writes), 'kind')} of write",
        "Sequences with a known failure": str(explored.known or ""),
        "Sequences that ended early": listed(explored.troubles),
    }
    return {label: text for label, text in rows.items() if text}


def _operator(report: Report) -> str:
    run = report.run
    own = [each for each in report.cluster.containers if each.is_operator]
    if real := [f"{c.image}, {c.digest}" for c in own if c.ran_as not in SIMULATED]:
        return "; ".join(real)
    if run.image:
        return f"{run.image.reference}, {run.image.digest}"
    program = ", ".join(filter(None, (run.local_program, run.local_program_digest)))
    return program and f"no image, but the local program {program}"


def _grouped(label: str, pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for group, name in pairs:
        groups[group][name] = None
    return {label.format(group): some([*names], _MOST_NAMES) for group, names in groups.items()}

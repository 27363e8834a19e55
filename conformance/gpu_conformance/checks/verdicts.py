"""The one way from evidence to verdicts: after a scenario, after a run, and offline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpu_conformance.checks.catalogue import Requirement, catalogue
from gpu_conformance.checks.judge import Judge, Judgement, Moment, Verdict
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.checks.reactions import Reaction, hold_of, slowest_reaction
from gpu_conformance.checks.rules import RULES, missing_evidence
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.promises import lack_of
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history import notes
from gpu_conformance.history.entries import History
from gpu_conformance.history.files import read_history
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.tools.memory import collecting_no_garbage

_WORST_FIRST: Sequence[Verdict] = ("fail", "inconclusive", "pass", "skip")
_STAND_INS = ("model://", "idle://", "unmapped://")


@dataclass(frozen=True)
class Case:
    """One requirement in one scenario."""

    requirement: str
    scenario: str
    verdict: Verdict
    modelled: bool
    message: str
    events: list[Moment]
    # How many expectations it rests on.
    expectations: int


@dataclass(frozen=True)
class Result:
    requirement: Requirement
    verdict: Verdict
    modelled: bool
    message: str
    cases: list[Case] = field(default_factory=list)
    # Scenarios that serve it but were not selected.
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Judged:
    """A scenario's cases, before they are set against the operator's reactions."""

    cases: list[Case]
    # By requirement that rests on the operator's silence, its shortest hold.
    holds: dict[str, float] = field(default_factory=dict)
    slowest: Reaction | None = None
    # By rule that has no case here, what it would have needed.
    lacks: dict[str, str] = field(default_factory=dict)

    def given(self, slowest: Reaction | None) -> Iterator[Case]:
        """An operator that can take longer than a hold may have been about to do wrong."""
        for case in self.cases:
            hold = self.holds.get(case.requirement)
            if case.verdict == "pass" and hold and slowest and slowest.seconds >= hold:
                text = (
                    f"it had to last only {hold:g} s, but the operator took more than "
                    f"{slowest.seconds:.2f} s to {slowest.text}: raise `timing.reaction_seconds` "
                    "in the target file, or give --timeout-scale"
                )
                yield replace(case, verdict="inconclusive", message=text)
            else:
                yield case


def judge_evidence(
    evidence: Path, on_read: Callable[[History], None] = lambda history: None
) -> list[Result]:
    """`on_read` spares others a second reading of each history."""
    plan = Plan.read(evidence)
    known = {each.id: each for each in plan.own_requirements} | catalogue()
    judged = []
    for scenario in plan.scenarios:
        if unknown := [id_ for id_ in scenario.requirements if id_ not in known]:
            raise InputError(f"{evidence} names {unknown[0]}, which needs a newer harness")
        if scenario.selected:
            judged.append(_judge_file(scenario, evidence, known, on_read))
    # All scenarios have the same operator, so what one shows of its speed counts for all.
    slowest = max((each.slowest for each in judged if each.slowest), default=None)
    cases: dict[str, list[Case]] = defaultdict(list)
    for each in judged:
        for case in each.given(slowest):
            cases[case.requirement].append(case)
    lacks = {id_: lack for each in judged for id_, lack in each.lacks.items()}
    return [
        _fold(each, cases[id_], plan) if id_ in cases else Result(each, "skip", False, lacks[id_])
        for id_, each in known.items()
        if id_ in cases or id_ in lacks
    ]


def judge_scenario(
    scenario: PlannedScenario, history: History, known: Mapping[str, Requirement]
) -> list[Case]:
    judged = _judge_history(scenario, history, known)
    return list(judged.given(judged.slowest))


def _judge_history(
    scenario: PlannedScenario, history: History, known: Mapping[str, Requirement]
) -> _Judged:
    judge = Judge(history)
    judgements: dict[str, list[Judgement]] = defaultdict(list)
    holds: dict[str, float] = {}
    for expectation in history.expectations():
        id_ = expectation.requirement
        judgements[id_].append(judge.judge(expectation))
        if hold := hold_of(expectation):
            holds[id_] = min(hold, holds.get(id_, hold))
    unheld = _unheld(history, [each for id_ in scenario.requirements for each in judgements[id_]])
    stand_ins = _stood_in_for(history, judge.vendor)
    cases, lacks = [], {}
    exposed = [id_ for id_ in RULES if id_ in known and judgements.get(id_)]
    for id_ in dict.fromkeys([*scenario.requirements, *exposed]):
        found = judgements[id_]
        if any(each.verdict == "skip" for each in found):
            # One of its claims has no meaning for this vendor, so the others cannot pass it.
            found = [each for each in found if each.verdict != "pass"]
        if id_ in exposed and (lack := missing_evidence(history, id_)):
            # What was recorded can still show a breach, but cannot rule one out.
            found = [*(each for each in found if each.verdict == "fail"), Judgement("skip", lack)]
        if id_ in exposed and (promise := known[id_].promise) not in (None, *judge.vendor.promises):
            lack = lack_of(str(promise))
            found = [Judgement("skip", lack, no_subject=lack)]
        # A rule is judged on however much was played.
        if id_ in scenario.requirements:
            found = _given_its_ending(found, history, _skipped(history).get(id_)) + unheld
        elif all(each.no_subject for each in found):
            lacks[id_] = found[0].no_subject
            continue
        verdict = worst(each.verdict for each in found)
        telling = [each for each in found if each.verdict == verdict]
        message = "\n".join(
            dict.fromkeys(line for each in telling for line in each.message.splitlines())
        )
        events = sorted({moment for each in telling for moment in each.events})
        modelled = bool(stand_ins.intersection(known[id_].judges))
        cases.append(
            Case(id_, scenario.name, verdict, modelled, message, events, len(judgements[id_]))
        )
    return _Judged(_told_once(cases, scenario, known), holds, slowest_reaction(history), lacks)


def _told_once(
    cases: list[Case], scenario: PlannedScenario, known: Mapping[str, Requirement]
) -> list[Case]:
    """Where one of the scenario's own MUSTs fails, what the rules find is reported under it."""
    own = {each.requirement: each for each in cases if each.requirement in scenario.requirements}
    failed = [id_ for id_, each in own.items() if each.verdict == "fail" and id_ not in RULES]
    is_cut_short = any(each.verdict in ("fail", "inconclusive") for each in own.values())
    others = []
    for case in (each for each in cases if each.requirement not in own):
        # A model's failure does not fail a run, so it must not take in a real one.
        musts = (id_ for id_ in failed if known[id_].level == "MUST")
        taker = next((id_ for id_ in musts if own[id_].modelled <= case.modelled), None)
        if RULES[case.requirement].log:
            others.append(case)
        elif case.verdict == "fail" and taker:
            text = f"{case.requirement} is broken too: {case.message.splitlines()[0]}"
            own[taker] = replace(own[taker], message=f"{own[taker].message}\n{text}")
            others.append(replace(case, verdict="skip", message=f"reported under {taker}"))
        elif not (case.verdict == "inconclusive" and is_cut_short):
            others.append(case)
    return [*own.values(), *others]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


@collecting_no_garbage()
def _judge_file(
    scenario: PlannedScenario,
    evidence: Path,
    known: Mapping[str, Requirement],
    on_read: Callable[[History], None],
) -> _Judged:
    try:
        if not scenario.path(evidence).exists():
            raise InputError("the scenario was never played")
        history = read_history(scenario.path(evidence))
        if history.header.scenario != scenario.name:
            raise InputError(f"the history is that of {history.header.scenario}")
        on_read(history)
        return _judge_history(scenario, history, known)
    except InputError as error:
        cause = str(error).replace(f"{evidence}/", "")
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        cause = f"its history cannot be judged: {error!r}"
    ids = scenario.requirements
    return _Judged([Case(id_, scenario.name, "inconclusive", False, cause, [], 0) for id_ in ids])


def _given_its_ending(
    found: list[Judgement], history: History, skipped: str | None
) -> list[Judgement]:
    """Only a scenario that was played to its end can pass."""
    ends = history.of_type("end")
    if not ends:
        return [*found, Judgement("inconclusive", "the scenario was cut short")]
    if reason := ends[0].data.get("skipped"):
        return [*(each for each in found if each.verdict == "fail"), Judgement("skip", reason)]
    if trouble := ends[0].data.get("trouble"):
        return [*found, Judgement("inconclusive", trouble)]
    if not found and skipped:
        return [Judgement("skip", skipped)]
    return found or [Judgement("inconclusive", "the scenario expected nothing of it")]


def _unheld(history: History, found: list[Judgement]) -> list[Judgement]:
    """A rollout that really stalled fails something. Otherwise it ran on past its hold points."""
    stalls = _notes(history, notes.GAVE_UP)
    if not stalls or any(each.verdict == "fail" for each in found):
        return []
    advice = "raise `timing.deadline_seconds` in the target file, or give --timeout-scale"
    return [Judgement("inconclusive", f"the hold points were given up {stalls[0]}: {advice}")]


def _notes(history: History, name: str) -> list[Any]:
    return [note.data["value"] for note in history.notes(name)]


def _skipped(history: History) -> dict[str, str]:
    """Requirements that the scenario found nothing to apply to, each with the reason."""
    return dict([{}, *_notes(history, notes.SKIPPED)][-1])


def _stood_in_for(history: History, vendor: Vendor) -> set[str]:
    """The operands whose deciding containers were not the real programs."""
    components = {name for names in _notes(history, "stand-ins") for name in names}
    for entry in history.of_type("object"):
        if is_stand_in(obj := entry.data["object"], vendor):
            components.add(vendor.operand(obj) or "")
    return components


def is_stand_in(pod: Obj, vendor: Vendor) -> bool:
    if not (statuses := dig(pod, "status", "containerStatuses")):
        return False
    inits = dig(pod, "status", "initContainerStatuses", default=())
    deciding = [
        statuses[0],
        *(each for each in inits if each["name"] in vendor.deciding_containers),
    ]
    return all(each.get("containerID", "").startswith(_STAND_INS) for each in deciding)


def _fold(requirement: Requirement, cases: list[Case], plan: Plan) -> Result:
    verdict = worst(case.verdict for case in cases)
    telling = [case for case in cases if case.verdict == verdict]
    messages = list(dict.fromkeys(case.message for case in telling if case.message))
    left_out = [
        each.name
        for each in plan.scenarios
        if not each.selected and requirement.id in each.requirements
    ]
    if verdict == "pass":
        if unplayed := left_out + [case.scenario for case in cases if case.verdict == "skip"]:
            messages.append(f"judged without {', '.join(unplayed)}")
        modelled = any(case.modelled for case in telling)
    else:
        # A model excuses a failure only if no real program failed too.
        modelled = all(case.modelled for case in telling)
    return Result(requirement, verdict, modelled, "\n".join(messages), cases, left_out)

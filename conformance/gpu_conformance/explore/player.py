"""Playing one sequence of steps as a scenario, and judging it by the rules."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.rules import AS_FRESH
from gpu_conformance.checks.verdicts import Case, judge_scenario
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.explore.steps import Step, topology_for
from gpu_conformance.history.entries import History
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.given_nodes import cluster_for
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.worker_cluster import ScenarioRun, WorkerCluster

# Whether the known-failures file accounts for a requirement's message in that history.
IsKnown = Callable[[str, str, History], bool]

_WHEN = re.compile(r"(?:at|from) ([\d.]+) s: ")


@dataclass(frozen=True)
class Sequence:
    # The very first is the install.
    first: list[Step]
    # It may look at the cluster between two steps.
    further: Callable[[ScenarioContext], Iterable[Step]] = lambda context: ()
    # Whether its end is compared with a fresh install on a second cluster.
    compares: bool = False
    needs_proxy: bool = False


@dataclass
class Played:
    history: History
    # Each step, after the second of the history in which it began.
    taken: list[tuple[float, Step]]
    # By rule, the message of each fail that is neither known nor modelled.
    broken: dict[str, str] = field(default_factory=dict)
    met_known: bool = False
    # The rules that had a verdict.
    judged: list[str] = field(default_factory=list)
    trouble: str = ""

    @property
    def steps(self) -> list[Step]:
        return [each for _, each in self.taken]

    def steps_until(self, rule: str) -> list[Step]:
        """Without those that came after the rule was broken, if its message says when that was."""
        when = _WHEN.match(self.broken[rule])
        return [each for t, each in self.taken if not when or t <= float(when[1])]


class Player:
    def __init__(self, worker: WorkerCluster, is_known: IsKnown) -> None:
        self.worker = worker
        self._is_known = is_known

    def replay(self, steps: list[Step], rule: str) -> Played:
        return self.play(Sequence(steps, compares=rule == AS_FRESH))

    def play(self, sequence: Sequence) -> Played:
        """It ends at the first step after which the operator leaves something undone.

        Raises HarnessError if there is no cluster to play on.
        """
        served = [AS_FRESH] * sequence.compares
        scenario = PlannedScenario(name="explore.sequence", requirements=served)
        run, taken = ScenarioRun(self.worker, scenario), list[tuple[float, Step]]()
        context, error = None, None
        try:
            context = run.begin()
            _take_all(context, sequence, taken)
        except BaseException as raised:
            # Shrinking may leave a step that makes no sense without another.
            if not (context and isinstance(raised, Exception)):
                run.end(raised)
                raise
            error = raised
        played = Played(run.end(error), taken)
        self._judge(played, judge_scenario(scenario, played.history, catalogue()))
        return played

    def _judge(self, played: Played, cases: list[Case]) -> None:
        for case in cases:
            played.judged += [case.requirement] * (case.verdict in ("pass", "fail"))
            if case.verdict == "fail" and not case.modelled:
                if self._is_known(case.requirement, case.message, played.history):
                    played.met_known = True
                else:
                    played.broken[case.requirement] = case.message
        doubts = (
            c.message for c in cases if c.verdict == "inconclusive" and c.requirement != AS_FRESH
        )
        played.trouble = played.history.of_type("end")[0].data.get("trouble") or next(doubts, "")


def _take_all(
    context: ScenarioContext, sequence: Sequence, taken: list[tuple[float, Step]]
) -> None:
    cluster = cluster_for(context, load_topology(topology_for(sequence.first[0])))
    release, faults = Release(context), Faults(context)
    fixtures = {"cluster": cluster, "operator": Operator(release), "faults": faults}
    fixtures["helm_release"] = release
    if sequence.needs_proxy or any(each.fixture == "api_faults" for each in sequence.first):
        fixtures["api_faults"] = ApiFaults(context)
    for each in chain(sequence.first, sequence.further(context)):
        taken.append((context.recorder.now(), each))
        try:
            each.take(fixtures)
        except Unavailable:
            taken.pop()
            continue
        if not each.only_arms and not faults.settle():
            break

"""Playing one sequence of steps as a scenario, and judging it by the rules."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.rules import AS_FRESH
from gpu_conformance.checks.verdicts import Case, judge_scenario
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.errors import Blocked, HarnessError, InputError
from gpu_conformance.explore.steps import TOPOLOGY, Step
from gpu_conformance.history.entries import History
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.worker_cluster import ScenarioRun, WorkerCluster

# It may look at the cluster between two steps.
Script = Callable[[ScenarioContext], Iterable[Step]]
# Whether the known-failures file accounts for a requirement's message in that history.
IsKnown = Callable[[str, str, History], bool]

_WHEN = re.compile(r"(?:at|from) ([\d.]+) s: ")


@dataclass
class Played:
    history: History
    steps: list[Step]
    # When each step began, in seconds of the history.
    times: list[float]
    # By rule, the message of each fail that is neither known nor modelled.
    broken: dict[str, str] = field(default_factory=dict)
    met_known: bool = False
    # The rules that had a verdict.
    judged: list[str] = field(default_factory=list)
    trouble: str = ""

    def steps_until(self, rule: str) -> list[Step]:
        """Without those that came after the rule was broken, if its message says when that was."""
        when = _WHEN.match(self.broken[rule])
        timed = zip(self.steps, self.times, strict=True)
        return [each for each, t in timed if not when or t <= float(when[1])]


class Player:
    def __init__(self, worker: WorkerCluster, is_known: IsKnown) -> None:
        self.worker = worker
        self._is_known = is_known

    def replay(self, steps: list[Step], rule: str) -> Played:
        has_proxy = any(each.fixture == "api_faults" for each in steps)
        return self.play(lambda context: steps, has_proxy, compares=rule == AS_FRESH)

    def play(self, script: Script, has_proxy: bool, compares: bool) -> Played:
        """It ends at the first step after which the operator leaves something undone.

        Raises HarnessError if there is no cluster to play on.
        """
        scenario = PlannedScenario(name="explore.sequence", requirements=[AS_FRESH] * compares)
        run, steps, times = ScenarioRun(self.worker, scenario), list[Step](), list[float]()
        context, error = None, None
        try:
            context = run.begin()
            self._take_all(context, script, has_proxy, steps, times)
        except BaseException as raised:
            if not (context and isinstance(raised, Blocked | HarnessError | InputError)):
                run.end(raised)
                raise
            error = raised
        played = Played(run.end(error), steps, times)
        self._judge(played, judge_scenario(scenario, played.history, catalogue()))
        return played

    def _take_all(
        self,
        context: ScenarioContext,
        script: Script,
        has_proxy: bool,
        steps: list[Step],
        times: list[float],
    ) -> None:
        cluster = Cluster(context, load_topology(TOPOLOGY).machines(context.vendor))
        release, faults = Release(context), Faults(context)
        fixtures = {"cluster": cluster, "operator": Operator(release), "faults": faults}
        fixtures |= {"helm_release": release, "api_faults": has_proxy and ApiFaults(context)}
        for each in script(context):
            steps.append(each)
            times.append(context.recorder.now())
            try:
                each.take(fixtures)
            except Unavailable:
                del steps[-1], times[-1]
                continue
            if not each.only_arms and not faults.settle():
                break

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

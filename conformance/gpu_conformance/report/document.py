"""The shape of `report.json`. `docs/report.schema.json` is generated from it.

Within one `schema`, fields are only ever added.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from gpu_conformance.checks.judge import Verdict
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.report.text import Line, Text

Grade = Literal["simulated", "kind", "real"]
COLUMNS = ("pass", "fail", "inconclusive", "skip", "modelled")


class Event(BaseModel):
    t: float = Field(description="Seconds since the scenario began.")
    text: Line


class Case(BaseModel):
    """One requirement in one scenario."""

    scenario: Line
    verdict: Verdict
    modelled: bool
    message: Text
    events: list[Event]
    expectations: int


class Result(BaseModel):
    id: Line
    suite: Line
    level: Literal["MUST", "SHOULD"]
    verdict: Verdict
    modelled: bool = Field(description="It rests on a model of the component that it judges.")
    message: Text
    claim: Line
    ground: Line
    source: Line = Field(default="", description="The address of the ground's report or document.")
    feature: Line | None
    known_failure: Text | None = Field(description="The reason in the known-failures file.")
    repeat: Line
    cases: list[Case]
    left_out: list[Line] = Field(description="Scenarios that serve it but were not selected.")

    @property
    def is_bad(self) -> bool:
        return self.verdict in ("fail", "inconclusive")

    @property
    def counts_against(self) -> bool:
        return self.verdict == "fail" and not self.modelled and not self.known_failure

    @property
    def now_passes(self) -> bool:
        return self.verdict == "pass" and bool(self.known_failure)

    @property
    def column(self) -> str:
        return "modelled" if self.modelled and self.verdict in ("pass", "fail") else self.verdict

    @property
    def remarks(self) -> str:
        is_known = self.verdict == "fail" and bool(self.known_failure)
        return self.level + ", modelled" * self.modelled + ", known" * is_known

    @property
    def telling_cases(self) -> list[Case]:
        return [case for case in self.cases if case.verdict == self.verdict]


class Finding(BaseModel):
    """A sequence of steps, made by `explore`, that broke a rule."""

    rule: Line
    message: Text
    steps: list[Line] = Field(description="As its test has them, without the waits.")
    confirmed: bool = Field(description="Its test broke the rule again.")
    test: Line = Field(description="A path within the report folder.")
    scenario: Line
    known: bool = Field(description="All that its test broke is in the known-failures file.")
    known_failures: Text = Field(description="The entries for that file that would list it.")


class Rehearsal(BaseModel):
    """What the upgrade did in one scenario of `rehearse`."""

    scenario: Line
    size: Line = Field(description="How much of the snapshot the twin has.")
    lose_driver: list[list[Line]] = Field(description="Nodes, in groups that went one by one.")
    most_at_once: int
    evicted: list[Line]
    blocks: list[Line]
    restarts: list[Line]
    differences: list[Line]
    not_reproduced: list[Line]


class TimeSpent(BaseModel):
    """Seconds of CPU, and the seconds that those leave of the time that passed."""

    control_plane: float
    operator: float = Field(description="Its processes. Agents in the simulator count as harness.")
    harness: float
    waiting: float = Field(description="Holds, timers, and waiting for a free core.")


class OperatorFigures(BaseModel):
    nodes: int = Field(description="Those that run an operand.")
    seconds_to_ready: float = Field(description="From the install until every operand runs.")
    writes_per_node: float | None = Field(description="Of the operator's account, until then.")
    peak_memory_mib: int | None = Field(description="Of its process, over the whole scenario.")


class Scenario(BaseModel):
    name: Line
    state: Literal["played", "skipped", "interrupted", "never played", "unreadable"]
    began: float | None = Field(default=None, description="Seconds since the epoch.")
    seconds: float = 0
    wake_ups: int = Field(default=0, description="How often the harness aided the operator.")
    replaced_values: list[Line] = Field(
        default=[], description="Those of the user's that it set otherwise, to test them."
    )
    time: TimeSpent | None = None
    operator: OperatorFigures | None = None


class Node(BaseModel):
    name: Line
    gpus: Literal["fake", "real", "none"]
    product: Line


class Container(BaseModel):
    name: Line
    ran_as: Line = Field(
        description="process, image, coroutine, model, idle or unmapped on a simulated node; "
        "elsewhere the runtime's name, such as containerd."
    )
    image: Line
    digest: Line = Field(description="As a real kubelet reported it; else empty.")
    is_operator: bool
    probes_not_run: list[Line] = []


class Cluster(BaseModel):
    facts: dict[Line, list[Line]] = Field(
        description="`backend`, `kubernetes` and the backend's own, with each value seen."
    )
    nodes: list[Node]
    containers: list[Container]


class Report(BaseModel):
    """The verdicts of one run of gpu-conformance, and what it tested."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    schema_version: Literal[1] = Field(default=1, alias="schema")
    verdict: Literal["pass", "fail", "inconclusive"] = Field(description="Of the run as a whole.")
    partial: bool = Field(description="The run ended before all its scenarios had been played.")
    grade: Grade
    run: RunFacts
    cluster: Cluster
    results: list[Result]
    scenarios: list[Scenario]
    time: TimeSpent | None = Field(default=None, description="The sum over the scenarios.")
    operator: OperatorFigures | None = Field(
        default=None, description="The median install among those on the most nodes."
    )
    findings: list[Finding] = []
    rehearsals: list[Rehearsal] = []

    def by_suite(self) -> dict[str, list[Result]]:
        suites: dict[str, list[Result]] = {}
        for result in self.results:
            suites.setdefault(result.suite, []).append(result)
        return suites

    def counts(self) -> dict[str, list[int]]:
        """For each suite, how many results fall in each of `COLUMNS`."""
        return {
            suite: [sum(each.column == column for each in results) for column in COLUMNS]
            for suite, results in self.by_suite().items()
        }

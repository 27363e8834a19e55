"""What `explore` did before it played its findings' tests. `evidence/run.json` holds it."""

from pydantic import BaseModel, Field

from gpu_conformance.report.text import Line, Text


class Suspicion(BaseModel):
    """A sequence that broke a rule in the search. Its test's history says if it does so again."""

    rule: Line
    message: Text
    steps: list[Line]
    is_shrunk: bool = Field(description="No single step can be left out.")
    found_after: float = Field(description="Seconds of search.")
    test: Line = Field(description="A path within the report folder.")
    scenario: Line


class Exploration(BaseModel):
    seed: int
    seconds: float = Field(default=0, description="Of the search, without the shrinking.")
    workers: int = 0
    interrupted: bool = False
    sequences: int = Field(default=0, description="Those that were played and judged.")
    known: int = Field(default=0, description="How many of them met a known failure.")
    troubles: dict[Line, int] = Field(default={}, description="Why sequences ended early.")
    steps: dict[Line, int] = Field(default={}, description="How often each verb was played.")
    rules: dict[Line, int] = Field(default={}, description="In how many each had a verdict.")
    states: int = Field(default=0, description="Distinct states of a node or of a resource.")
    writes: list[Line] = Field(default=[], description="The kinds of write that were seen.")
    suspicions: list[Suspicion] = []

    @property
    def is_telling(self) -> bool:
        return self.sequences > sum(self.troubles.values())

"""What the coordinator and its workers tell each other. Workers may be on other hosts."""

from typing import Literal

from pydantic import BaseModel

from gpu_conformance.explore.corpus import Kept
from gpu_conformance.explore.steps import Step


class Orders(BaseModel):
    seed: int
    search_seconds: float
    shrink_seconds: float
    corpus: list[Kept]


class Suspect(BaseModel):
    """A sequence, and one of the rules that it broke."""

    rule: str
    # By rule, the messages of all that it broke.
    broken: dict[str, str]
    steps: list[Step]
    # Those that came before the rule was broken.
    early_steps: list[Step]
    found_after: float
    state: Literal["found", "did not replay", "replayed", "shrunk"] = "found"


class Searched(BaseModel):
    seconds: float
    verbs: list[str]
    judged: list[str]
    reached: list[str]
    met_known: bool
    trouble: str
    kept: Kept | None
    suspects: list[Suspect]


class Message(BaseModel):
    """A worker sends one, and gets one back. `next` asks for a suspect to shrink."""

    worker: int
    about: Literal["orders", "searched", "next", "shrunk", "breakdown", "end"]
    orders: Orders | None = None
    searched: Searched | None = None
    suspect: Suspect | None = None
    text: str = ""

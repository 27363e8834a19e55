"""The images and settings that a kind cluster needs for one target."""

from collections.abc import Callable
from dataclasses import dataclass

from gpu_conformance.cluster.kind.records import Record
from gpu_conformance.kube.objects import Obj
from gpu_conformance.sim.config import Programs


@dataclass(frozen=True)
class TargetImages:
    # Makes the record's images `operator` and, with agents, `idle`. Returns their names.
    build: Callable[[Record], list[str]]
    # Whether its operands can run on real workers. If not, every machine is simulated.
    has_agents: bool
    # The name that the chart gives the operator's image.
    operator_image: str
    stand_in_images: list[str]
    # The chart values that were added to keep the operator on the real system node.
    pin: Obj
    # For simulated nodes.
    programs: Programs

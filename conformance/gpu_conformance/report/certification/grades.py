"""Which scenarios and requirements belong to each grade of evidence."""

from collections.abc import Collection

from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.cluster import base
from gpu_conformance.report.document import Grade

_OWN_CLUSTER = {base.INSTALL, base.FAKE_GPUS, base.HOLD_POINTS, base.NODE_LIFECYCLE, base.REBOOT}
# What any vendor's run at that grade can count on. Nobody has to disrupt real nodes to certify.
_CAPABILITIES: dict[Grade, set[str]] = {
    "simulated": _OWN_CLUSTER,
    "kind": _OWN_CLUSTER,
    "real": set(),
}
# Any other need is an operand or a feature, and up to the target.
_UP_TO_THE_BACKEND = {
    value for name, value in vars(base).items() if name.isupper() and isinstance(value, str)
}


def able_to_play(needs: set[str], has_topology: bool) -> list[Grade]:
    wanted = (needs & _UP_TO_THE_BACKEND) | ({base.FAKE_GPUS} if has_topology else set())
    return [grade for grade, offered in _CAPABILITIES.items() if wanted <= offered]


def demanding(requirement: Requirement, playing: Collection[Grade]) -> list[Grade]:
    """Without GPUs a third party's operands are models, so there core judges none of them."""
    needs_hardware = requirement.feature is None and bool(requirement.judges)
    return [g for g in _CAPABILITIES if g in playing and (g == "real" or not needs_hardware)]

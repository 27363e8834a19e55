"""Which scenarios and requirements belong to each grade of evidence."""

from collections.abc import Collection
from typing import get_args

from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.cluster.kind.backend import Kind
from gpu_conformance.fleet.promises import PROMISES
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.node.probe import PROBES
from gpu_conformance.report.certification.release import CORE
from gpu_conformance.report.document import Grade
from gpu_conformance.target.file import Feature

FEATURES: tuple[str, ...] = get_args(Feature)
# A healthy cluster, as it is found, need not have a disabled operand, and has one MIG strategy.
_NOT_ALWAYS_FOUND = ("STALE-007", "MIG-007", "MIG-008")


def profile_of(requirement: Requirement) -> str:
    """A feature that no target declares is a capability of the backend."""
    return requirement.feature if requirement.feature and requirement.feature in FEATURES else CORE


def able_to_play(needs: set[str], only_looks: bool, only_on_existing: bool) -> list[Grade]:
    """The grades that can play a scenario. At `real`, only those that change nothing."""
    on_fakes = not only_on_existing and PROBES not in needs
    operands = {name for vendor in vendors().values() for name in vendor.operands}
    able: dict[Grade, bool] = {
        "simulated": on_fakes,
        "kind": on_fakes and needs <= {*Kind.capabilities, *operands, *FEATURES, *PROMISES},
        "real": only_looks,
    }
    return [grade for grade in able if able[grade]]


def demanding(requirement: Requirement, playing: Collection[Grade]) -> list[Grade]:
    """Without GPUs a third party's operands are models, so there core judges none of them."""
    needs_hardware = profile_of(requirement) == CORE and bool(requirement.judges)
    return [
        grade
        for grade in get_args(Grade)
        if grade in playing
        and (requirement.id not in _NOT_ALWAYS_FOUND if grade == "real" else not needs_hardware)
    ]

"""The stored names of notes. A note is an observation that no watch shows."""

from typing import Literal

# The release under test does not answer for an older one, nor for losing its rights at the end.
Phase = Literal["present", "older", "leaving"]

PHASE = "the operator's phase"
RULE_INPUTS = "what the invariants go by"
CRASH_REPORTS = "crash reports"
# The probes and hooks that still failed when the operator had had its time to start.
FAILING_PROBES = "failing probes"
# The objects that a scenario made on someone else's behalf.
FOREIGN_OBJECTS = "strangers"
# Each such object as it was made, and as it was when the scenario looked again.
FOREIGN_OBJECTS_SEEN = "others' objects"
ACCESS_REVIEWS = "access reviews"
# By spec, the operator's crashes and the waits for an answer that ran out.
SPEC_TRIALS = "spec trials"
# An operand and a node, noted when the status has had its time to show that operand down.
OUTAGE = "outage"
# The operator reached no further hold point before the deadline.
GAVE_UP = "gave up on the holds"
# The name that the target gives the operator's Deployment.
OPERATOR_NAME = "the operator's name"
# The first moment at which all was ready. Its value is the number of nodes served.
FIRST_READY = "first ready"
# The objects after the install, and when its specs were in force again.
FRESH_INSTALL = "the fresh install"
AFTER_CHANGES = "after the changes"
# The operands that the scenario's last specs gave when they were new. See `checks.projection`.
FRESH_OPERANDS = "the operands of a fresh install"
# The paths of the user's values that a scenario's settings have replaced.
REPLACED_VALUES = "replaced values"
# What a rehearsal's twin stands for, its disruption budgets, and what it could not reproduce.
TWIN = "the twin"
# A step, label, link or attachment of a suite's own, for Allure.
ALLURE = "allure"
# By requirement, why the scenario found nothing to apply it to.
SKIPPED = "skipped"


def users_labels(node: str) -> str:
    return f"labels given to {node}"


def machine(node: str) -> str:
    return f"machine {node}"


def gpu_inventory(node: str) -> str:
    return f"the GPUs of {node}"


def gpu_allocation(node: str) -> str:
    return f"what a pod sees on {node}"


def recorded(kind: str) -> str:
    return f"{kind} is on record"


def rendered(number: int) -> str:
    return f"rendered object {number}"

"""Claims about the devices that a node offers: shared, withdrawn, and with their agents back."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NotArisen, Problem, State, checker
from gpu_conformance.checks.claims.partitioning import departures_from, known_node
from gpu_conformance.fleet.gpu_labels import Sharing
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.kube.objects import Obj, dig, is_deleting, is_ready
from gpu_conformance.kube.quantities import whole_quantity


def offered_devices(vendor: Vendor, node: Obj) -> int:
    amounts = dig(node, "status", "allocatable", default={}).items()
    return sum(whole_quantity(n) for name, n in amounts if vendor.labels.is_gpu_resource(name))


@checker("shares_its_gpus")
def shares_its_gpus(state: State, node: str, sharing: Obj | None) -> Iterator[Problem]:
    """Its labels and allocatable resources are those of the fields of this `Sharing`."""
    found, machine, _ = known_node(state, node)
    alone = state.vendor.labels.as_asked(state.strategy_on(found.obj), found.obj, machine)
    right = state.vendor.sharing.as_shared(alone, Sharing(**sharing) if sharing else None)
    yield from departures_from(right, state, found)


@checker("offers_devices")
def offers_devices(state: State, node: str, least: int, most: int) -> Iterator[Problem]:
    found, machine, _ = known_node(state, node)
    if not least <= (offered := offered_devices(state.vendor, found.obj)) <= most:
        right = str(most) if least == most else f"{least} to {most}"
        faults = "".join(
            f"; GPU {each['gpu']} has the fault {each['kind']}" for each in machine.faults
        )
        yield Problem(f"{node} offers {offered} devices, not {right}{faults}", [found.obj])


@checker("operand_runs_on")
def operand_runs_on(state: State, node: str, operand: str) -> Iterator[Problem]:
    found = known_node(state, node)[0]
    if not any(is_ready(p) and not is_deleting(p) for p in state.operands_on(node, operand)):
        yield Problem(f"{node} has no ready pod of {operand}", [found.obj])


@checker("operands_have_resumed")
def operands_have_resumed(state: State, node: str) -> Iterator[Problem]:
    """No agent has left its work on the node half done, and all that is wanted there runs."""
    if (found := state.node(node)) is None:
        raise NotArisen(f"there is no node {node}")
    outcome = f"its partitioning is {found.partitioning or 'unreported'}"
    if found.is_paused or found.partitioning == "pending":
        paused = "its operands are still paused, and " * found.is_paused
        yield Problem(f"{node}: {paused}{outcome}", [found.obj])
    wanted = state.examine([each for each in state.wanted if node in each.nodes], "an operand")
    if down := [str(each) for each in wanted if node in state.lacking(each)]:
        yield Problem(f"{node} does not run {', '.join(down)}", [found.obj])

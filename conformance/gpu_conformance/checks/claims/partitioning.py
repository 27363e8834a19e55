"""Claims about what a node says of its GPUs while they are partitioned.

Those that name a node hold it against the record of its machine. The others need no such record.
"""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NoSubject, NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.claims.disruption import lost_pods
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.fleet.gpu_labels import Advertised
from gpu_conformance.fleet.model import FEATURE_DISCOVERY, PARTITION_MANAGER, GpuNode
from gpu_conformance.history import notes
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import dig, labels_of, taints_of
from gpu_conformance.node.machine import MachineState

_LONGEST_LABEL = 63
_DEVICES = {"visible": "visible", "hidden": "not visible", "off-bus": "off the PCI bus"}


@checker("product_names_model")
def product_names_model(state: State, node: str) -> Iterator[Problem]:
    """The product label is there, and is the model's name with or without a suffix."""
    found, _, (whole, *_) = known_node(state, node)
    if not _names(found.product, whole):
        yield _of_product(state, node, f", which does not name its {whole}" * bool(found.product))


@checker("product_marks_trouble")
def product_marks_trouble(state: State, node: str) -> Iterator[Problem]:
    found, _, healthy = known_node(state, node)
    value = found.product or ""
    if value in healthy or not _names(value, healthy[0]) or len(value) > _LONGEST_LABEL:
        yield _of_product(state, node, ": no suffix marks the trouble")


@checker("product_is_healthy")
def product_is_healthy(state: State, node: str) -> Iterator[Problem]:
    found, _, healthy = known_node(state, node)
    if found.product not in healthy:
        yield _of_product(state, node)


@checker("product_is_absent")
def product_is_absent(state: State, node: str) -> Iterator[Problem]:
    if known_node(state, node)[0].product is not None:
        yield _of_product(state, node)


@checker("partitioning_is")
def partitioning_is(state: State, node: str, stage: str) -> Iterator[Problem]:
    """The node reports its partitioning as `pending`, `done` or `failed`."""
    if (found := known_node(state, node)[0]).partitioning != stage:
        text = f"the partitioning of {node} is {found.partitioning or 'unreported'}, not {stage}"
        yield Problem(text, [found.obj])


@checker("advertises_its_partitioning")
def advertises_its_partitioning(state: State, node: str) -> Iterator[Problem]:
    """The GPUs, labels and allocatable resources are those of the partitioning asked for."""
    found, machine, _ = known_node(state, node)
    right = state.vendor.labels.as_asked(state.strategy_on(found.obj), found.obj, machine)
    yield from departures_from(right, state, found)
    # The order of a GPU's instances means nothing.
    held, asked = (
        [each and sorted(each) for each in layouts]
        for layouts in (machine.layouts or [None] * machine.gpu_count, right.layouts)
    )
    if held != asked:
        yield Problem(
            f"{node}: the GPUs hold {machine.layouts or 'no instances'}, not {right.layouts}"
        )


def departures_from(right: Advertised, state: State, found: GpuNode) -> Iterator[Problem]:
    obj, node, labels = found.obj, found.name, labels_of(found.obj)
    details = {key: value for key, value in right.details.items() if key in labels}
    for key, value in {**details, **right.labels}.items():
        if (actual := labels.get(key)) != value:
            yield Problem(f"{node}: {key} is {actual or 'absent'}, not {value or 'absent'}", [obj])
    allocatable = dig(obj, "status", "allocatable", default={})
    own = (name for name in allocatable if name.startswith(state.vendor.labels.prefixes))
    for name in sorted({*right.resources, *own}):
        if (amount := allocatable.get(name, "0")) != str(wanted := right.resources.get(name, 0)):
            yield Problem(f"{node}: allocatable {name} is {amount}, not {wanted}", [obj])


@checker("gpus_untouched")
def gpus_untouched(state: State, nodes: list[str]) -> Iterator[Problem]:
    """These nodes have the GPU layout, labels, resources and operand pods that they began with."""
    for name in nodes:
        (found, machine, _), earlier = known_node(state, name), state.at_start.node(name)
        if not earlier or not (old_machine := state.before.machine(name)):
            raise NotArisen(f"{name} was not there to begin with")
        old, new = map(state.vendor.labels.gpu_facts, (earlier.obj, found.obj))
        for key in sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
            change = f"{old.get(key, 'absent')} to {new.get(key, 'absent')}"
            yield Problem(f"{name}: {key} went from {change}", [found.obj])
        if machine.layouts != old_machine.layouts:
            yield Problem(f"{name}: the GPUs were repartitioned")
        yield from lost_pods(state, state.at_start.operands_on(name))


@checker("partitionable_nodes_name_their_gpu")
def partitionable_nodes_name_their_gpu(state: State, now: float) -> Iterator[Problem]:
    """Busy nodes are excused, except during a repartition: losing the label then is the bug."""
    excluded = NodeExclusions.of(state, now)
    nameless = {node.name: node for node in _partitionable(state, excluded) if not node.product}
    for name, node in nameless.items():
        if name not in excluded.busy or (node.partitioning == "pending" and not node.upgrade):
            yield _of_product(state, name)
    excluded.check_none_is_busy(nameless)


@checker("partitions_are_advertised")
def partitions_are_advertised(state: State, now: float, strategy: str) -> Iterator[Problem]:
    """Where partitioning has succeeded, labels and resources agree with what was asked for."""
    excluded, labels = NodeExclusions.of(state, now), state.vendor.labels
    nodes = _partitionable(state, excluded)
    others = {state.strategy_on(each.obj) for each in nodes} - {strategy}
    nodes = [each for each in nodes if state.strategy_on(each.obj) == strategy]
    if others and not nodes:
        raise NoSubject(f"needs the strategy {strategy}, not {min(others)}")
    done = [n for n in nodes if n.name not in excluded.busy and n.partitioning == "done"]
    for node in done:
        for text in labels.contradictions(strategy, node.obj):
            yield Problem(f"{node.name}: {text}", [node.obj])
    excluded.check_none_is_busy([node.name for node in nodes])
    state.examine([node for node in done if labels.is_partitioned(node.obj)], "a partitioned node")


@checker("watched_product_stays")
def repartitions_keep_the_product(span: Span) -> Iterator[Problem]:
    """From the request for another partitioning until its outcome, the label names the model."""
    nodes, models, ended = dict(span.at_start.nodes), dict[str, str](), list[str]()
    problems: dict[str, Problem] = {}
    for entry, state in span.states():
        if not (obj := entry.object_of(NODE.name)) or entry.data["gone"]:
            continue
        name = (node := span.vendor.node(state.world, obj)).name
        earlier, nodes[name] = nodes.get(name, node), node
        is_asked = node.asked_partitioning != earlier.asked_partitioning
        if (is_asked or node.partitioning == "pending") and earlier.product:
            models.setdefault(name, span.vendor.labels.model_in(earlier.product))
        if name in models and not _is_labelled_by_the_operator(state, name):
            del models[name]
        if name in models and not node.upgrade:
            if not _names(node.product, models[name]):
                text = f"at {entry.t:.2f} s: {_of_product(state, name).text}"
                problems.setdefault(name, Problem(text, [obj]))
            if node.partitioning not in ("pending", earlier.partitioning):
                ended += [name] if earlier.partitioning == "pending" else []
                del models[name]
    span.examine(ended, "a repartition that was watched to its end")
    return iter(problems.values())


def _is_labelled_by_the_operator(state: State, node: str) -> bool:
    """The user may turn feature discovery off, or take the operator away, at any time."""
    is_leaving = state.world.notes.get(notes.PHASE) == "leaving"
    is_tainted = bool(taints_of(state.nodes[node].obj))
    return not is_leaving and (is_tainted or bool(state.wanted_on(node, FEATURE_DISCOVERY)))


def _names(product: str | None, model: str) -> bool:
    return f"{product}-".startswith(f"{model}-")


def known_node(state: State, name: str) -> tuple[GpuNode, MachineState, list[str]]:
    """With its machine, and the healthy values of its product label."""
    node, machine = state.node(name), state.world.machine(name)
    if node is None or machine is None or machine.gpu is None:
        raise NotArisen(f"{name} is not a node with a known GPU")
    state.examine([node], "a node")
    return node, machine, state.vendor.labels.products(machine.gpu)


def _partitionable(state: State, excluded: NodeExclusions) -> list[GpuNode]:
    has_manager = any(each.component == PARTITION_MANAGER for each in state.wanted)
    up = (node for node in state.gpu_nodes if has_manager and node.name not in excluded.down)
    labelled = (node for node in up if state.wanted_on(node.name, FEATURE_DISCOVERY))
    nodes = [node for node in labelled if state.vendor.labels.can_partition(node.obj)]
    return state.examine(nodes, "a node with MIG and its manager")


def _of_product(state: State, name: str, remark: str = "") -> Problem:
    node, machine, key = (
        state.nodes[name],
        state.world.machine(name),
        state.vendor.labels.product_key,
    )
    has = f"has {key}={node.product}" if node.product else f"has lost {key}"
    devices = f", devices {_DEVICES[machine.devices]}" if machine else ""
    context = f"(partitioning {node.partitioning or 'unreported'}{devices})"
    return Problem(f"{name} {has}{remark} {context}", [node.obj])

"""Claims about what a node says of its GPUs. The truth is the record of its machine."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state
from gpu_conformance.checks.claims.stale import lost_pods
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import Obj, dig, labels_of, node_of
from gpu_conformance.node.machine import GpuModel, MachineState

_LONGEST_LABEL = 63


@about_state
def product_names_model(state: State, node: str) -> Iterator[Problem]:
    """The product label is there, and is the model's name with or without a suffix."""
    obj, _, model = _gpu_node(state, node)
    product, value = state.dialect.product(model), _product(state, obj)
    if value is None:
        yield Problem(
            f"{node} has lost {state.dialect.product_label}{_context(state, node)}", [obj]
        )
    elif value != product and not value.startswith(product + "-"):
        yield Problem(f"{_shown(state, node, value)}, which does not name its {product}", [obj])


@about_state
def product_marks_trouble(state: State, node: str) -> Iterator[Problem]:
    obj, _, model = _gpu_node(state, node)
    value = _product(state, obj) or ""
    suffixed = value.startswith(state.dialect.product(model) + "-") and len(value) <= _LONGEST_LABEL
    if not suffixed or state.dialect.is_healthy_product(value, model):
        text = f"{_shown(state, node, value)}: no suffix marks the trouble{_context(state, node)}"
        yield Problem(text, [obj])


@about_state
def product_is_healthy(state: State, node: str) -> Iterator[Problem]:
    obj, _, model = _gpu_node(state, node)
    if not state.dialect.is_healthy_product(value := _product(state, obj) or "", model):
        yield Problem(f"{_shown(state, node, value)}{_context(state, node)}", [obj])


@about_state
def product_is_absent(state: State, node: str) -> Iterator[Problem]:
    obj, _, _ = _gpu_node(state, node)
    if (value := _product(state, obj)) is not None:
        yield Problem(f"{_shown(state, node, value)}{_context(state, node)}", [obj])


@about_state
def partitioning_is(state: State, node: str, stage: str) -> Iterator[Problem]:
    """The node reports its partitioning as `pending`, `done` or `failed`."""
    obj, _, _ = _gpu_node(state, node)
    if (actual := state.dialect.partitioning_state(obj)) != stage:
        yield Problem(f"the partitioning of {node} is {actual or 'unreported'}, not {stage}", [obj])


@about_state
def advertises_its_partitioning(state: State, node: str) -> Iterator[Problem]:
    """The GPUs, labels and allocatable resources are those of the partitioning asked for."""
    obj, machine, _ = _gpu_node(state, node)
    right = state.dialect.advertised(state.world, machine, obj)
    for key, value in right.labels.items():
        if (actual := labels_of(obj).get(key)) != value:
            yield Problem(f"{node}: {key} is {actual or 'absent'}, not {value or 'absent'}", [obj])
    allocatable = dig(obj, "status", "allocatable", default={})
    vendor = state.dialect.gpu_resource.partition("/")[0] + "/"
    for name in sorted({*right.resources, *(n for n in allocatable if n.startswith(vendor))}):
        amount, wanted = allocatable.get(name, "0"), right.resources.get(name, 0)
        if amount != str(wanted):
            yield Problem(f"{node}: allocatable {name} is {amount}, not {wanted}", [obj])
    if (machine.layouts or [None] * machine.gpu_count) != list(right.layouts):
        yield Problem(
            f"{node}: the GPUs hold {machine.layouts or 'no instances'}, not {right.layouts}"
        )


@about_state
def gpus_untouched(state: State, nodes: list[str]) -> Iterator[Problem]:
    """These nodes have the GPU layout, labels, resources and operand pods that they began with."""
    before = state.at_start
    for name in nodes:
        (earlier, old_machine, _), (obj, machine, _) = (
            _gpu_node(before, name),
            _gpu_node(state, name),
        )
        old, new = state.dialect.gpu_facts(earlier), state.dialect.gpu_facts(obj)
        for key in sorted(old.keys() | new.keys()):
            if old.get(key) != new.get(key):
                change = f"{old.get(key, 'absent')} to {new.get(key, 'absent')}"
                yield Problem(f"{name}: {key} went from {change}", [obj])
        if machine.layouts != old_machine.layouts:
            yield Problem(f"{name}: the GPUs were repartitioned")
    pods = [
        p for p in state.before.all(POD) if node_of(p) in nodes and state.dialect.component_of(p)
    ]
    yield from lost_pods(state, pods)


def _gpu_node(state: State, name: str) -> tuple[Obj, MachineState, GpuModel]:
    node, machine = state.world.nodes().get(name), state.world.machine(name)
    if node is None or machine is None or machine.gpu is None:
        raise NotArisen(f"{name} is not a node with a known GPU")
    return node, machine, machine.gpu


def _product(state: State, node: Obj) -> str | None:
    return labels_of(node).get(state.dialect.product_label)


def _shown(state: State, node: str, value: str) -> str:
    label = state.dialect.product_label
    return f"{node} has {label}={value}" if value else f"{node} has no {label}"


def _context(state: State, name: str) -> str:
    node, machine, _ = _gpu_node(state, name)
    devices = {"visible": "visible", "hidden": "not visible", "off-bus": "off the PCI bus"}
    stage = state.dialect.partitioning_state(node) or "unreported"
    return f" (partitioning {stage}, devices {devices[machine.devices]})"

"""Claims that operands suit the nodes that they run on."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state, as_one
from gpu_conformance.checks.describe import pod_stage
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.objects import Obj, has_labels, is_ready, name_of
from gpu_conformance.kube.placement import untolerated_taint


@about_state
def drivers_suit_their_nodes(state: State, precompiled: bool = False) -> Iterator[Problem]:
    """Each node has one ready driver, whose image is for its system and, if precompiled, kernel."""
    return as_one(misfits(state, precompiled))


def misfits(state: State, precompiled: bool) -> Iterator[Problem]:
    if not (names := operands.driver_nodes(state)):
        raise NotArisen("no node needs a driver")
    nodes, pods = state.world.nodes(), operands.pods_of(state, DRIVER)
    for name in names:
        if len(here := pods[name]) != 1:
            yield Problem(f"{name} has {len(here)} driver pods", here)
        elif why := tables(state.dialect).misfit(_image(here[0]), nodes[name], precompiled):
            yield Problem(f"the driver {_image(here[0])} on {name} {why}", here)
        elif not is_ready(here[0]):
            yield Problem(f"the driver pod on {name} is {pod_stage(here[0])}", here)


@about_state
def repositories_suit_their_nodes(state: State, config_map: str) -> Iterator[Problem]:
    for name in operands.driver_nodes(state):
        node = state.world.nodes()[name]
        folder = tables(state.dialect).repository_folder(node)
        selecting = operands.selecting(state, DRIVER, node)
        paths = [path for each in selecting for path in _mounts(each, config_map)]
        if not any(f"{path}/".startswith(f"{folder}/") for path in paths):
            found = f"at {', '.join(paths)}" if paths else "nowhere"
            yield Problem(
                f"{name} reads {folder}, but its driver has the repositories {found}", selecting
            )


@about_state
def taints_keep_no_operand_away(state: State) -> Iterator[Problem]:
    """Every GPU node runs some operand, and each that selects it."""
    managed = operands.managed(state)
    pods = operands.pods_owned_by(state, managed)
    problems = []
    for name, node in state.world.nodes().items():
        machine = state.world.machine(name)
        if not (machine and machine.gpu):
            continue
        if not pods[name]:
            problems.append(Problem(f"{name} has no operand", [node]))
        for each in managed:
            spec = each["spec"]["template"]["spec"]
            taint = untolerated_taint(spec.get("tolerations", ()), node)
            if taint and has_labels(node, spec.get("nodeSelector", {})):
                problems.append(Problem(f"{name_of(each)} is kept off {name} by {taint}", [each]))
    return as_one(problems)


def _image(pod: Obj) -> str:
    return str(pod["spec"]["containers"][0]["image"])


def _mounts(daemon_set: Obj, config_map: str) -> list[str]:
    spec = daemon_set["spec"]["template"]["spec"]
    volumes = {
        v["name"]
        for v in spec.get("volumes", ())
        if v.get("configMap", {}).get("name") == config_map
    }
    return [
        m["mountPath"]
        for m in spec["containers"][0].get("volumeMounts", ())
        if m["name"] in volumes
    ]

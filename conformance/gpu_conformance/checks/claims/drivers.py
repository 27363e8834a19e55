"""Claims about the drivers that nodes have."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.checks.describe import driver_summary
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import DRIVER, Config, GpuNode
from gpu_conformance.kube.objects import Obj, dig, image_of, pod_spec_of


@checker("drivers_suit_their_nodes", in_full=True)
def drivers_suit_their_nodes(state: State, precompiled: bool = False) -> Iterator[Problem]:
    """Each node has one ready driver, whose image is for its system and, if precompiled, kernel."""
    return unsuitable_drivers(state, precompiled)


def unsuitable_drivers(state: State, precompiled: bool) -> Iterator[Problem]:
    pools = [each for each in state.wanted if each.pool and each.nodes]
    images = {(w.owner, w.pool, image_of(each)) for w in pools for each in state.serving(w)}
    for node in state.examine(state.driver_nodes, "a node that should have a driver"):
        shown = [each.evidence for each in node.drivers]
        if len(shown) != 1:
            yield Problem(f"{node.name} has {len(shown)} drivers", shown)
            continue
        [driver], wanted = node.drivers, state.wanted_on(node.name)
        sharing = [
            p for o, p, image in images if wanted and (o, image) == (wanted.owner, driver.image)
        ]
        if why := state.vendor.tables.misfit(driver.image, node.obj, precompiled, len(sharing) > 1):
            yield Problem(f"the driver {driver.image} on {node.name} {why}", shown)
        elif not driver.is_ready:
            yield Problem(f"the driver on {node.name} is {driver.stage}", shown)


@checker("repositories_suit_their_nodes")
def repositories_suit_their_nodes(state: State, config_map: str) -> Iterator[Problem]:
    for node in state.examine(state.driver_nodes, "a node that should have a driver"):
        folder = state.vendor.tables.repository_folder(node.obj)
        selecting = state.selecting(DRIVER, node.obj)
        paths = [path for each in selecting for path in _mounts(pod_spec_of(each), config_map)]
        if not any(f"{path}/".startswith(f"{folder}/") for path in paths):
            found = f"at {', '.join(paths)}" if paths else "nowhere"
            text = f"{node.name} reads {folder}, but its driver has the repositories {found}"
            yield Problem(text, selecting)


@checker("driver_keeps_crashing")
def driver_keeps_crashing(state: State) -> Iterator[Problem]:
    drivers = state.examine([d for node in state.gpu_nodes for d in node.drivers], "a driver")
    if not any(each.failures >= 2 for each in drivers):
        yield Problem(f"no driver has failed twice ({driver_summary(state)})")


@checker("a_driver_awaits_the_scheduler")
def a_driver_awaits_the_scheduler(state: State) -> Iterator[Problem]:
    nodes = state.examine([node for node in state.gpu_nodes if node.drivers], "a driver")
    if not any(all(each.is_unbound for each in node.drivers) for node in nodes):
        yield Problem(f"no node's only driver pod is unbound ({driver_summary(state)})")


def outdated_nodes(state: Fleet, config: Config) -> list[GpuNode]:
    """Those that this config is to upgrade, and that still have a driver of another version."""
    pools = (w for w in state.wanted if w.component == DRIVER and state.asking_for(w) is config)
    nodes = (state.nodes[name] for each in pools for name in sorted(each.nodes))
    return [
        node
        for node in (nodes if config.limits and config.version else ())
        if not node.is_put_off and not _has_only(node, str(config.version))
    ]


def _has_only(node: GpuNode, version: str) -> bool:
    """A pod that is ending does not count beside one that is ready."""
    others = (each for each in node.drivers if not each.has_version(version))
    return all(each.stage == "ending" and node.runs(version) for each in others)


def _mounts(pod_spec: Obj, config_map: str) -> list[str]:
    volumes = pod_spec.get("volumes", ())
    names = {each["name"] for each in volumes if dig(each, "configMap", "name") == config_map}
    mounts = pod_spec["containers"][0].get("volumeMounts", ())
    return [each["mountPath"] for each in mounts if each["name"] in names]

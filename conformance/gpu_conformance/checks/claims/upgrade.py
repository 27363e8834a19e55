"""Claims about a rolling driver upgrade. A node is done when its new driver pod is ready."""

import math
from collections.abc import Iterator
from functools import lru_cache

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, about_span, about_state
from gpu_conformance.checks.claims.stale import lost_pods
from gpu_conformance.checks.claims.status import driver_summary, resource, title
from gpu_conformance.checks.describe import pod_stage
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, is_cordoned, is_ready, restarts_of

# With fewer, no node is upgraded between two others.
_FEWEST_NODES = 3
_MOST_TURNS_SHOWN = 7
_MOST_NODES_SHOWN = 8


@about_span
def ready_again_only_once(span: Span, version: str, driver: str | None = None) -> Iterator[Problem]:
    """The status goes ready, not ready, ready, and comes back only when every node is done."""
    first = last = State(span.before, span.before, span.dialect)
    if not (found := resource(first, driver)) or not span.dialect.says_ready(found):
        raise NotArisen("the status was not ready before the upgrade")
    turns, early = [found], list[Problem]()
    for entry, last in span.states():
        if entry.type != "object" or entry.data["object"]["kind"] != found["kind"]:
            continue
        now = resource(last, driver)
        if now and span.dialect.says_ready(now) != span.dialect.says_ready(turns[-1]):
            turns.append(now)
            if span.dialect.says_ready(now) and len(early) < 3 and _not_done(last, version):
                text = f"ready at {entry.t:.2f} s came before the last node was done"
                early.append(Problem(f"{text} ({driver_summary(last)})"))
    course = ", ".join("notReady" if index % 2 else "ready" for index in range(len(turns)))
    if len(turns) > _MOST_TURNS_SHOWN:
        course = (
            f"{', '.join(course.split(', ')[:_MOST_TURNS_SHOWN])}, ... ({len(turns) - 1} changes)"
        )
    if len(turns) <= 3 and not early:
        crossed = set(_not_done(first, version)) - set(_not_done(last, version))
        if len(crossed) < _FEWEST_NODES or _not_done(last, version):
            raise NotArisen(f"the upgrade crossed {len(crossed)} nodes ({driver_summary(last)})")
    if len(turns) != 3 or early:
        yield Problem(f"{title(found)} went {course}", turns[1:])
        yield from early


@about_span
def was_held_with_mixed_drivers(span: Span, version: str) -> Iterator[Problem]:
    """At an action of the scenario every driver pod was ready, some old and some new."""
    for entry, state in span.states():
        if entry.type == "action":
            nodes, pods = operands.driver_nodes(state), operands.pods_of(state, DRIVER)
            all_ready = all(any(map(is_ready, pods[node])) for node in nodes)
            if all_ready and 0 < len(_not_done(state, version)) < len(nodes):
                return iter(())
    raise NotArisen("the upgrade never waited for a GPU workload between two nodes")


@about_state
def within_limit(state: State, limit: int | str) -> Iterator[Problem]:
    """No more nodes than this number, or percentage rounded up, have been taken down.

    Down is cordoned or without a ready driver. A node that was down already does not count.
    """
    nodes, were_up = _driver_nodes_and_those_up(state.at_start)
    if not nodes:
        raise NotArisen("no node had a driver")
    most = math.ceil(nodes * int(limit[:-1]) / 100) if isinstance(limit, str) else limit
    down = state.world.findings(
        ("taken down", state.before),
        lambda node: _why_down(state, node) if node in were_up else None,
    )
    if len(down) > most:
        shown = sorted(down)[:_MOST_NODES_SHOWN]
        yield Problem(
            f"{len(down)} of {nodes} nodes are down, but the limit is {limit}: "
            + ", ".join(f"{node} {down[node].text}" for node in shown)
            + ", ..." * (len(down) > len(shown)),
            [obj for node in shown for obj in down[node].objects],
        )


@about_state
def all_nodes_upgraded(
    state: State, version: str, cordoned: list[str] | None = None
) -> Iterator[Problem]:
    """Every node is done, and none is cordoned but those named."""
    pools = _driver_pools(state)
    if not any(pools):
        raise NotArisen("no node needs a driver")
    if waiting := _not_done(state, version):
        yield Problem(f"{', '.join(waiting)}: no ready {version} driver ({driver_summary(state)})")

    def if_cordoned(name: str) -> Obj | None:
        node = state.world.get(NODE, name)
        return node if node and is_cordoned(node) else None

    for name, node in sorted(state.world.findings("cordoned", if_cordoned).items()):
        if any(name in pool for pool in pools) and name not in (cordoned or ()):
            yield Problem(f"{name} is still cordoned", [node])


@about_state
def stays_cordoned(state: State, node: str) -> Iterator[Problem]:
    if not is_cordoned(state.before.nodes().get(node, {})):
        raise NotArisen(f"{node} was not cordoned to begin with")
    if not is_cordoned(present := state.world.nodes()[node]):
        yield Problem(f"{node} was cordoned before the upgrade, and has been uncordoned", [present])


@about_state
def old_driver_kept(state: State, on_all_but: int) -> Iterator[Problem]:
    """All but so many nodes still have the driver pod that they began with."""
    earlier = operands.pods_of(state.at_start, DRIVER)
    if len(earlier) <= on_all_but:
        raise NotArisen(f"only {len(earlier)} nodes had a driver")
    lost = list(lost_pods(state, [pod for pods in earlier.values() for pod in pods]))
    if len(lost) > on_all_but:
        text = f"the rollout went on: {len(lost)} nodes lost their driver ({driver_summary(state)})"
        yield Problem(text, [obj for problem in lost for obj in problem.objects])


@about_state
def driver_keeps_crashing(state: State) -> Iterator[Problem]:
    pods = [pod for pods in operands.pods_of(state, DRIVER).values() for pod in pods]
    if not any(restarts_of(pod) >= 2 for pod in pods):
        yield Problem(f"no driver pod has crashed twice ({driver_summary(state)})")


@about_state
def no_upgrade_under_way(state: State) -> Iterator[Problem]:
    for name, node in state.world.nodes().items():
        if step := state.dialect.upgrade_state(node):
            yield Problem(f"{name} is in the upgrade step {step}", [node])


def _driver_pools(state: State) -> list[frozenset[str]]:
    return [each.nodes for each in state.wanted if each.component == DRIVER]


def _not_done(state: State, version: str) -> list[str]:
    pools = _driver_pools(state)

    def is_new_and_ready(pod: Obj) -> bool:
        return is_ready(pod) and state.dialect.runs_driver(pod, version)

    def if_waiting(node: str) -> str | None:
        is_done = any(map(is_new_and_ready, operands.pods_on(state, node, DRIVER)))
        return node if not is_done and any(node in pool for pool in pools) else None

    waiting = state.world.findings("not done", if_waiting, given=(version, pools))
    return [node for node in operands.driver_nodes(state) if node in waiting] if waiting else []


@lru_cache(maxsize=4)
def _driver_nodes_and_those_up(start: State) -> tuple[int, frozenset[str]]:
    nodes = operands.driver_nodes(start)
    return len(nodes), frozenset(node for node in nodes if not _why_down(start, node))


def _why_down(state: State, name: str) -> Problem | None:
    if (node := state.world.get(NODE, name)) is None:
        return None
    if is_cordoned(node):
        return Problem("is cordoned", [node])
    pods = operands.pods_on(state, name, DRIVER)
    if any(map(is_ready, pods)):
        return None
    return Problem(f"has its driver pod {pod_stage(pods[0]) if pods else 'missing'}", pods)

"""Claims about what the policy says of itself, or the driver resource named `driver`."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import Problem, State, about_state
from gpu_conformance.checks.describe import counts, daemon_set_counts, pod_stage
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.objects import Obj, name_of


def resource(state: State, driver: str | None) -> Obj | None:
    if driver is None:
        return state.dialect.policy(state.world)
    return state.world.get(state.dialect.driver_kind, driver)


def title(obj: Obj) -> str:
    return f"{obj['kind']} {name_of(obj)}"


def driver_summary(state: State) -> str:
    pods = operands.pods_of(state, DRIVER)
    stages = [
        f"{node}: {' and '.join(f'{_tag(pod)} {pod_stage(pod)}' for pod in pods[node]) or 'no pod'}"
        for node in operands.driver_nodes(state)
    ]
    return ", ".join(stages[:8]) + (", ..." if len(stages) > 8 else "")


@about_state
def says_ready(state: State, driver: str | None = None) -> Iterator[Problem]:
    if (found := resource(state, driver)) is None:
        yield _missing(driver)
    elif not state.dialect.says_ready(found):
        yield Problem(f"{title(found)} does not say ready", [found])


@about_state
def says_not_ready(state: State, driver: str | None = None) -> Iterator[Problem]:
    if (found := resource(state, driver)) is None:
        yield _missing(driver)
    elif state.dialect.says_ready(found):
        yield Problem(
            f"{title(found)} says ready in mid-upgrade ({driver_summary(state)})", [found]
        )


@about_state
def shows_trouble(state: State) -> Iterator[Problem]:
    """Some part of the policy's status admits that something is wrong."""
    if (policy := resource(state, None)) is None:
        yield _missing(None)
    elif not state.dialect.shows_trouble(policy):
        off = [each for each in operands.daemon_sets_of(state, DRIVER) if counts(each)[2]]
        facts = "".join(f", while {name_of(each)} has {daemon_set_counts(each)}" for each in off)
        yield Problem(f"{title(policy)} shows no trouble{facts}", [policy, *off])


def _missing(driver: str | None) -> Problem:
    return Problem(f"there is no driver resource {driver}" if driver else "there is no policy")


def _tag(pod: Obj) -> str:
    return str(pod["spec"]["containers"][0]["image"].rpartition(":")[2])

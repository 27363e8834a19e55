"""A step is one call that a suite could make. The same data is played, stored and written out."""

import json
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from gpu_conformance.userfiles import FileModel

TOPOLOGY = "zones"
_FIXTURES = ("cluster", "operator", "helm_release", "faults", "api_faults")
# By handle, the fixture whose method of that name gives it.
_GIVEN_BY = {"node": "cluster", "driver": "operator"}
_NAME = r"[a-z][a-z_]*"
_VERB = rf"^({'|'.join((*_FIXTURES, *_GIVEN_BY))})\.{_NAME}$"
# They only lie in wait, so there is nothing to settle after them.
_ARMING = (
    *("node.hold", "cluster.hold_"),
    *("api_faults.kill_after_write", "api_faults.fail_write", "api_faults.lose_answer"),
)


class Step(FileModel):
    verb: str = Field(pattern=_VERB)
    # The name of the node or of the driver resource.
    on: str = ""
    arguments: dict[Annotated[str, StringConstraints(pattern=f"^{_NAME}$")], Any] = Field(
        default_factory=dict
    )

    @property
    def fixture(self) -> str:
        handle = self.verb.partition(".")[0]
        return _GIVEN_BY.get(handle, handle)

    @property
    def only_arms(self) -> bool:
        return self.verb.startswith(_ARMING)

    def take(self, fixtures: Mapping[str, Any]) -> None:
        handle, _, method = self.verb.partition(".")
        subject = fixtures[self.fixture]
        subject = getattr(subject, handle)(self.on) if handle in _GIVEN_BY else subject
        getattr(subject, method)(**self.arguments)

    def __str__(self) -> str:
        handle, _, method = self.verb.partition(".")
        subject = self.fixture + f".{handle}({_literal(self.on)})" * (handle in _GIVEN_BY)
        given = ", ".join(f"{name}={_literal(value)}" for name, value in self.arguments.items())
        return f"{subject}.{method}({given})"


def step(verb: str, on: str = "", /, **arguments: Any) -> Step:
    return Step(verb=verb, on=on, arguments=arguments)


def topology_for(install: Step) -> str:
    """A policy has one driver image for all nodes, so only driver resources get two systems."""
    return f"{TOPOLOGY}-of-two-systems" if install.arguments.get("driver_pools") else TOPOLOGY


def name_for(rule: str, steps: Sequence[Step]) -> str:
    """The same steps give the same name, so no other finding's file is ever replaced."""
    checksum = zlib.crc32("\n".join(map(str, steps)).encode())
    return f"{rule.lower().replace('-', '_')}_{checksum:08x}"


def as_suite(rule: str, claim: str, steps: Sequence[Step]) -> str:
    used = {"faults", *(each.fixture for each in steps)}
    lines = [line for s in steps for line in (str(s), "faults.settle()")[: 2 - s.only_arms]]
    summary = textwrap.fill(f"These steps broke {rule}. {claim}", 94)
    return (
        f'"""{summary}"""\n\n'
        "from gpu_conformance.suite import requirements, topology\n\n\n"
        f"@requirements({_literal(rule)})\n"
        f"@topology({_literal(topology_for(steps[0]))})\n"
        f"def test_finding({', '.join(each for each in _FIXTURES if each in used)}):\n"
        + "".join(f"    {line}\n" for line in lines)
    )


def _literal(value: Any) -> str:
    """As `repr`, with the double quotes that the suites use."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)

"""Fixtures are found by name, so a user's may stand where a scenario means the harness's."""

import inspect
from typing import Any

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.paths import bundled

# The harness's fixtures depend only on names of this form, which no user's will have.
CONTEXT = "_gpu_conformance_context"
CLUSTER = "_gpu_conformance_cluster"
INSTALLATION = "_gpu_conformance_installation"
_PUBLIC = ("cluster", "operator", "chart", "objects", "expect")
_OWN_MODULES = "gpu_conformance.plugin."


def check_fixtures(scenario: pytest.Item) -> None:
    """Refuses a user's fixture that hides ours, unless it is in that module or wraps ours."""
    info: Any = getattr(scenario, "_fixtureinfo", None)
    is_bundled = scenario.path.resolve().is_relative_to(bundled("suites"))
    for name in info.argnames if info else ():
        definitions = info.name2fixturedefs.get(name, ())
        if not (name in _PUBLIC or is_bundled) or not any(map(_is_own, definitions)):
            continue
        used = next(each for each in reversed(definitions) if name not in each.argnames)
        # pytest makes a fixture of its own for each parameter.
        is_meant = used.func.__module__ in (scenario.module.__name__, "_pytest.python")  # type: ignore[attr-defined]
        if not (_is_own(used) or is_meant):
            raise InputError(
                f"{scenario.nodeid} asks for the fixture `{name}`, and would get the one in "
                f"{inspect.getfile(used.func)}, not gpu-conformance's: rename that one"
            )


def _is_own(definition: Any) -> bool:
    return str(definition.func.__module__).startswith(_OWN_MODULES)

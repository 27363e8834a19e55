"""A suite's own Allure steps, labels and links go on record, and from there into the results.

allure-pytest would write a result for each scenario. The report writes one for each requirement.
"""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import allure_commons
import pluggy
import pytest
from allure_commons.logger import AllureFileLogger

from gpu_conformance.history import notes
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.plugin.scenarios import SCENARIO_RUN

_LONGEST_ATTACHMENT = 1 << 18
_allure_hook: pluggy.HookimplMarker = allure_commons.hookimpl


class AllureHooks:
    """A plugin of both pytest and Allure."""

    def __init__(self, config: pytest.Config) -> None:
        self._scenario: pytest.Item | None = None
        allure_commons.plugin_manager.register(self)
        config.add_cleanup(lambda: allure_commons.plugin_manager.unregister(self))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if SCENARIO not in item.stash:
            return (yield)
        manager, self._scenario = allure_commons.plugin_manager, item
        writers = [each for each in manager.get_plugins() if isinstance(each, AllureFileLogger)]
        names = [(each, manager.get_name(each)) for each in writers]
        for each in writers:
            manager.unregister(each)
        try:
            return (yield)
        finally:
            self._scenario = None
            for each, name in names:
                manager.register(each, name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        # Only now, because pytest warns of a plugin that was imported before it loaded it.
        from allure_pytest.utils import allure_labels, allure_links

        for name, value in allure_labels(item) if self._scenario else ():
            self.add_label(name, [value])
        for link_type, url, name in allure_links(item) if self._scenario else ():
            self.add_link(url, link_type, name)

    @_allure_hook
    def start_step(self, title: str) -> None:
        self._note("step", text=title)

    @_allure_hook
    def stop_step(self, exc_val: BaseException | None) -> None:
        self._note("end", has_raised=exc_val is not None)

    @_allure_hook
    def add_label(self, label_type: Any, labels: Any) -> None:
        for each in labels:
            self._note("label", name=_text(label_type), text=_text(each))

    @_allure_hook
    def add_link(self, url: str, link_type: Any, name: str | None) -> None:
        self._note("link", text=url, type=_text(link_type), name=name or url)

    @_allure_hook
    def attach_data(self, body: str | bytes, name: str | None) -> None:
        """As text, so that the user's values in it can be hidden."""
        text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
        self._note("attachment", name=name or "attachment", text=text[:_LONGEST_ATTACHMENT])

    @_allure_hook
    def attach_file(self, source: str, name: str | None) -> None:
        if self._scenario:
            with Path(source).open("rb") as file:
                self.attach_data(file.read(_LONGEST_ATTACHMENT), name or Path(source).name)

    def _note(self, sort: str, **fields: object) -> None:
        if self._scenario and SCENARIO_RUN in self._scenario.stash:
            self._scenario.stash[SCENARIO_RUN].note(notes.ALLURE, {"sort": sort, **fields})


def _text(value: Any) -> str:
    """Severities are members of an enumeration."""
    return str(getattr(value, "value", value))

"""Stored evidence, and ways to alter it.

`data/` holds two bundles as a release 0.0.1 with three scenarios would have written them, and
what that release knew. They are never made anew: later releases must go on reading them.
"""

import json
import zipfile
from pathlib import Path

from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.report.outcome import Outcome
from gpu_conformance.report.writers import write_reports

DATA = Path(__file__).with_name("data")
UPGRADE = "upgrade_readiness.test_policy_is_upgraded[version]"
FLAP = "upgrade_readiness.test_policy_is_upgraded[version-and-labels]"
REBOOT = "mig_labels.test_reboot_while_pending"
INVALID_PROFILE = "mig_labels.test_invalid_profile"
RENDERING = "template_namespace.test_rendered_objects"


class Stored:
    """A report folder with the evidence of `passing` or `failing` (R3 and R4)."""

    def __init__(self, name, parent):
        self.folder = parent / name
        self.evidence = self.folder / "evidence"
        with zipfile.ZipFile(DATA / f"{name}.zip") as archive:
            archive.extractall(self.folder)

    def path(self, scenario, suffix=".jsonl"):
        return PlannedScenario(name=scenario, requirements=[]).path(self.evidence, suffix)

    def edit_json(self, name, change):
        path = self.folder / name
        content = json.loads(path.read_text())
        change(content)
        path.write_text(json.dumps(content))

    def set_facts(self, **facts):
        self.edit_json("evidence/run.json", lambda run: run.update(facts))

    def edit_entries(self, scenario, change):
        header, *lines = self.path(scenario).read_text().splitlines()
        entries = list(map(json.loads, lines))
        change(entries)
        self.path(scenario).write_text("\n".join([header, *map(json.dumps, entries)]) + "\n")

    def end_with(self, scenario, **ending):
        self.edit_entries(scenario, lambda entries: entries[-1].update(data=ending))

    def replace(self, scenario, old, new):
        """In the text of its history."""
        path = self.path(scenario)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, json.dumps(new)[1:-1]))

    def write(self):
        outcome = Outcome.of(self.evidence)
        write_reports(outcome, self.folder)
        return outcome

    def text(self, name):
        return (self.folder / name).read_text()

    def allure(self):
        files = self.folder.glob("allure-results/*-result.json")
        results = (json.loads(path.read_text()) for path in files)
        return {result["name"].partition(":")[0]: result for result in results}


def multiply_nodes(entries, node, copies):
    """Gives a node twins, with pods, to which all happens that happens to it."""
    grown = []
    for entry in entries:
        grown.append(entry)
        text = json.dumps(entry)
        if entry["type"] == "object" and f'"{node}"' in text.replace("machine-", ""):
            for number in range(copies):
                twin = json.loads(text.replace(node, f"twin-{number}"))
                metadata = twin["data"]["object"]["metadata"]
                metadata["uid"] += f"-{number}"
                if twin["data"]["object"]["kind"] == "Pod":
                    metadata["name"] += f"-{number}"
                grown.append(twin | {"n": None})
    moved = {entry["n"]: n for n, entry in enumerate(grown)}
    for n, entry in enumerate(grown):
        entry["n"] = n
        if entry["type"] == "expect":
            entry["data"].update(
                start=moved[entry["data"]["start"]], end=moved[entry["data"]["end"]]
            )
    entries[:] = grown

"""Running the command as a user does, and reading its report."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = (sys.executable, "-m", "gpu_conformance.cli")


@dataclass
class Ran:
    status: int
    output: str
    folder: Path

    @property
    def results(self):
        assert (self.folder / "report.json").exists(), self.output
        return {
            r["id"]: r for r in json.loads((self.folder / "report.json").read_text())["results"]
        }

    @property
    def verdicts(self):
        return {id_: result["verdict"] for id_, result in self.results.items()}

    def having(self, verdict):
        return {id_ for id_, found in self.verdicts.items() if found == verdict}


def command(*arguments, report_dir, program=COMMAND, **how):
    argv = [*map(str, (*program, *arguments)), f"--report-dir={report_dir}"]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how)
    return Ran(done.returncode, done.stdout, Path(report_dir))


def run(folder, *arguments, **how):
    """One worker, with the report in `folder`/report."""
    return command("run", "-n0", *arguments, report_dir=folder / "report", cwd=folder, **how)

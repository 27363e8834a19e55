"""`python -m benchmarks.dumps HISTORY`: times `inspect` on that cluster, grown to many nodes.

HISTORY is a file from a report's `evidence/`, of a scenario in which the operator became ready.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from gpu_conformance.history import notes
from gpu_conformance.history.files import read_history
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import Obj, controller_of, merged, name_of, node_of, uid_of

_COUNTS = (
    "desiredNumberScheduled",
    "currentNumberScheduled",
    "updatedNumberScheduled",
    "numberReady",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.dumps")
    parser.add_argument("history", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000], metavar="NODES")
    given = parser.parse_args()
    entries = read_history(given.history).in_order()
    until = [*itertools.takewhile(lambda each: not each.is_note(notes.FIRST_READY), entries)]
    world = World.after(until)
    recorded = (each.data["object"] for each in until if each.type == "object")
    seen: dict[str, Obj] = {uid_of(each): each for each in recorded}
    objects = [each for each in seen.values() if world.latest(each) is each]
    for size in given.sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_grown(objects, size, dump := Path(folder, "dump.yaml"))
            seconds, mib, last = measure(dump)
            print(
                f"{size} nodes, {dump.stat().st_size >> 20} MiB: {seconds:.0f} s, {mib} MiB; {last}"
            )


def write_grown(objects: list[Obj], copies: int, path: Path) -> None:
    """One node gets that many twins, each with its pods."""
    pods = [each for each in objects if each["kind"] == POD.name]
    name = max(map(node_of, pods), key=list(map(node_of, pods)).count)
    own = [o for o in objects if o["kind"] == NODE.name and name_of(o) == name]
    own += [each for each in pods if node_of(each) == name]
    owners = {controller_of(each).get("uid") for each in own}
    marked = [merged(o, {"metadata": {"uid": f"{uid_of(o)}-{name}"}}) for o in own]
    marked[1:] = [merged(o, {"metadata": {"name": f"{name_of(o)}-{name}"}}) for o in marked[1:]]

    def counted(obj: Obj) -> Obj:
        if obj["kind"] != DAEMON_SET.name or uid_of(obj) not in owners:
            return obj
        return merged(obj, {"status": {key: obj["status"][key] + copies for key in _COUNTS}})

    def as_items(items: list[Obj]) -> str:
        return "".join(yaml.dump([each], Dumper=_WithoutAliases) for each in items)

    twin = as_items(marked)
    with path.open("w", encoding="utf-8") as file:
        file.write("apiVersion: v1\nitems:\n" + as_items(list(map(counted, objects))))
        file.writelines(twin.replace(name, f"{name}-{number}") for number in range(copies))
        file.write("kind: List\n")


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def measure(dump: Path) -> tuple[float, int, str]:
    """Its CPU time, which is that of one core, its peak memory, and its tally."""
    argv = [sys.executable, "-m", "gpu_conformance.cli", "inspect", str(dump)]
    with subprocess.Popen([*argv, f"--report-dir={dump}.report"], stdout=subprocess.PIPE) as run:
        lines = run.stdout.read().decode().splitlines() if run.stdout else []
        _, _, used = os.wait4(run.pid, 0)
    return used.ru_utime + used.ru_stime, used.ru_maxrss >> 10, " ".join(lines[-2:-1])


if __name__ == "__main__":
    main()

"""What the histories of a run say of its scenarios, its nodes and its containers."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj, containers_of, dig, is_pod_of, name_of
from gpu_conformance.node.probe import is_fake
from gpu_conformance.report import figures
from gpu_conformance.report.document import Cluster, Container, Grade, Node, Rehearsal, Scenario
from gpu_conformance.report.known_failures import tags_of
from gpu_conformance.report.rehearsal import rehearsal_in
from gpu_conformance.sim.probes import PROBES

# What a history that was tampered with can raise. The judge calls such a one inconclusive.
DAMAGE = (InputError, LookupError, TypeError, ValueError, AttributeError)
SIMULATED = ("process", "image", "coroutine", "model", "idle", "unmapped")
_INTERRUPTED = "the run was interrupted"


class Survey:
    def __init__(self, evidence: Path, deployment: str) -> None:
        # By scenario, the sorts of action in it.
        self.tags: dict[str, set[str]] = defaultdict(set)
        # By scenario, what its suite told Allure.
        self.allure: dict[str, list[Entry]] = {}
        self.rehearsals: list[Rehearsal] = []
        self._deployment = deployment
        self._facts: dict[str, dict[str, None]] = {}
        self._nodes: dict[tuple[str, str], Node] = {}
        self._containers: dict[tuple[str, str, str], Container] = {}
        self._evidence = evidence
        self._taken_in: dict[str, Scenario] = {}

    def take_in(self, history: History) -> None:
        name = history.header.scenario
        with suppress(*DAMAGE):
            self._look_through(history)
            self.tags[name] = tags_of(history)
            self.allure[name] = history.notes(notes.ALLURE)
            if history.notes(notes.TWIN):
                self.rehearsals += filter(None, [rehearsal_in(history)])
            ends = [entry.data for entry in history.of_type("end")]
            is_cut = not ends or ends[0].get("trouble") == _INTERRUPTED
            self._taken_in[name] = Scenario(
                name=name,
                state="interrupted" if is_cut else "skipped" if "skipped" in ends[0] else "played",
                began=history.header.began,
                seconds=history.entries[-1].t if history.entries else 0,
                wake_ups=len(history.of_type("aid")),
                replaced_values=sorted(
                    {p for e in history.notes(notes.REPLACED_VALUES) for p in e.data["value"]}
                ),
                time=figures.time_spent(history),
                operator=figures.operator_figures(history, self._deployment),
            )

    def scenarios(self) -> list[Scenario]:
        selected = (each for each in Plan.read(self._evidence).scenarios if each.selected)
        return [self._taken_in.get(each.name) or self._unread(each) for each in selected]

    def cluster(self) -> Cluster:
        return Cluster(
            facts={key: list(values) for key, values in self._facts.items()},
            nodes=[self._nodes[key] for key in sorted(self._nodes)],
            containers=[self._containers[key] for key in sorted(self._containers)],
        )

    def grade(self) -> Grade:
        """By what was recorded, not by what was asked for."""
        backends = set(self._facts.get("backend", ()))
        gpus = {node.gpus for node in self._nodes.values()} - {"none"}
        is_simulated = any(each.ran_as in SIMULATED for each in self._containers.values())
        if backends in ({"existing"}, {"dump"}) and gpus == {"real"} and not is_simulated:
            return "real"
        return "kind" if backends == {"kind"} else "simulated"

    def _unread(self, planned: PlannedScenario) -> Scenario:
        is_there = planned.path(self._evidence).exists()
        return Scenario(name=planned.name, state="unreadable" if is_there else "never played")

    def _look_through(self, history: History) -> None:
        vendor = vendor_named(history.header.dialect)
        # Nothing is ever taken out of it, so a node that left still has its machine.
        world = World()
        products: dict[str, str] = {}
        for entry in history.entries:
            if pod := entry.object_of("Pod"):
                self._note_containers(pod)
            elif entry.type in ("object", "note") and not entry.data.get("gone"):
                world.apply(entry)
                if (obj := entry.object_of("Node")) and not products.get(name_of(obj)):
                    products[name_of(obj)] = vendor.node(world, obj).product or ""
        for key, value in world.notes.get("cluster", {}).items():
            self._facts.setdefault(key, {})[str(value)] = None
        for name, obj in world.nodes().items():
            if machine := world.machine(name):
                product = f"{machine.gpu_count} x {machine.gpu.name}" if machine.gpu else ""
                has_gpu, is_real = machine.gpu is not None, machine.real
            elif dig(obj, "status", "nodeInfo", "kubeletVersion"):
                product = products.get(name, "")
                has_gpu, is_real = bool(product) or vendor.has_gpu(obj), not is_fake(obj)
            else:
                # It has no kubelet, so it is the throwaway node of the wake-up aid.
                continue
            node = Node(name=name, gpus="none", product=product)
            if has_gpu:
                node.gpus = "real" if is_real else "fake"
            self._nodes.setdefault((name, node.gpus), node)

    def _note_containers(self, pod: Obj) -> None:
        for field in ("initContainerStatuses", "containerStatuses"):
            for status in dig(pod, "status", field, default=()):
                ran_as, found, rest = status.get("containerID", "").partition("://")
                key = (ran_as, status["name"], status["image"])
                if found and key not in self._containers:
                    self._containers[key] = Container(
                        name=status["name"],
                        ran_as=ran_as,
                        image=status["image"],
                        digest="" if ran_as in SIMULATED else status.get("imageID", ""),
                        is_operator=is_pod_of(pod, self._deployment),
                        probes_not_run=[
                            name
                            for spec in containers_of(pod) * (ran_as in SIMULATED)
                            for name in PROBES
                            if spec["name"] == status["name"]
                            and name in spec
                            and f"#{name}" not in rest
                        ],
                    )

"""The `existing` backend. Each write of a scenario or of helm must pass a write guard."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from gpu_conformance.cluster import base, setup
from gpu_conformance.cluster.baseline import Baseline
from gpu_conformance.cluster.existing import eviction
from gpu_conformance.cluster.existing.fields import CORDONED, fields_of
from gpu_conformance.cluster.existing.gateway import Gateway
from gpu_conformance.cluster.existing.journal import Changes, Journal, Pristine
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.read_only_canary import ReadOnlyCanary
from gpu_conformance.cluster.existing.run_lock import RunLock
from gpu_conformance.cluster.existing.survey import Survey
from gpu_conformance.cluster.existing.undo import Undo
from gpu_conformance.cluster.existing.write_guards import Disruptive, ProbesOnly, ReadOnly
from gpu_conformance.cluster.scratch import scratch_folder
from gpu_conformance.errors import HarnessError
from gpu_conformance.history.scope import Scope
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, dig, name_of, namespace_of, uid_of
from gpu_conformance.node.machine import NFD, MachineState
from gpu_conformance.node.probe import PROBES, RUN_NAMESPACE
from gpu_conformance.tools import commands

REAL_UPGRADES = "driver-versions"
# Feature labels may take two minutes to follow the hardware, and a real driver ten to start.
_READING_SLOWNESS, _DISRUPTIVE_SLOWNESS = 4.0, 20.0
_UNTIL_SIGTERM = "import signal; signal.signal(signal.SIGTERM, lambda *_: None); signal.pause()"


@dataclass(frozen=True)
class Permission:
    probes: bool = False
    disruptive: bool = False
    # With `{node}` for the node's name.
    reboot_command: Sequence[str] = ()
    real_upgrades: bool = False


class Existing(base.Backend):
    name = "existing"
    idle_command = ("python3", "-c", _UNTIL_SIGTERM)
    # Its API server may keep its kinds in several stores.
    is_ordered = False
    probe_namespace = RUN_NAMESPACE

    def __init__(
        self,
        connection: Connection,
        survey: Survey,
        permission: Permission,
        usable: Sequence[str],
        dialect_name: str,
        probe_image: str,
    ) -> None:
        self.survey = survey
        self.own_nodes, self.has_operator = usable, not survey.installs
        self.idle_image = probe_image
        self.slowness = _DISRUPTIVE_SLOWNESS if permission.disruptive else _READING_SLOWNESS
        granted = {
            PROBES: (permission.probes, "--allow-probes"),
            base.INSTALL: (permission.disruptive, "--allow-disruptive"),
            base.REBOOT: (bool(permission.reboot_command), "--reboot-command"),
            REAL_UPGRADES: (permission.real_upgrades, "--driver-versions"),
        }
        self.capabilities = frozenset(name for name, (given, _) in granted.items() if given)
        # The option that brings each capability.
        self.options = {name: option for name, (_, option) in granted.items()}
        self.leftovers = Leftovers()
        self._connection = connection
        self._permission = permission
        self._dialect_name = dialect_name
        self._clean_up = ExitStack()
        self._journal: Journal | None = None
        self._gateway: Gateway | None = None

    def start(self, crds: Sequence[Obj], namespaces: Sequence[str]) -> None:
        self.client = Client(self._connection)
        self._clean_up.callback(self.client.close)
        self._unguarded = self.client.api
        self.client.api = self._unguarded.guarded_by(ReadOnly())
        self.canary = self._canary = ReadOnlyCanary(self.client.api, self.check_alive)
        self.client.run(self._canary.find_leaders())
        self.scope = Scope(self.survey.namespaces)
        if self._permission.probes:
            self._lock = RunLock(self._unguarded)
            self._clean_up.callback(self._release)
            self.client.run(self._lock.acquire())
            self.client.api = self._unguarded.guarded_by(ProbesOnly(self.survey, self._lock))
            self.scope = Scope([*self.survey.namespaces, RUN_NAMESPACE])
        if self._permission.disruptive:
            journal = Journal(self._unguarded, Changes(dialect=self._dialect_name))
            self.client.run(journal.open())
            self._journal = journal
            guard = Disruptive(self.survey, self._lock, self._unguarded, journal)
            self.client.api = self._unguarded.guarded_by(guard)
            if self.survey.installs:
                self._prepare_to_install(guard, journal, crds, namespaces)

    def stop(self) -> None:
        """Raises HarnessError if something could not be undone."""
        self._clean_up.close()

    def reset(self) -> None:
        self.client.run(self._undo(lasting_too=False))
        # The next scenario would install over it.
        for what, why in self.leftovers.of_the_run.items():
            raise HarnessError(f"the last scenario left {what}: {why}")
        if self.survey.installs:
            nodes = filter(self.survey.vendor.has_gpu, self.client.run(self._unguarded.list(NODE)))
            if joined := sorted(set(map(name_of, nodes)) - self.survey.selected):
                raise HarnessError(f"the GPU node {joined[0]} has joined, and is not selected")

    def check_alive(self) -> None:
        if self._gateway and (trouble := self._gateway.trouble):
            self._gateway.trouble = None
            raise trouble

    def add_node(self, machine: MachineState) -> str:
        raise Unavailable(f"needs {base.NODE_LIFECYCLE}: it would add a node")

    def remove_node(self, name: str) -> None:
        raise Unavailable(f"needs {base.NODE_LIFECYCLE}: it would remove a node")

    def reboot(self, name: str) -> None:
        if not self._permission.reboot_command or name not in self.survey.selected:
            raise Unavailable(f"needs {base.REBOOT} of {name}: give --reboot-command")
        self.client.run(self._lock.check_held())
        commands.run([word.replace("{node}", name) for word in self._permission.reboot_command])

    def evict(self, node: str, only_with_gpus: bool, first: Callable[[], None]) -> None:
        if not self._permission.disruptive or node not in self.survey.selected:
            raise Unavailable(f"needs {node}, which --node-selector does not allow")
        run, api, survey = self.client.run, self._unguarded, self.survey

        def theirs() -> list[Obj]:
            pods = run(eviction.workloads_on(api, node, survey.vendor, only_with_gpus))
            # Without the operator and its helpers, nothing could be judged.
            return [
                pod
                for pod in pods
                if namespace_of(pod) not in survey.namespaces
                or eviction.has_gpus(pod, survey.vendor)
            ]

        if pods := theirs():
            run(self._lock.check_held())
            run(eviction.check_evictable(api, pods))
            first()
            run(eviction.evict(api, theirs()))

    def take_logs(self) -> str:
        """A production cluster's logs stay in it."""
        return ""

    def facts(self) -> dict[str, str]:
        allowed = self._permission
        mode = "disruptive" if allowed.disruptive else "probes" if allowed.probes else "read-only"
        origin = "installed by this run" if self.survey.installs else "found"
        return {
            "mode": mode,
            "operator": f"{origin} in {self.survey.namespace}",
            "health": ", ".join(["/readyz", *(f"the lease of {n}" for n in self._canary.leaders)]),
            **({"selected nodes": ", ".join(self.own_nodes or ())} if allowed.probes else {}),
        }

    def _prepare_to_install(
        self, guard: Disruptive, journal: Journal, crds: Sequence[Obj], namespaces: Sequence[str]
    ) -> None:
        run, api = self.client.run, self.client.api
        prefixes = (*self.survey.vendor.labels.prefixes, NFD)
        for node in run(api.list(NODE)):
            if name_of(node) in self.survey.selected:
                fields = {
                    k: v
                    for k, v in fields_of(node).items()
                    if any(prefix in k for prefix in prefixes) or k == CORDONED
                }
                resources = list(dig(node, "status", "capacity", default={}))
                pristine = Pristine(uid=uid_of(node), fields=fields, resources=resources)
                journal.changes.pristine[NODE.path(name=name_of(node))] = pristine
        run(journal.save())
        guard.lasting = True
        run(setup.make_namespaces(api, namespaces, self.check_alive))
        run(setup.install_crds(api, crds, self.check_alive))
        guard.lasting = False
        self.scope = Scope([*namespaces, RUN_NAMESPACE, "default"], own=[*namespaces, ""])
        self.baseline = Baseline(api)
        run(self.baseline.take())
        self._gateway = gateway = Gateway(api, self._unguarded)
        self.kubeconfig = run(gateway.open(self._clean_up.enter_context(scratch_folder())))
        self._clean_up.callback(lambda: run(gateway.close()))

    def _release(self) -> None:
        if self._lock.is_held:
            self.client.run(self._undo(lasting_too=True))
            self.client.run(self._lock.release(self.leftovers))

    async def _undo(self, lasting_too: bool) -> None:
        if self._permission.probes:
            await self._lock.delete_pods()
        if self._journal:
            undo = Undo(self._unguarded, self._journal, self._lock.run, self.leftovers)
            await undo.run(lasting_too)

"""What the harness must know of one vendor's API. See `docs/explanation/architecture.md`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

from gpu_conformance.errors import InputError
from gpu_conformance.fleet.gpu_labels import GpuLabels, GpuSharing, Probing
from gpu_conformance.fleet.model import DRIVER, Config, GpuNode, GpuSort, Role, Wanted
from gpu_conformance.fleet.promises import Promise
from gpu_conformance.fleet.setting_tables import SettingTables
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.history.actions import Action
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, is_marked


@dataclass(frozen=True)
class Write:
    kind: Kind
    obj: Obj
    # A merge patch for the object. Without one, the object is created.
    patch: Obj | None = None


@dataclass(frozen=True)
class Installed:
    """The installation on which an action is carried out."""

    settings: Settings
    namespace: str
    # Of the main config, as the chart renders it from the user's values.
    spec: Obj
    # Gives the schema of a kind's spec.
    schema_of: Callable[[Kind], Obj]


class Vendor(ABC):
    """Judging needs only the first three attributes and the abstract methods.

    A scenario or a claim that needs anything else which a vendor lacks is skipped by name.
    """

    kinds: Mapping[Role, Kind]
    # By operand, the labels of its pods, as `objects.is_marked` reads them.
    operands: Mapping[str, Mapping[str, str]]
    gpu_resource: str
    promises: Collection[Promise] = ()
    # The operands that others on their node may wait for.
    prerequisites: Collection[str] = (DRIVER,)
    # By each sort of GPU that a topology may ask for, a model in `fixtures/gpus.yaml`.
    gpus: Mapping[GpuSort, str] = {}
    # Other kinds to record, such as that of a node's driver record.
    record_kinds: Sequence[Kind] = ()
    # A config of one of these kinds means that the operator runs in a mode that is not judged.
    other_modes: Mapping[Kind, str] = {}
    # The package in which a target file's `model: VENDOR.MODULE:FUNCTION` is found.
    models: str | None = None
    # The package with its `driver:Driver` for real agents, and its `comparison` with a real GPU.
    stand_in: str | None = None
    # An operand is judged, and not modelled, if its first container or one of these really runs.
    deciding_containers: Collection[str] = ()

    @abstractmethod
    def configs(self, world: World) -> list[Config]: ...

    @abstractmethod
    def wanted(self, world: World) -> list[Wanted]:
        """From specs and the user's labels alone. One with no nodes may have no DaemonSet."""

    @abstractmethod
    def node(self, world: World, obj: Obj) -> GpuNode:
        """It may read its pods and machine, a record of its name, the notes, and `node_inputs`."""

    def node_inputs(self, world: World) -> object:
        """All nodes are read anew when this changes, so a narrower one makes large runs faster."""
        return [world.all(kind) for kind in (*self.kinds.values(), *self.record_kinds)]

    def operand(self, obj: Obj) -> str | None:
        """Which operand a DaemonSet or pod is, if any."""
        return next((name for name, own in self.operands.items() if is_marked(obj, own)), None)

    def strategy_of(self, node: Obj) -> str:
        """How it advertises partitioned GPUs, where the config leaves that to each node."""
        return "none"

    def pool_of(self, daemon_set: Obj) -> str | None:
        """As in `Wanted.pool`."""
        return None

    def is_built_for(self, daemon_set: Obj, node: Obj) -> bool:
        """A pool may have several DaemonSets, such as one for each kernel."""
        return True

    def values(self, settings: Settings) -> Obj:
        """Chart values that ask for the settings."""
        raise Unavailable("needs chart values, which this vendor does not give")

    def users_config(self, values: Obj, schema: Obj) -> Obj | None:
        """The main config that these values ask for, for a chart that leaves it to the user."""
        return None

    def images(self, config: Obj) -> list[str]:
        """Those that the main config names for its operands."""
        return []

    def write(self, action: Action, world: World, installed: Installed) -> Write:
        """What carries out an action on a config."""
        raise Unavailable(f"needs {action.verb}, which this vendor's API does not have")

    @property
    def labels(self) -> GpuLabels:
        raise Unavailable("needs the node labels of this vendor, which are not known")

    @property
    def probing(self) -> Probing:
        raise Unavailable("needs a probe for this vendor's GPUs, and there is none")

    @property
    def sharing(self) -> GpuSharing:
        raise Unavailable("needs a device plugin that shares GPUs, which this vendor's does not")

    @property
    def tables(self) -> SettingTables:
        raise Unavailable("needs tables of this vendor's settings, and there are none")

    def kind(self, role: Role = "main") -> Kind:
        if role not in self.kinds:
            raise Unavailable(f"needs a {role} config, which this vendor's API does not have")
        return self.kinds[role]

    def is_config(self, obj: Obj) -> bool:
        """For an object, or for a reference to its owner."""
        return any(kind.name == obj.get("kind") for kind in self.kinds.values())

    def config_of(self, obj: Obj) -> Config:
        return self.configs(World.of([obj]))[0]

    def has_gpu(self, node: Obj) -> bool:
        return self.node(World(), node).has_gpu


@cache
def vendors() -> dict[str, Vendor]:
    """By the name that a target file gives as its `dialect`."""
    return {each.name: each.load()() for each in entry_points(group="gpu_conformance.vendors")}


def vendor_named(name: str) -> Vendor:
    if name not in vendors():
        raise InputError(f"unknown dialect '{name}'; choose from {', '.join(vendors())}")
    return vendors()[name]

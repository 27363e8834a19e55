"""What a disruptive run is about to change. It is kept in the cluster, to outlive the run."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.probe import RUN_NAMESPACE

NAME, _KEY = "journal", "journal.json"
_WORD = r"[\w:%-][\w.:%-]*"
_NODE = rf"/api/v1/nodes/{_WORD}"
_POD = rf"/api/v1/namespaces/{_WORD}/pods/{_WORD}"
_OBJECT = rf"/(api|apis/{_WORD})/{_WORD}(/namespaces/{_WORD})?/{_WORD}/{_WORD}"
# A path is requested with the user's rights, so it must be that of one object of the right kind.
_ObjectPath = Annotated[str, StringConstraints(pattern=f"^{_OBJECT}$")]
_NodeOrPodPath = Annotated[str, StringConstraints(pattern=f"^({_NODE}|{_POD})$")]
_NodePath = Annotated[str, StringConstraints(pattern=f"^{_NODE}$")]


class Created(BaseModel):
    # None if the run ended before it heard the answer.
    uid: str | None = None
    # It stays from one scenario to the next, as CRDs do.
    lasting: bool = False


class Edited(BaseModel):
    uid: str
    # By field: its value before our first write, and each value that we have caused since.
    before: dict[str, Any] = {}
    written: dict[str, list[Any]] = {}
    # What a node said of its GPUs, and should say again once the operator has caught up.
    gpu_facts: dict[str, str] | None = None


class Pristine(BaseModel):
    """A node before the harness installed an operator, which writes to it by itself."""

    uid: str
    fields: dict[str, Any]
    resources: list[str]


class Changes(BaseModel):
    """Each mapping is by the object's path, in the order of the changes."""

    # Under schema 1, objects bore no mark.
    schema_version: Literal[1, 2] = Field(default=2, alias="schema")
    dialect: str
    created: dict[_ObjectPath, Created] = {}
    edited: dict[_NodeOrPodPath, Edited] = {}
    pristine: dict[_NodePath, Pristine] = {}
    # The names of all Deployments that the run has made, also of those that are gone.
    deployments: set[str] = set()


class Journal:
    def __init__(self, api: Api, changes: Changes) -> None:
        self.changes = changes
        self._api = api

    @classmethod
    async def find(cls, api: Api) -> "Journal | None":
        stored = await api.find(CONFIG_MAP, NAME, RUN_NAMESPACE)
        try:
            return cls(api, Changes.model_validate_json(stored["data"][_KEY])) if stored else None
        except (ValidationError, KeyError) as error:
            cause = (
                error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is empty"
            )
            raise InputError(
                f"the ConfigMap {NAME} in {RUN_NAMESPACE} is damaged, or from a newer harness "
                f"({cause}). Nothing was undone"
            ) from None

    async def open(self) -> None:
        await self._api.create(CONFIG_MAP, self._config_map())

    async def save(self) -> None:
        stored = self._config_map()
        await self._api.patch(CONFIG_MAP, stored, {"data": stored["data"]})

    def _config_map(self) -> Obj:
        return {
            "metadata": {"name": NAME, "namespace": RUN_NAMESPACE},
            "data": {_KEY: self.changes.model_dump_json(by_alias=True)},
        }

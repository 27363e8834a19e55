"""What a disruptive run is about to change. It is kept in the cluster, to outlive the run."""

from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from gpu_conformance.errors import InputError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.probe import RUN_NAMESPACE

_NAME, _KEY = "journal", "journal.json"


class Created(BaseModel):
    # By the server's clock.
    at: float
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

    schema_version: Literal[1] = Field(default=1, alias="schema")
    dialect: str
    created: dict[str, Created] = {}
    edited: dict[str, Edited] = {}
    pristine: dict[str, Pristine] = {}


class Journal:
    def __init__(self, api: Api, changes: Changes) -> None:
        self.changes = changes
        self._api = api

    @classmethod
    async def find(cls, api: Api) -> "Journal | None":
        stored = await api.find(CONFIG_MAP, _NAME, RUN_NAMESPACE)
        try:
            return cls(api, Changes.model_validate_json(stored["data"][_KEY])) if stored else None
        except (ValidationError, KeyError) as error:
            cause = (
                error.errors()[0]["msg"] if isinstance(error, ValidationError) else "it is empty"
            )
            raise InputError(
                f"the ConfigMap {_NAME} in {RUN_NAMESPACE} is damaged, or from a newer harness "
                f"({cause}). Nothing was undone"
            ) from None

    async def open(self) -> None:
        await self._api.create(CONFIG_MAP, self._config_map())

    async def save(self) -> None:
        stored = self._config_map()
        await self._api.patch(CONFIG_MAP, stored, {"data": stored["data"]})

    def _config_map(self) -> Obj:
        return {
            "metadata": {"name": _NAME, "namespace": RUN_NAMESPACE},
            "data": {_KEY: self.changes.model_dump_json(by_alias=True)},
        }

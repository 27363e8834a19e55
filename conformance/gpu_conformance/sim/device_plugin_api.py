"""The messages of Kubernetes' device plugin API, v1beta1, as far as the kubelet here uses them."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from grpclib.encoding.base import CodecBase
from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

VERSION = "v1beta1"
REGISTER = f"/{VERSION}.Registration/Register"
PLUGIN = f"/{VERSION}.DevicePlugin/"


class Codec(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: BaseMessage, message_type: Any) -> bytes:
        return bytes(message)

    def decode(self, data: bytes, message_type: Any) -> Any:
        return message_type.loads(data)


@dataclass
class Empty(BaseMessage):
    """Also for an answer whose content is not needed."""


@dataclass
class Options(BaseMessage):
    pre_start_required: Annotated[bool, Field(1)] = False
    has_preferences: Annotated[bool, Field(2)] = False


@dataclass
class RegisterRequest(BaseMessage):
    version: Annotated[str, Field(1)] = ""
    endpoint: Annotated[str, Field(2)] = ""
    resource: Annotated[str, Field(3)] = ""


@dataclass
class Device(BaseMessage):
    id: Annotated[str, Field(1)] = ""
    health: Annotated[str, Field(2)] = ""


@dataclass
class Devices(BaseMessage):
    devices: Annotated[list[Device], Field(1)] = field(default_factory=list)


@dataclass
class DeviceIds(BaseMessage):
    ids: Annotated[list[str], Field(1)] = field(default_factory=list)


@dataclass
class Allocation(BaseMessage):
    """The request to allocate, and the answer about preferences, have this one shape."""

    containers: Annotated[list[DeviceIds], Field(1)] = field(default_factory=list)


@dataclass
class Choice(BaseMessage):
    available: Annotated[list[str], Field(1)] = field(default_factory=list)
    size: Annotated[int, Field(3)] = 0


@dataclass
class PreferenceRequest(BaseMessage):
    containers: Annotated[list[Choice], Field(1)] = field(default_factory=list)

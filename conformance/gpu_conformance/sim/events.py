"""The Events of simulated kubelets. As on a real one, they are written late, or not at all."""

import asyncio
import logging
import time
from dataclasses import dataclass

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, name_of, namespace_of, timestamp, uid_of

log = logging.getLogger(__name__)

EVENT = Kind("v1", "Event", "events", True)
# A kubelet tries a step again no sooner than this. The simulator does, and only counts those tries.
_REPEAT_SECONDS = 10


class TokenBucket:
    def __init__(self, burst: int, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._tokens, self._refilled = float(burst), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._refilled) * self._per_second)
        self._refilled = now
        has_one = self._tokens >= 1
        self._tokens -= has_one
        return has_one


class EventWriter:
    """For all nodes together. Without its limits, Events would double the cluster's writes."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue: asyncio.Queue[Obj] = asyncio.Queue()
        self._limits = {"Normal": TokenBucket(100, 1), "Warning": TokenBucket(100, 5)}

    def admits(self, event_type: str) -> bool:
        return self._limits[event_type].take()

    def add(self, event: Obj) -> None:
        self._queue.put_nowait(event)

    async def run(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._write(event)
            except ApiError as error:
                # A kubelet carries on too, as when the namespace is being deleted.
                log.info("dropped the Event %s: %s", name_of(event), error)

    async def _write(self, event: Obj) -> None:
        try:
            await self._api.create(EVENT, event)
        except ApiError as error:
            if error.status != 409:
                raise
            await self._api.patch(EVENT, event, {k: event[k] for k in ("count", "lastTimestamp")})


@dataclass
class _Series:
    """The occurrences that share one Event."""

    suffix: str
    began: str
    count: int = 0
    written_at: float = -_REPEAT_SECONDS


class EventRecorder:
    """For one pod or node."""

    def __init__(self, writer: EventWriter, node: str, subject: Obj) -> None:
        self._writer = writer
        self._node = node
        self._subject = subject
        self._series: dict[tuple[str, str, str], _Series] = {}

    def note(self, reason: str, message: str, field_path: str = "") -> None:
        self._record("Normal", reason, message, field_path)

    def warn(self, reason: str, message: str, field_path: str = "") -> None:
        self._record("Warning", reason, message, field_path)

    def _record(self, event_type: str, reason: str, message: str, field_path: str) -> None:
        first = _Series(f"{time.time_ns():x}", timestamp())
        series = self._series.setdefault((reason, message, field_path), first)
        series.count += 1
        now = time.monotonic()
        if now - series.written_at < _REPEAT_SECONDS or not self._writer.admits(event_type):
            return
        series.written_at = now
        name, namespace = name_of(self._subject), namespace_of(self._subject)
        self._writer.add(
            {
                "metadata": {
                    "name": f"{name}.{series.suffix}",
                    "namespace": namespace or "default",
                },
                "involvedObject": {
                    "apiVersion": "v1",
                    "kind": self._subject["kind"],
                    "name": name,
                    "namespace": namespace,
                    "uid": uid_of(self._subject),
                    "fieldPath": field_path,
                },
                "type": event_type,
                "reason": reason,
                "message": message,
                "source": {"component": "kubelet", "host": self._node},
                "reportingComponent": "kubelet",
                "reportingInstance": self._node,
                "count": series.count,
                "firstTimestamp": series.began,
                "lastTimestamp": timestamp(),
            }
        )

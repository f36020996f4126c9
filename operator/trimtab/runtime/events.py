"""Kubernetes Events. Recording one never blocks a pass, and never fails it."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from trimtab.api.kinds import EVENT
from trimtab.compat.times import timestamp
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError
from trimtab.kube.objects import Object, Ref, annotations
from trimtab.runtime.status import shorten

log = logging.getLogger(__name__)

_BACKLOG = 5000
_REMEMBERED = 2000
_SENDERS = 4
_USER_METADATA = "event.toolkit.fluxcd.io/"


@dataclass(frozen=True)
class Event:
    involved: Object
    warning: bool
    reason: str
    message: str
    # Keys carry the API group as prefix.
    metadata: Mapping[str, str]
    time: str


class Recorder:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        # One object's events share a lane, which keeps their order and lets repeats be counted.
        self._lanes = [asyncio.Queue[Event](_BACKLOG // _SENDERS) for _ in range(_SENDERS)]
        # A repeat is counted on the Event that said it first.
        self._said: dict[tuple[str, str, int], tuple[Ref, int]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        # Other receivers of every event. They must return at once.
        self.sinks: list[Callable[[Event], None]] = []

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._send_all(lane)) for lane in self._lanes]

    async def stop(self, grace: float) -> None:
        if self._tasks:
            emptied = [asyncio.create_task(lane.join()) for lane in self._lanes]
            self._tasks += emptied
            await asyncio.wait(emptied, timeout=grace)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def record(
        self,
        obj: Object,
        reason: str,
        message: str,
        *,
        warning: bool = False,
        metadata: Mapping[str, str] | None = None,
        store: bool = True,
    ) -> None:
        """Also logs it: this is the one line for the thing that happened.

        Without ``store``, only the log and the sinks get it.
        """
        involved = {"apiVersion": obj["apiVersion"], "kind": obj["kind"]} | {
            key: obj["metadata"][key]
            for key in ("namespace", "name", "uid", "resourceVersion")
            if key in obj["metadata"]
        }
        ref = Ref.of(obj)
        details = {f"{ref.group}/{key}": value for key, value in (metadata or {}).items() if value}
        details |= {k: v for k, v in annotations(obj).items() if k.startswith(_USER_METADATA)}
        event = Event(involved, warning, reason, shorten(message), details, timestamp())
        context = {"object": ref, "reason": reason, "revision": (metadata or {}).get("revision")}
        log.log(logging.WARNING if warning else logging.INFO, "%s", event.message, extra=context)
        lane = self._lanes[hash(ref) % _SENDERS]
        if store and not lane.full():
            lane.put_nowait(event)
        for sink in self.sinks:
            sink(event)

    async def _send_all(self, lane: asyncio.Queue[Event]) -> None:
        while True:
            event = await lane.get()
            try:
                await self._send(event)
            except Failure as error:
                log.debug("Event %s was not stored: %s", event.reason, error)
            finally:
                lane.task_done()

    async def _send(self, event: Event) -> None:
        key = event.involved["uid"], event.reason, hash(event.message)
        ref, count = self._said.pop(key, (None, 0))
        if ref is not None:
            try:
                await self._kube.patch(ref, {"count": count + 1, "lastTimestamp": event.time})
            except ApiError as error:
                if error.status != 404:
                    raise
                ref, count = None, 0
        if ref is None:
            ref = Ref.of(await self._kube.create(self._body(event), metadata_only=True))
        self._said[key] = ref, count + 1
        if len(self._said) > _REMEMBERED:
            del self._said[next(iter(self._said))]

    def _body(self, event: Event) -> Object:
        return {
            "apiVersion": EVENT.api_version,
            "kind": EVENT.kind,
            "metadata": {
                "name": f"{event.involved['name'][:230].rstrip('.-')}.{time.time_ns():x}",
                # The server takes events about cluster-scoped objects only in "default".
                "namespace": event.involved.get("namespace", "default"),
                "annotations": dict(event.metadata),
            },
            "involvedObject": event.involved,
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message,
            "count": 1,
            "firstTimestamp": event.time,
            "lastTimestamp": event.time,
            "source": {"component": "trimtab"},
            "reportingComponent": "trimtab",
            "reportingInstance": socket.gethostname(),
        }

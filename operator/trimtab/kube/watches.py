"""Shared watches: one stream per identity and kind, however many objects are followed.

A stream carries little but metadata and stores nothing; it tells a subscriber when to read again.
Subscribe first and read second, and no change is missed: whenever a stream cannot vouch for a
stretch of time, it tells all of its subscribers.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Protocol

from trimtab import tenants
from trimtab.errors import Failure
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, UnknownKind
from trimtab.kube.objects import Object, Ref

log = logging.getLogger(__name__)

_TICK = 2.0
_FORBIDDEN_FOR = 60.0


@dataclass(frozen=True)
class Change:
    """An object's new metadata, or None when something may have changed unseen."""

    metadata: Object | None = None
    deleted: bool = False
    # The whole object, for the kinds whose last state matters after they are gone.
    whole: Object | None = None


class Watchable(Protocol):
    """The requests that a watch makes. `Kube` has them, and owns one `Watches`."""

    discovery: Discovery

    async def current_version(self, ref: Ref) -> str: ...

    def changes(self, ref: Ref, since: str, *, metadata_only: bool) -> AsyncIterator[Object]: ...


class Subscription:
    __slots__ = ("notify", "poll", "polled", "ref", "stream")

    def __init__(self, ref: Ref, notify: Callable[[Change], None], poll: float) -> None:
        self.ref = ref
        self.notify = notify
        self.poll = poll
        self.polled = time.monotonic()
        self.stream: _Stream | None = None

    def cancel(self) -> None:
        if self.stream:
            self.stream.remove(self)


class Watches:
    def __init__(self, kube: Watchable) -> None:
        self._kube = kube
        self._streams: dict[Ref, _Stream] = {}
        # Kinds that this identity may not watch across namespaces.
        self._confined: set[Ref] = set()

    def subscribe(
        self, ref: Ref, notify: Callable[[Change], None], *, poll: float = 30.0
    ) -> Subscription:
        """Follow one object or, with no name in ref, a kind. The kind need not be served yet.

        Where the identity may not watch, ``notify`` is called every ``poll`` seconds instead.
        """
        subscription = Subscription(ref, notify, poll)
        self._attach(subscription)
        return subscription

    async def close(self) -> None:
        tasks = [stream.task for stream in self._streams.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _attach(self, subscription: Subscription) -> None:
        scope = replace(subscription.ref, namespace="", name="")
        if scope in self._confined:
            scope = replace(scope, namespace=subscription.ref.namespace)
        if scope not in self._streams:
            self._streams[scope] = _Stream(self, scope)
        self._streams[scope].add(subscription)


class _Stream:
    def __init__(self, watches: Watches, scope: Ref) -> None:
        self._watches = watches
        self._kube = watches._kube
        self._scope = scope
        self._subscribers: dict[tuple[str, str], list[Subscription]] = {}
        with tenants.working_for(tenants.OPERATOR):
            self.task = asyncio.create_task(self._run(), name=f"watch {scope}")

    def add(self, subscription: Subscription) -> None:
        key = subscription.ref.namespace, subscription.ref.name
        self._subscribers.setdefault(key, []).append(subscription)
        subscription.stream = self

    def remove(self, subscription: Subscription) -> None:
        key = subscription.ref.namespace, subscription.ref.name
        self._subscribers[key].remove(subscription)
        if not self._subscribers[key]:
            del self._subscribers[key]
        subscription.stream = None

    def _all(self) -> list[Subscription]:
        return [each for group in self._subscribers.values() for each in group]

    async def _run(self) -> None:
        failures = 0
        try:
            while self._subscribers:
                started = time.monotonic()
                try:
                    await self._follow()
                except Failure as error:
                    log.debug("Watch of %s interrupted: %s", self._scope, error)
                    if isinstance(error, ApiError) and error.status in (403, 405):
                        await self._fall_back()
                        continue
                except Exception:
                    log.exception("Watch of %s failed", self._scope)
                failures = 0 if time.monotonic() - started > _TICK else failures + 1
                await asyncio.sleep(min(0.1 * 2 ** min(failures, 8), _TICK * 2))
        finally:
            del self._watches._streams[self._scope]

    async def _follow(self) -> None:
        scope = await self._kube.discovery.served(self._scope)
        if scope is None:
            raise UnknownKind(self._scope)
        # A Job's TTL can delete it the moment it ends, and then only the watch tells how it did.
        whole = (scope.group, scope.kind) == ("batch", "Job")
        since = await self._kube.current_version(scope)
        for subscription in self._all():
            subscription.notify(Change())
        # An idle stream lasts until the server ends it, so back-to-back waits share one.
        while self._subscribers:
            started = time.monotonic()
            async for event in self._kube.changes(scope, since, metadata_only=not whole):
                metadata = event["object"]["metadata"]
                since = metadata["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    obj = event["object"] if whole else None
                    self._deliver(Change(metadata, event["type"] == "DELETED", obj), metadata)
            if time.monotonic() - started < 1:
                await asyncio.sleep(0.2)

    def _deliver(self, change: Change, metadata: Object) -> None:
        namespace = metadata.get("namespace", "")
        for key in {(namespace, metadata["name"]), (namespace, ""), ("", "")}:
            for subscription in list(self._subscribers.get(key, ())):
                subscription.notify(change)

    async def _fall_back(self) -> None:
        """Forbidden: watch each namespace by itself or, failing that too, poll."""
        if not self._scope.namespace:
            self._watches._confined.add(self._scope)
            for subscription in self._all():
                if subscription.ref.namespace:
                    self.remove(subscription)
                    self._watches._attach(subscription)
        until = time.monotonic() + _FORBIDDEN_FOR
        while self._subscribers and time.monotonic() < until:
            await asyncio.sleep(_TICK)
            for subscription in self._all():
                if time.monotonic() - subscription.polled >= subscription.poll:
                    subscription.polled = time.monotonic()
                    subscription.notify(Change())

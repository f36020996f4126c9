"""What the controllers of one process share."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

import kopf

from trimtab.api.kinds import Kind
from trimtab.artifacts.store import Store
from trimtab.cloud.clouds import Clouds, Identities
from trimtab.kube.client import Kube
from trimtab.kube.objects import Ref
from trimtab.kube.remotes import Remotes
from trimtab.metrics import Durations
from trimtab.runtime.cache import Cache
from trimtab.runtime.events import Recorder
from trimtab.runtime.informer import Informer
from trimtab.runtime.options import Options
from trimtab.runtime.queue import Queue, RightOfWay

Shared = TypeVar("Shared")


class Managed(Protocol):
    """A controller, as the process and the other controllers see it."""

    name: str
    cache: Cache
    queue: Queue[Ref]

    def durations(self) -> list[tuple[Ref, Durations]]: ...

    def start(self) -> None: ...

    async def stop(self, grace: float) -> None: ...


class Runtime:
    def __init__(self, kube: Kube, options: Options) -> None:
        self.kube = kube
        self.options = options
        self.remotes = Remotes(kube)
        self.clouds = Clouds(kube, options.default_service_account, Identities.ALL)
        self.events = Recorder(kube)
        self.store = Store(options.storage_path, options.limits)
        self.registry = kopf.OperatorRegistry()
        self.caches: dict[Ref, Cache] = {}
        # Watched kinds whose CRD may be missing. The cluster then has no such objects.
        self.optional: set[Kind] = set()
        self.controllers: list[Managed] = []
        # Each is run as a task while this process leads, and is cancelled after the last pass.
        self.services: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self.working = False
        # Clear from an outage, which may have been a restore, until the caches are true again.
        self.current = asyncio.Event()
        self.current.set()
        # The caches that Kopf does not feed.
        self.informers: set[Informer] = set()
        self.right_of_way = RightOfWay()
        self._shared: dict[object, Any] = {}

    def shared(self, make: Callable[["Runtime"], Shared]) -> Shared:
        """The process's one instance of a class that several controllers use."""
        if make not in self._shared:
            self._shared[make] = make(self)
        shared: Shared = self._shared[make]
        return shared

    def watch(self, kind: Kind) -> Cache:
        """The cache of a kind, which Kopf feeds. Ask for it before Kopf starts."""
        if (cache := self.caches.get(Ref.to(kind))) is not None:
            return cache
        fed = self.caches[Ref.to(kind)] = Cache(kind)

        # Kopf's other handlers cannot be interrupted, and write their bookkeeping to the object.
        @kopf.on.event(
            kind.group, kind.version, kind.plural, id=kind.crd_name, registry=self.registry
        )
        async def feed(event: Any, **_: Any) -> None:
            fed.heard_at = time.monotonic()
            (fed.remove if event["type"] == "DELETED" else fed.put)(event["object"])

        return fed

    def cache_of(self, ref: Ref) -> Cache | None:
        """The cache that can speak for this object, its absence included."""
        cache = self.caches.get(Ref(ref.group, ref.kind, "", "", ""))
        if cache is None or cache.kind.version != ref.version or self.options.watch_label_selector:
            return None
        unwatched = not self.options.watch_all_namespaces and cache.kind.namespaced
        return None if unwatched and ref.namespace != self.options.namespace else cache

    def start(self) -> None:
        """Begin to work. The caches must be full by now."""
        self.working = True
        self.events.start()
        for controller in self.controllers:
            controller.start()

    async def stop(self, grace: float) -> None:
        await asyncio.gather(*(controller.stop(grace) for controller in self.controllers))
        self.working = False
        await self.events.stop(grace / 2)
        await self.remotes.close()

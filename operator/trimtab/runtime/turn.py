"""One pass over one object.

Whatever a pass reads or follows wakes the object when it changes, until a later pass ends
without having asked for it. So controllers keep no index of who depends on what.
"""

import asyncio
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from trimtab.kube.client import Kube
from trimtab.kube.objects import Object, Ref
from trimtab.kube.remotes import Kubeconfig
from trimtab.kube.watches import Change
from trimtab.metrics import Durations
from trimtab.runtime.cache import Cache
from trimtab.runtime.manager import Runtime
from trimtab.runtime.queue import Slot
from trimtab.runtime.status import Doubt, Status, Writer
from trimtab.runtime.triggers import Aspect, any_change, differs


class Cancellable(Protocol):
    def cancel(self) -> None: ...


Kept = TypeVar("Kept", bound=Cancellable)
Memo = TypeVar("Memo")


class Retained:
    """Watches, clients and the like, each kept for as long as every run asks for it again."""

    __slots__ = ("_asked", "_kept")

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        # A set, but an empty one takes three times the room, and every object has several.
        self._asked: dict[Hashable, None] = {}

    def __iter__(self) -> Iterator[Any]:
        return iter(self._kept.values())

    def retain(self, key: Hashable, start: Callable[[], Kept]) -> Kept:
        """Start something, or keep it from the last run."""
        self._asked[key] = None
        if key not in self._kept:
            self._kept[key] = start()
        kept: Kept = self._kept[key]
        return kept

    def begin(self) -> None:
        """Start a run that owes nothing to what was asked for since the last one ended."""
        self._asked = {}

    def retain_all(self) -> None:
        self._asked |= dict.fromkeys(self._kept)

    def release_unasked(self) -> None:
        """End a run: cancel whatever it has not asked for."""
        unasked = [key for key in self._kept if key not in self._asked]
        self._asked = {}
        # Newest first, since what was started later may use what was started before it.
        for key in reversed(unasked):
            self._kept.pop(key).cancel()

    def cancel(self) -> None:
        self._asked = {}
        self.release_unasked()


@dataclass(slots=True)
class Tracked:
    """What outlives a pass, though not the object or the process."""

    uid: str
    wake: Callable[[], None]
    failures: int = 0
    durations: Durations = field(default_factory=Durations)
    retained: Retained = field(default_factory=Retained)
    doubt: Doubt = field(default_factory=Doubt)
    memos: dict[type, Any] = field(default_factory=dict)


class Turn:
    def __init__(
        self,
        runtime: Runtime,
        cache: Cache,
        obj: Object,
        slot: Slot,
        tracked: Tracked,
    ) -> None:
        # The object as the pass began. It is the cache's own: do not change it.
        self.obj = obj
        self.ref = Ref.of(obj)
        self.runtime = runtime
        self.kube = runtime.kube
        self.cache = cache
        # False when only a timer asked for this pass: nothing that the last one read has changed.
        self.triggered = slot.triggered
        self._slot = slot
        self._tracked = tracked

    def status(self, writer: Writer) -> Status:
        return Status(self.obj, writer, self.kube, self.cache, self._tracked.doubt)

    def memo(self, type_: Callable[[], Memo]) -> Memo:
        """This object's one instance of a class, kept in memory from pass to pass."""
        assert isinstance(type_, type)
        if type_ not in self._tracked.memos:
            self._tracked.memos[type_] = type_()
        memo: Memo = self._tracked.memos[type_]
        return memo

    def retain(self, key: Hashable, start: Callable[[], Kept]) -> Kept:
        """Start something, or keep it from the last pass. It is cancelled when no longer held."""
        return self._tracked.retained.retain(key, start)

    def retain_all(self) -> None:
        """Keep all that the last pass held, for a pass that ends early with nothing to do."""
        self._tracked.retained.retain_all()

    def waker(self) -> Callable[[], None]:
        """A function that triggers this object, and keeps nothing else of the pass alive."""
        return self._tracked.wake

    async def read(
        self, ref: Ref, *, kube: Kube | None = None, aspect: Aspect = any_change
    ) -> Object | None:
        """Read an object, and be woken when it appears, changes or goes.

        An object that the runtime caches costs no request, and wakes only for ``aspect``.
        """
        kube = kube or self.kube
        if kube is self.kube and (cache := self.runtime.cache_of(ref)) is not None:
            self.follow(ref, aspect=aspect)
            return cache.get(ref)
        followed = self._follow_live(ref, kube)
        obj = await kube.get(ref)
        followed.saw(obj)
        return obj

    def follow(self, ref: Ref, *, kube: Kube | None = None, aspect: Aspect = any_change) -> None:
        """Be woken by an object or, with no name in ref, by any of its kind. Then read it."""
        kube = kube or self.kube
        if kube is not self.kube or (cache := self.runtime.cache_of(ref)) is None:
            self._follow_live(ref, kube)
            return
        self.retain((ref, aspect), lambda: cache.listen(ref, _OnDifference(aspect, self.waker())))

    def _follow_live(self, ref: Ref, kube: Kube) -> "_Followed":
        return self.retain((ref, kube), lambda: _Followed(kube, ref, self.waker()))

    def remote(self, kubeconfig: Kubeconfig) -> Kube:
        """The shared client for a tenant's kubeconfig."""
        return self.retain(kubeconfig, lambda: self.runtime.remotes.retain(kubeconfig)).kube

    def parked(self) -> AbstractAsyncContextManager[None]:
        """Let other objects use this worker during something slow."""
        return self._slot.parked()

    async def sleep(self, until: asyncio.Event, timeout: float) -> bool:
        """Wait, parked, for the event or the timeout. True if a trigger ended the wait."""
        woken = self._slot.woken
        async with self.parked():
            waits = [asyncio.ensure_future(event.wait()) for event in (until, woken)]
            try:
                await asyncio.wait(waits, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()
        triggered = woken.is_set()
        woken.clear()
        return triggered

    def finish(self) -> None:
        self._tracked.retained.release_unasked()


@dataclass(slots=True, eq=False)
class _OnDifference:
    aspect: Aspect
    wake: Callable[[], None]

    def __call__(self, old: Object | None, new: Object | None) -> None:
        if differs(self.aspect, old, new):
            self.wake()


class _Followed:
    """A watch on an object that is not cached. It skips events that a read has already seen."""

    def __init__(self, kube: Kube, ref: Ref, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._seen: str | None = None
        self._subscription = kube.watches.subscribe(ref, self._on_change)

    def saw(self, obj: Object | None) -> None:
        self._seen = obj["metadata"].get("resourceVersion") if obj else None

    def cancel(self) -> None:
        self._subscription.cancel()

    def _on_change(self, change: Change) -> None:
        if (
            not change.metadata
            or change.deleted
            or change.metadata["resourceVersion"] != self._seen
        ):
            self._wake()

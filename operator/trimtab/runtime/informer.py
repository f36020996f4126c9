"""A cache of a kind that is met at run time, which Kopf therefore cannot feed.

One task does all the reading, so a slow answer cannot bring back an object that was deleted since.
"""

import asyncio
from collections.abc import Callable

from trimtab import tenants
from trimtab.api.kinds import Kind
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import UnknownKind
from trimtab.kube.objects import Object, Ref
from trimtab.kube.watches import Change
from trimtab.runtime.cache import Cache

_READ_SINGLY = 20
_LONGEST_RETRY = 15.0
_DISCOVERY_LAG = 1.0


class Informer:
    def __init__(self, kube: Kube, kind: Kind, scope: Ref, on_state: Callable[[], None]) -> None:
        """`on_state` is called when `synced` or `error` may have changed."""
        self.kube = kube
        self.cache = Cache(kind)
        self.synced = False
        self.error = ""
        self._scope = scope
        self._on_state = on_state
        self._changes: list[Change] = [Change()]
        # Those who wait for a listing that begins after they asked.
        self._asking: list[asyncio.Future[None]] = []
        self._pending = asyncio.Event()
        self._pending.set()
        self._subscription = kube.watches.subscribe(scope, self._on_change)
        with tenants.working_for(tenants.OPERATOR):
            self._task = asyncio.create_task(self._run(), name=f"feed {scope}")

    def cancel(self) -> None:
        self._subscription.cancel()
        self._task.cancel()

    async def relist(self) -> None:
        """Returns once a new listing has been tried."""
        self._asking.append(answer := asyncio.get_running_loop().create_future())
        self._on_change(Change())
        await asyncio.wait([answer, self._task], return_when=asyncio.FIRST_COMPLETED)

    def _on_change(self, change: Change) -> None:
        self._changes.append(change)
        self._pending.set()

    async def _run(self) -> None:
        delay = 0.0
        while await self._pending.wait():
            self._pending.clear()
            changes, self._changes = self._changes, []
            asking, self._asking = self._asking, []
            before = self.synced, self.error
            try:
                await self._catch_up(changes)
                self.synced, self.error, delay = True, "", 0.0
            except Failure as failure:
                # Discovery lags a moment behind a CRD that has just been established.
                lagging = isinstance(failure, UnknownKind) and delay < _DISCOVERY_LAG
                self.synced, self.error = False, "" if lagging else failure.message
                delay = min(delay * 2 + 0.1, _LONGEST_RETRY)
                self._on_change(Change())
            for answer in asking:
                answer.set_result(None)
            if before != (self.synced, self.error):
                self._on_state()
            await asyncio.sleep(delay)

    async def _catch_up(self, changes: list[Change]) -> None:
        news = {self._ref(c.metadata) for c in changes if c.metadata and self._is_news(c)}
        gap = not all(c.metadata for c in changes)
        if gap or len(news) > max(_READ_SINGLY, len(self.cache) // 4):
            before = {Ref.of(obj): obj for obj in self.cache}
            listed = {Ref.of(obj): obj for obj in await self.kube.list(self._scope)}
            for ref in {*before, *listed}:
                # A gap may hide a restore, so the listing outranks all that was known before it.
                self._take(ref, listed.get(ref), gap and self.cache.get(ref) is before.get(ref))
            if gap:
                self.cache.forget_versions()
        else:
            for ref in news:
                self._take(ref, await self.kube.get(ref))

    def _ref(self, metadata: Object) -> Ref:
        return Ref.to(self.cache.kind, metadata.get("namespace", ""), metadata["name"])

    def _is_news(self, change: Change) -> bool:
        assert change.metadata is not None
        held = self.cache.get(self._ref(change.metadata))
        if change.deleted or held is None:
            return held is not None or not change.deleted
        return int(change.metadata["resourceVersion"]) > int(held["metadata"]["resourceVersion"])

    def _take(self, ref: Ref, live: Object | None, force: bool = False) -> None:
        if live is not None:
            self.cache.put(live, force=force)
        elif held := self.cache.get(ref):
            self.cache.remove(held)

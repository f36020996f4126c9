"""Keeps the runtime's caches true: Kopf lists and watches, and sweeps check on it.

Kopf gets our session, so it signs in as every other request does. It is started by its tasks,
because `kopf.operator` ends by cancelling every task that is younger than itself, passes included.
"""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import Any, TypeVar

import aiohttp
import kopf

from trimtab import metrics
from trimtab.api.kinds import Kind
from trimtab.compat.net import sessions
from trimtab.engine.wait import plain_sleep
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import is_forbidden
from trimtab.kube.objects import Ref
from trimtab.kube.transport import WATCH_SECONDS, WATCH_SILENCE
from trimtab.runtime.cache import Cache
from trimtab.runtime.manager import Runtime
from trimtab.runtime.sweep import reread, sweep

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_SWEEP_EVERY = 300.0
_RETRY = 2.0
# A live watcher asks again within about a minute, whether or not the server answers.
_DEAD_AFTER = 240.0
# A kind that cannot be listed after an outage must not hold up the others for good.
_LONGEST_PAUSE = 60.0


class _Endless:
    """Kopf exits when its back-offs run out, and iterates over them anew for each request."""

    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.2, 0.5, 1.0), itertools.repeat(_RETRY))


class _NoDiffs(kopf.DiffBaseStorage):
    """For each event Kopf would copy the object and parse an annotation, for handlers we lack."""

    def build(self, **_: Any) -> Any:
        return None

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class KopfWatch:
    def __init__(self, runtime: Runtime, after_start: Callable[[], None]) -> None:
        """``after_start`` is called whenever Kopf has started, and so has taken the signals."""
        self.full = asyncio.Event()
        self._runtime = runtime
        self._after_start = after_start
        self._connection = runtime.kube.transport.connection
        options = runtime.options
        self._namespace = "" if options.watch_all_namespaces else options.namespace
        self._kinds = {cache.kind.plural: cache.kind for cache in runtime.caches.values()}
        self._asked: dict[Kind, float] = {}
        self._failing: set[Kind] = set()
        self._sweep_due = asyncio.Event()
        self._distrusted = asyncio.Event()
        self._sweeping = asyncio.Lock()
        # Ends the pause of passes. Each sign of an outage puts a new one in its place.
        self._pause: asyncio.TimerHandle | None = None
        self._session: aiohttp.ClientSession
        self._certificate = b""
        kopf.on.login(registry=runtime.registry)(self._login)

    def dead_watches(self) -> list[str]:
        limit = time.monotonic() - _DEAD_AFTER
        silent = {kind for kind, asked in self._asked.items() if asked < limit}
        return sorted(kind.kind for kind in silent - self._runtime.optional)

    async def watch(self) -> None:
        self._asked = dict.fromkeys(self._kinds.values(), time.monotonic())
        while True:
            self._distrusted.clear()
            with contextlib.ExitStack() as waiting:
                # Kopf looks for kinds only when it starts, so it starts again when one appears.
                for scope in await self._unserved():
                    watch = self._runtime.kube.watches.subscribe(
                        scope, lambda _: self._distrusted.set()
                    )
                    waiting.callback(watch.cancel)
                await self._run_kopf()
            await asyncio.sleep(1)

    async def _unserved(self) -> list[Ref]:
        """The optional kinds that the cluster lacks, or that cannot be asked about."""
        found = []
        for kind in self._runtime.optional:
            try:
                await self._runtime.kube.current_version(scope := Ref.to(kind, self._namespace))
            except Failure as failure:
                found += [] if is_forbidden(failure) else [scope]
        return found

    async def sweep_regularly(self) -> None:
        if not self._kinds:
            self.full.set()
        while True:
            await plain_sleep(self._sweep_due, _SWEEP_EVERY)
            self._sweep_due.clear()
            pause = self._pause
            await self.sweep()
            self.full.set()
            if pause:
                await asyncio.gather(*(each.relist() for each in self._runtime.informers))
                if pause is self._pause:
                    pause.cancel()
                    self._pause = None
                    self._runtime.current.set()

    def _note_outage(self) -> None:
        """It may be a restore, after which Kopf does not list again, so passes await a sweep."""
        if self._pause:
            self._pause.cancel()
        current = self._runtime.current
        current.clear()
        self._pause = asyncio.get_running_loop().call_later(_LONGEST_PAUSE, current.set)
        self._sweep_due.set()

    async def sweep(self) -> None:
        """Returns once every cache has been compared with the server, however long that takes."""
        caches = list(self._runtime.caches.values())
        async with self._sweeping:
            if any(await asyncio.gather(*map(self._missed_changes, caches))):
                for cache in caches:
                    await self._until_done(reread, cache)

    async def _missed_changes(self, cache: Cache) -> bool:
        missed = not await self._until_done(sweep, cache) and self.full.is_set()
        if missed:
            log.warning("The watch of %s missed changes; listing again", cache.kind.plural)
            self._distrusted.set()
        return missed

    async def _until_done(
        self, compare: Callable[[Kube, Cache, str, str], Awaitable[Result]], cache: Cache
    ) -> Result:
        kube, labels = self._runtime.kube, self._runtime.options.watch_label_selector
        while True:
            try:
                return await compare(kube, cache, self._namespace, labels)
            except Failure as error:
                log.debug("The sweep of %s failed: %s", cache.kind.plural, error)
                await asyncio.sleep(_RETRY)

    async def _run_kopf(self) -> None:
        try:
            credential = await self._connection.sign_in.current()
            tls = self._runtime.kube.transport.tls(credential)
        except Failure as failure:
            # No watcher is dead: signing in is tried again in a moment.
            self._asked = dict.fromkeys(self._asked, time.monotonic())
            for kind in self._kinds.values():
                self._report(kind, failure.message)
            return
        self._certificate = credential.certificate
        async with sessions.through(
            self._connection.proxy,
            tls,
            headers={"User-Agent": "trimtab"},
            middlewares=[self._send],
        ) as self._session:
            tasks = await kopf.spawn_tasks(
                registry=self._runtime.registry,
                settings=self._settings(),
                standalone=True,
                clusterwide=not self._namespace,
                namespaces=[self._namespace] if self._namespace else (),
            )
            self._after_start()
            await _until_one_ends([*tasks, asyncio.create_task(self._distrusted.wait())])

    async def _login(self, **_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=self._connection.server, aiohttp_session=self._session)

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.process.ultimate_exiting_timeout = None
        settings.posting.enabled = False
        settings.persistence.diffbase_storage = _NoDiffs()
        # Kopf removes this finalizer wherever it sees it. The default may be another operator's.
        settings.persistence.finalizer = "trimtab.dev/never-set"
        settings.scanning.disabled = True
        settings.networking.error_backoffs = _Endless()
        settings.networking.connect_timeout = 10
        settings.networking.request_timeout = 70
        settings.queueing.worker_limit = None
        settings.queueing.idle_timeout = 0.1
        settings.queueing.exit_timeout = 0.5
        settings.watching.chunk_size = 500
        settings.watching.initial_streaming = False
        settings.watching.server_timeout = WATCH_SECONDS
        settings.watching.inactivity_timeout = WATCH_SILENCE
        if selector := self._runtime.options.watch_label_selector:
            for kind in self._kinds.values():
                settings.watching.label_selectors[kind.group, kind.version, kind.plural] = selector
        return settings

    async def _send(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if kind := self._kinds.get(request.url.name):
            self._asked[kind] = time.monotonic()
            if since := request.url.query.get("resourceVersion"):
                self._runtime.watch(kind).watched_from = int(since)
        try:
            credential = await self._connection.sign_in.current()
        except Failure as failure:
            self._report(kind, failure.message)
            raise aiohttp.ClientConnectionError(failure.message) from None
        if credential.certificate != self._certificate:
            # A session keeps its certificate, so Kopf starts again with another.
            self._distrusted.set()
        if credential.authorization:
            request.headers["Authorization"] = credential.authorization
        request.headers.extend(self._connection.impersonation())
        request.server_hostname = self._connection.server_name
        try:
            response = await handler(request)
        except aiohttp.ClientError:
            metrics.API_REQUESTS.labels("GET", "<error>").inc()
            self._report(kind, "the API server does not answer")
            self._note_outage()
            raise
        metrics.API_REQUESTS.labels("GET", response.status).inc()
        self._report(kind, "" if response.ok else f"HTTP status {response.status}")
        if response.status == 401:
            self._connection.sign_in.reject(credential)
        # Kopf would spin on the first and exit on the second, while other kinds still need us.
        if response.status == 401 or (kind and response.status == 404):
            response.close()
            raise aiohttp.ClientConnectionError(f"HTTP status {response.status}")
        if kind and response.ok and not request.url.query.keys() & {"watch", "continue"}:
            self._sweep_due.set()
        return response

    def _report(self, kind: Kind | None, problem: str) -> None:
        if kind and problem and kind not in self._failing:
            self._failing.add(kind)
            log.warning("Cannot watch %s: %s", kind.plural, problem)
        elif kind in self._failing and not problem:
            self._failing.remove(kind)
            log.info("Watching %s again", kind.plural)


async def _until_one_ends(tasks: Collection[asyncio.Task[Any]]) -> None:
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        if not task.cancelled() and (error := task.exception()):
            log.warning("The watches ended (%s); listing again", type(error).__name__)

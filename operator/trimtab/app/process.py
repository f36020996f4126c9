"""The life of the operator's process.

No pass starts before the caches are full and the Lease is held, and the Lease is released only
after the last pass has ended. If any long-lived task fails, the process does. The Lease is
renewed by the side loop, so that no pass can delay it.
"""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
from collections.abc import Coroutine
from functools import partial
from typing import Any

from trimtab import metrics, programs
from trimtab.app import controllers, endpoints, heap
from trimtab.app.lease import Lease
from trimtab.app.liveness import Liveness
from trimtab.app.notifications import Notifier
from trimtab.app.preflight import check_cluster
from trimtab.app.probes import Probes
from trimtab.app.removal import Removal
from trimtab.app.settings import Address, ProcessSettings
from trimtab.app.side_loop import SideLoop, side_loop
from trimtab.app.watching import KopfWatch
from trimtab.kube.client import Kube
from trimtab.kube.connection import Connection, load_own
from trimtab.kube.transport import allow_writes, forbid_writes
from trimtab.runtime.manager import Runtime

log = logging.getLogger(__name__)

# Short, because a standby is waiting, and goes on from the record whatever is cut off.
_DRAIN = 1.5
_FLUSH = 0.5


async def run(settings: ProcessSettings, probes: Probes) -> None:
    """Until SIGTERM or SIGINT. Raises if the operator cannot start, or cannot go on."""
    connection = await load_own()
    if "helmrelease" in settings.controllers:
        programs.find("helm")
    async with side_loop() as side:
        await _Process(settings, connection, side).run(probes)


class _Process:
    def __init__(self, settings: ProcessSettings, connection: Connection, side: SideLoop) -> None:
        self._settings = settings
        self._side = side
        self._unfenced = Kube.connect(connection)
        self._lease: Lease | None = None
        guard = forbid_writes if settings.shadow else allow_writes
        if settings.enable_leader_election:
            self._lease = Lease(
                Kube.connect(connection),
                settings.options.namespace,
                settings.leader_election_id,
                str(_reachable(settings.storage_addr)),
                settings.lease_times,
            )
            guard = self._lease.fence
        self._runtime = Runtime(Kube.connect(connection, guard), settings.options)
        self._notifier = Notifier(settings.events_addr) if settings.events_addr else None
        if settings.shadow:
            controllers.set_up_shadow(self._runtime, settings.controllers)
        else:
            controllers.set_up(self._runtime, settings.controllers)
        self._feed = KopfWatch(self._runtime, after_start=self._take_signals)
        self._removal: Removal | None = None
        if settings.removal_binding:
            kinds = (controller.cache.kind for controller in self._runtime.controllers)
            self._removal = Removal(
                self._unfenced, settings.options.namespace, settings.removal_binding, kinds
            )
        self._leading = metrics.LEADER.labels(settings.leader_election_id)
        self._tasks: list[asyncio.Task[None]] = []
        self._ending = asyncio.Event()
        self._error: BaseException | None = None

    async def run(self, probes: Probes) -> None:
        self._take_signals()
        settings, runtime = self._settings, self._runtime
        liveness = Liveness(self._why_not_live)
        probes.live, probes.ready = liveness.problem, self._why_not_ready
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._unfenced.close)
            stack.push_async_callback(runtime.kube.close)
            if lease := self._lease:
                stack.push_async_callback(lambda: self._side.run(lease.close()))
            for app, address, flag in (
                (endpoints.metrics_app(runtime), settings.metrics_addr, "--metrics-addr"),
                (
                    endpoints.storage_app(runtime, self._lease),
                    settings.storage_addr,
                    "--storage-addr",
                ),
            ):
                await stack.enter_async_context(endpoints.serving(app, address, flag))
            self._spawn(liveness.keep_checking())
            starting = self._spawn(self._start())
            await self._ending.wait()
            starting.cancel()
            await self._stop()
        if self._error:
            raise self._error
        log.info("Stopped")

    async def _start(self) -> None:
        runtime = self._runtime
        if self._removal:
            self._spawn(self._removal.hold()).add_done_callback(lambda _: self._ending.set())
        await check_cluster(runtime)
        log.info(
            "Running %s on %s",
            "in shadow mode" if self._settings.shadow else ", ".join(self._settings.controllers),
            runtime.kube.transport.connection.server,
        )
        # What is imported stays for good, so the collector need not walk it again and again.
        gc.freeze()
        # Nearly all that a pass allocates is freed by its end, if the collector waits that long.
        gc.set_threshold(20_000, 5, 10)
        self._spawn(self._feed.watch())
        self._spawn(self._feed.sweep_regularly())
        self._spawn(runtime.store.run())
        self._spawn(heap.trim_after_bursts())
        if self._notifier:
            runtime.events.sinks.append(self._notifier.post)
            self._spawn(self._notifier.run())
        await self._feed.full.wait()
        if self._lease:
            await self._lead(self._lease)
            # The last leader's final writes must be in the caches before anything is decided.
            await self._feed.sweep()
        self._leading.set(1)
        for service in runtime.services:
            self._spawn(service())
        runtime.start()

    async def _lead(self, lease: Lease) -> None:
        """Returns once the Lease is held. Renewing it begins without waiting for the main loop."""
        acquired = asyncio.Event()
        tell = partial(asyncio.get_running_loop().call_soon_threadsafe, acquired.set)
        holding = self._spawn(self._side.run(lease.hold(on_acquired=tell)))
        try:
            await acquired.wait()
        except asyncio.CancelledError:
            # A standby that is stopping must not take the Lease.
            holding.cancel()
            raise

    async def _stop(self) -> None:
        lost = self._lease is not None and self._lease.lost
        await self._runtime.stop(0 if lost else _DRAIN)
        self._leading.set(0)
        if self._lease:
            await self._side.run(self._lease.release())
        if self._notifier and not lost:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_FLUSH):
                    await self._notifier.flush()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._removal and not lost:
            await self._removal.finish()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(self._on_done)
        self._tasks.append(task)
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self._ending.is_set():
            self._error = error
            self._ending.set()

    def _take_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._ending.set)

    def _why_not_live(self) -> str:
        if kinds := self._feed.dead_watches():
            return f"nothing watches {', '.join(kinds)}"
        names = [each.name for each in self._runtime.controllers if each.queue.is_stuck()]
        if names and self._runtime.current.is_set():
            return f"the workers of {', '.join(names)} are stuck"
        return ""

    def _why_not_ready(self) -> str:
        if self._ending.is_set():
            return "stopping"
        return "" if self._feed.full.is_set() else "the caches are not full yet"


def _reachable(address: Address) -> Address:
    """The address of this very process, where a Service would stand for any replica."""
    if not address.is_wildcard:
        return address
    return Address(os.environ.get("POD_IP") or socket.gethostname(), address.port)

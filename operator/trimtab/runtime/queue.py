"""A keyed work queue. A key is queued once, and never worked on twice at the same time.

Work that is only waiting gives its slot back, so the number of slots bounds effort, not the
number of operations under way. One tenant can use all the slots, and as many again are in reserve
for the others.
"""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from trimtab import tenants
from trimtab.tenants import Line, Pool, Tenant

Key = TypeVar("Key", bound=Hashable)

# Far longer than the deadline of any request or process.
_STUCK_AFTER = 900.0
# For so many seconds of a triggered pass, a queue begins only one routine pass in each gap.
_RIGHT_OF_WAY = 1.0
_GAP = 0.05


class RightOfWay:
    """Keeps the first passes after a start from slowing a change. One event loop runs them all."""

    def __init__(self) -> None:
        # The triggered passes that are running, oldest first.
        self.holders: dict[Slot, None] = {}

    @property
    def is_claimed(self) -> bool:
        newest = next(reversed(self.holders), None)
        return newest is not None and time.monotonic() < newest.started + _RIGHT_OF_WAY


class Slot:
    """One key's right to run."""

    def __init__(self, slots: "_Slots", tenant: Tenant, *, triggered: bool, waited: float) -> None:
        # False when nothing but a timer asked for this pass.
        self.triggered = triggered
        self.waited = waited
        self.started = time.monotonic()
        # Set when the key is triggered again meanwhile. Another pass follows in any case.
        self.woken = asyncio.Event()
        self._tenant = tenant
        self._slots = slots
        self._held = True
        self._parks = 0

    @asynccontextmanager
    async def parked(self) -> AsyncIterator[None]:
        """Let other keys run while this one waits for something slow."""
        self._parks += 1
        self.give_back()
        try:
            yield
        finally:
            self._parks -= 1
        # After an exception the pass goes on without a slot, which is only to report it.
        if not self._parks and not self._held:
            await self._slots.acquire(self._tenant)
            if self._held or self._parks:
                self._slots.release(self._tenant)
            else:
                self._held = True

    def give_back(self) -> None:
        if self._held:
            self._held = False
            self._slots.release(self._tenant)


class _Slots(Pool):
    def __init__(self, count: int, on_free: Callable[[], None]) -> None:
        super().__init__(count, reserve=count)
        self._on_free = on_free

    def release(self, tenant: Tenant) -> None:
        # In this order, so that finishing what was begun comes before beginning more.
        super().release(tenant)
        self._on_free()


class Queue(Generic[Key]):
    def __init__(
        self,
        work: Callable[[Key, Slot], Awaitable[None]],
        slots: int,
        tenant_of: Callable[[Key], Tenant] | None = None,
        right_of_way: RightOfWay | None = None,
    ) -> None:
        """Without ``tenant_of``, all keys belong to the tenant that makes the queue."""
        maker = tenants.current()
        self._work = work
        self._tenant_of = tenant_of or (lambda _: maker)
        self._slots = _Slots(slots, self._dispatch)
        # Triggered keys go before those whose timer ran out.
        self._triggered: Line[Key] = Line()
        self._due: Line[Key] = Line()
        # Every key of those two, oldest first.
        self._queued_at: dict[Key, float] = {}
        # Keys that wait among the due, though they were triggered.
        self._put_back: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._running: dict[Key, tuple[Slot, asyncio.Task[None]]] = {}
        self._again: set[Key] = set()
        self._open = False
        self._progress = tenants.Progress()
        self._right_of_way = right_of_way or RightOfWay()
        self._gap: asyncio.TimerHandle | None = None
        # Otherwise a pass and its timer would keep alive the context of whoever triggered it.
        self._context = contextvars.Context()

    @property
    def depth(self) -> int:
        return len(self._queued_at)

    @property
    def longest_running(self) -> float:
        oldest = next(iter(self._running.values()), None)
        return time.monotonic() - oldest[0].started if oldest else 0.0

    def is_running(self, key: Key) -> bool:
        return key in self._running

    def is_busy(self, key: Key) -> bool:
        """Whether a pass over the key is under way, or waits for a slot."""
        return key in self._running or key in self._queued_at

    def is_stuck(self) -> bool:
        """Whether work is waiting, and for far too long no pass has begun or got any further."""
        if not self._open or not self._queued_at:
            return False
        oldest = next(iter(self._queued_at.values()))
        return time.monotonic() - max(self._progress.last, oldest) > _STUCK_AFTER

    def start(self, routine: Callable[[Key], bool] = lambda _: False) -> None:
        """Of the keys triggered so far, the ``routine`` ones give way to any other, new or old."""
        for key in list(filter(routine, self._triggered)):
            self._triggered.discard(key)
            self._enqueue(key, self._due)
            self._put_back.add(key)
        self._open = True
        self._dispatch()

    async def stop(self, grace: float) -> None:
        """Start nothing more, and cancel what has not finished within the grace period."""
        self._open = False
        tasks = [task for _, task in self._running.values()]
        if tasks:
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for key in list(self._timers):
            self._cancel_timer(key)

    def close(self) -> None:
        """Start nothing more, and cut off what is running, without waiting for it."""
        self._open = False
        for key in [*self._timers, *self._running]:
            self.forget(key)

    def trigger(self, key: Key) -> None:
        self._cancel_timer(key)
        if key in self._running:
            self._again.add(key)
            self._running[key][0].woken.set()
        elif key not in self._triggered:
            self._due.discard(key)
            self._enqueue(key, self._triggered)
            # Not at once: the caller may be midway through telling others of the same change.
            asyncio.get_running_loop().call_soon(self._dispatch, context=self._context)

    def cancel(self, key: Key) -> None:
        """Cut off the key's running pass, if it has one."""
        if key in self._running:
            # Not at once: a task that is cancelled before its first step skips its clean-up.
            asyncio.get_running_loop().call_soon(self._running[key][1].cancel)

    def forget(self, key: Key) -> None:
        """Cut off the key's running pass, and drop any that is queued or scheduled."""
        self.cancel(key)
        self._cancel_timer(key)
        self._triggered.discard(key)
        self._due.discard(key)
        self._queued_at.pop(key, None)
        self._again.discard(key)
        self._put_back.discard(key)

    def schedule(self, key: Key, delay: float) -> None:
        self._cancel_timer(key)
        self._timers[key] = asyncio.get_running_loop().call_later(
            delay, self._expire, key, context=self._context
        )

    def _cancel_timer(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _expire(self, key: Key) -> None:
        del self._timers[key]
        if key in self._running:
            self._again.add(key)
        elif key not in self._triggered:
            self._enqueue(key, self._due)
            self._dispatch()

    def _enqueue(self, key: Key, line: Line[Key]) -> None:
        line.add(key, self._tenant_of(key))
        self._queued_at.setdefault(key, time.monotonic())

    def _dispatch(self) -> None:
        shares = self._slots.shares
        while self._open and (admitted := self._triggered.pop_admitted(shares)):
            self._right_of_way.holders[self._begin(*admitted, triggered=True)] = None
        while self._open and not self._gap and (admitted := self._due.pop_admitted(shares)):
            routine = admitted[0] in self._put_back
            self._begin(*admitted, triggered=routine)
            if routine:
                # Even with no claim, or each turn of the loop would take a step of a hundred
                # passes, and the event of a change needs a dozen turns to arrive.
                gap = _GAP if self._right_of_way.is_claimed else 0
                self._gap = asyncio.get_running_loop().call_later(gap, self._end_gap)

    def _end_gap(self) -> None:
        self._gap = None
        self._dispatch()

    def _begin(self, key: Key, tenant: Tenant, *, triggered: bool) -> Slot:
        self._slots.shares.take(tenant)
        waited = time.monotonic() - self._queued_at.pop(key)
        self._put_back.discard(key)
        slot = Slot(self._slots, tenant, triggered=triggered, waited=waited)
        self._progress.note()
        with tenants.working_for(tenant, self._progress):
            self._running[key] = slot, asyncio.create_task(self._run(key, slot))
        return slot

    async def _run(self, key: Key, slot: Slot) -> None:
        try:
            await self._work(key, slot)
        finally:
            del self._running[key]
            self._right_of_way.holders.pop(slot, None)
            if key in self._again:
                self._again.discard(key)
                self.trigger(key)
            slot.give_back()

"""Bringing one object of one child to its state: applied or read, judged, and timed."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from trimtab.compat import kstatus
from trimtab.compat.durations import format_duration
from trimtab.compat.kstatus import Health
from trimtab.composite.family import Family
from trimtab.composite.marks import SharedName
from trimtab.composite.state import Place
from trimtab.engine.causes import explain
from trimtab.engine.health import needs_timer
from trimtab.errors import Failure
from trimtab.graph.compile.compiler import Graph, Step
from trimtab.graph.compile.templates import Rejected
from trimtab.graph.run import readiness
from trimtab.graph.run.asserted import Asserted
from trimtab.graph.run.checkpoint import Checkpoint
from trimtab.graph.run.descent import handed_down, restraint_on
from trimtab.graph.run.grace import Grace
from trimtab.graph.run.memory import Examination, Memory, RenderedChild
from trimtab.graph.run.rendering import MAX_ITEMS
from trimtab.graph.run.report import GATED, HELD, ChildState, Entry, Report
from trimtab.graph.run.scope import Scope
from trimtab.graph.run.watched import Watched, WatchedList
from trimtab.kube.client import Kube
from trimtab.kube.errors import UnknownKind, is_unreachable
from trimtab.kube.objects import Object, Ref

# How often to look at an object that can fail without changing, as through its Pods.
_POLL = 5.0
_SHORTEST_RETRY = 0.25
_LONGEST_RETRY = 30.0


def retry_delay(failing_for: float) -> float:
    """Back off by how long a thing has been failing.

    A controller counts its tries instead. That would not do here, because a change to any child
    starts a run, and each run tries every child that is failing.
    """
    return min(max(failing_for / 2, _SHORTEST_RETRY), _LONGEST_RETRY)


@dataclass
class Visit:
    """One child's part in one run."""

    graph: Graph
    step: Step
    family: Family
    memory: Memory
    scope: Scope
    grace: Grace
    report: Report
    operator: Kube
    # Told which of the child's objects must be visited again.
    wake: Callable[[Ref], None]
    # Whether the child may be written. One that may not is not timed either.
    writes: bool
    # Whether what is unready now had already timed out before a restart.
    overdue: bool
    checkpoint: Checkpoint = field(default_factory=Checkpoint, kw_only=True)

    async def settle(self, wanted: RenderedChild) -> tuple[Entry, Any]:
        """The object's entry, and its value in expressions, which is None if it has none."""
        value: Object | list[Object] | None
        try:
            if wanted.selector is not None:
                entry, value = await self._list(wanted)
            elif wanted.manifest is not None:
                entry, value = await self._assert(wanted)
            else:
                entry, value = await self._read(wanted)
        except Failure as failure:
            return self.failure(failure, wanted.ref), None
        return await self._timed(entry, value), value

    def waiting(self, message: str) -> Entry:
        """The entry of a child that cannot be rendered yet."""
        return self._against_clock(Entry(self.step.id, ChildState.PENDING, message))

    def failure(self, failure: Failure, ref: Ref | None = None) -> Entry:
        if isinstance(failure, SharedName):
            failure = Rejected(failure.reason, f"child {self.step.id}", failure.message)
        if self._hides_values(failure):
            self.report.unread = self.report.unread or f"child {self.step.id}: {failure.message}"
        entry = Entry(self.step.id, ChildState.ERR_APPLIED, failure.message, ref)
        if self.family.place is Place.TARGET and is_unreachable(failure):
            self.report.reachable = False
            entry = replace(entry, state=ChildState.WAIT_APPLIED)
        elif not self.writes:
            # The error is in a revision that this cluster does not have yet.
            entry = replace(entry, state=ChildState.OUT_OF_SYNC)
        elif failure.permanent:
            if isinstance(failure, Rejected):
                self.report.rejection = self.report.rejection or failure
            else:
                self.report.refusal = self.report.refusal or failure
            return replace(entry, failed=True)
        if not failure.permanent:
            self.report.retrying = True
        return self._against_clock(entry) if entry.state is ChildState.ERR_APPLIED else entry

    def _hides_values(self, failure: Failure) -> bool:
        """Whether a `ref` may have values that were not seen. An unknown kind has no objects."""
        if failure.permanent or isinstance(failure, UnknownKind):
            return False
        is_read = self.step.child.ref is not None and self.step.id in self.graph.paths
        return is_read or is_unreachable(failure)

    async def _assert(self, wanted: RenderedChild) -> tuple[Entry, Object | None]:
        assert wanted.manifest is not None
        ref, family = wanted.ref, self.family
        asserted = self.memory.retained.retain(
            (Asserted, family.place, ref, ref.version),
            lambda: Asserted(family, ref, partial(self.wake, ref)),
        )
        missing = await self._missing_inputs(asserted, wanted)
        recent = self.grace.is_recent(missing)
        if self.writes:
            recreate = self.step.child.recreate
            # Nobody is asked to approve what a passing absence would do.
            if not recent and await self.checkpoint.bars_write(
                asserted, wanted.manifest, recreate=recreate
            ):
                return await self._barred(asserted, wanted)
            if asserted.want(wanted.manifest) and not self.overdue:
                self.memory.unready_since.pop(ref, None)
            if recent and await asserted.would_change():
                self.grace.wait_for(missing)
                if asserted.watched.live is None:
                    # Its timeout begins when it may be made.
                    self.memory.unready_since.pop(ref, None)
                    message = f"{ref} is not made while an input is missing"
                    return Entry(self.step.id, ChildState.PENDING, message, ref), None
            elif delay := await asserted.keep(recreate=recreate):
                if delay.seconds is not None:
                    self.report.due_in(delay.seconds)
                return Entry(self.step.id, delay.state, delay.message, ref), None
        if (live := asserted.watched.live) is None:
            return Entry(self.step.id, ChildState.OUT_OF_SYNC, HELD, ref), None
        self.memory.provenance = asserted.provenance
        if self.writes and (notes := handed_down(family.ledger.parent, live)):
            await asserted.watched.take(
                family.kube.patch(ref, {"metadata": {"annotations": notes}})
            )
        return await self._judged(live, wanted), live

    async def _barred(
        self, asserted: Asserted, wanted: RenderedChild
    ) -> tuple[Entry, Object | None]:
        """The object is kept as it was last applied, for as long as this process knows how."""
        assert wanted.manifest is not None
        if asserted.made and not asserted.has_tried(wanted.manifest):
            with suppress(Failure):
                if (delay := await asserted.keep(recreate=False)) and delay.seconds is not None:
                    self.report.due_in(delay.seconds)
        if live := asserted.watched.live:
            judged = await self._judged(live, wanted)
            self.report.ailing |= judged.state not in (ChildState.READY, ChildState.OUT_OF_SYNC)
        ref, barred = wanted.ref, not self.checkpoint.cleared
        return Entry(
            self.step.id, ChildState.OUT_OF_SYNC, f"{ref} {GATED}", ref, barred=barred
        ), live

    async def _judged(self, live: Object, wanted: RenderedChild) -> Entry:
        ref = Ref.of(live)
        if (restraint := restraint_on(live)) is None:
            return self._entry(ref, await self._health(live, wanted))
        self.report.restrain(restraint)
        healthy = kstatus.condition(live, "Ready").get("status") == "True"
        state = ChildState.OUT_OF_SYNC if healthy else ChildState.NOT_READY
        return Entry(self.step.id, state, restraint.message, ref, timed=False)

    async def _missing_inputs(self, asserted: Asserted, wanted: RenderedChild) -> set[str]:
        live = await asserted.read()
        former = asserted.provenance
        if live is None and not self.step.for_each:
            former = former or self.memory.provenance
        return self.grace.missing_for_write(self.family, wanted, live, former)

    async def _read(self, wanted: RenderedChild) -> tuple[Entry, Object | None]:
        live = await self._follow(self.family.kube, wanted.ref)
        if live is None:
            return Entry(
                self.step.id, ChildState.PENDING, f"{wanted.ref} does not exist", wanted.ref
            ), None
        return await self._judged(live, wanted), live

    async def _list(self, wanted: RenderedChild) -> tuple[Entry, list[Object]]:
        kube, scope, selector = self.family.kube, wanted.ref, wanted.selector
        assert selector is not None
        found = await self.memory.retained.retain(
            (kube, scope, scope.version, str(selector)),
            lambda: WatchedList(kube, scope, selector, partial(self.wake, scope)),
        ).read()
        if len(found) > MAX_ITEMS:
            cause = f"it matches {len(found)} objects, and the limit is {MAX_ITEMS}"
            raise Rejected("LimitExceeded", f"child {self.step.id}: ref.selector", cause)
        entries = [await self._judged(live, wanted) for live in found]
        worst = min(entries, key=lambda entry: entry.state, default=Entry("", ChildState.READY))
        return replace(worst, child=self.step.id, ref=scope), found

    async def _follow(self, kube: Kube, ref: Ref, reader: Ref | None = None) -> Object | None:
        # Each reader has its own, since objects are visited side by side.
        key = Watched, kube, ref, ref.version, reader
        wake = partial(self.wake, reader or ref)
        return await self.memory.retained.retain(key, lambda: Watched(kube, ref, wake)).read()

    async def _health(self, live: Object, wanted: RenderedChild) -> Health:
        ref = Ref.of(live)
        # Sources are read as the operator, as the release reads them, on the hub.
        reader = self.family.kube if self.family.place is Place.TARGET else self.operator
        if behind := await readiness.behind_its_source(
            live, lambda source: self._follow(reader, source, ref)
        ):
            return behind
        basis = [live, wanted.local, *self.scope.values_of(self.step.judged_by)]
        examined, now = self.memory.examinations.get(ref), time.monotonic()
        if examined is None or examined.basis != basis or examined.expires <= now:
            kube = self.family.kube
            health = await readiness.examine(kube, self.step, live, self.scope, wanted.local)
            if health.state is kstatus.HealthState.FAILED:
                health = kstatus.failed(await _with_cause(health.message, kube, live))
            polled = needs_timer(ref) and health.state is not kstatus.HealthState.CURRENT
            examined = Examination(basis, health, now + _POLL if polled else float("inf"))
            self.memory.examinations[ref] = examined
        if examined.expires != float("inf"):
            self.report.due_in(examined.expires - now)
        return examined.health

    def _entry(self, ref: Ref, health: Health) -> Entry:
        if health.state is kstatus.HealthState.CURRENT:
            return Entry(self.step.id, ChildState.READY, ref=ref)
        failed = health.state is kstatus.HealthState.FAILED
        state = ChildState.ERR_APPLIED if failed else ChildState.NOT_READY
        return Entry(self.step.id, state, f"{ref}: {health.message}", ref, failed=failed)

    async def _timed(self, entry: Entry, value: Any) -> Entry:
        if entry.state is ChildState.READY or entry.failed or not entry.timed:
            self.memory.unready_since.pop(entry.ref, None)
            return entry
        entry = self._against_clock(entry)
        if entry.failed and isinstance(value, dict):
            # The cause lies with other objects, which are not watched.
            unready_for = self.memory.unready_for(entry.ref, overdue=self.overdue)
            self.report.due_in(retry_delay(unready_for))
            return replace(entry, message=await _with_cause(entry.message, self.family.kube, value))
        return entry

    def _against_clock(self, entry: Entry) -> Entry:
        if not self.writes or self.checkpoint.stops_clocks:
            return entry
        timeout = self.graph.spec.timeout
        remaining = timeout - self.memory.unready_for(entry.ref, overdue=self.overdue)
        if remaining > 0:
            self.report.due_in(remaining)
            return entry
        message = f"not ready after {format_duration(timeout)}: {entry.message}"
        return replace(entry, state=ChildState.ERR_APPLIED, message=message, failed=True)


async def _with_cause(message: str, kube: Kube, live: Object) -> str:
    cause = await explain(kube, live)
    return f"{message} ({cause})" if cause and cause not in message else message

"""Runs a reconcile function over the objects of a cache, and schedules each one's next pass."""

import logging
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from trimtab import metrics
from trimtab.api.kinds import Kind
from trimtab.errors import Failure
from trimtab.kube.errors import ApiError
from trimtab.kube.objects import Object, Ref, is_terminating
from trimtab.runtime.cache import Cache, went_back
from trimtab.runtime.manager import Runtime
from trimtab.runtime.outcomes import Done, Outcome, Retry, Stalled, Wait
from trimtab.runtime.queue import Queue, Slot
from trimtab.runtime.status import Gone
from trimtab.runtime.triggers import Aspect, differs, intent, is_settled
from trimtab.runtime.turn import Tracked, Turn
from trimtab.tenants import Tenant

log = logging.getLogger(__name__)

Reconcile = Callable[[Turn], Awaitable[Outcome]]

_JITTER = 0.05
_SHORTEST_INTERVAL = 1.0
# The results that controller-runtime counts.
_RESULTS = {Done: "success", Wait: "requeue_after", Retry: "error", Stalled: "error"}
# Whose queue the gauges of each name show. A blueprint's next controller may start before its
# last one has stopped.
_gauged: dict[str, "Controller"] = {}


@dataclass(slots=True, eq=False)
class _Wake:
    queue: Queue[Ref]
    ref: Ref

    def __call__(self) -> None:
        self.queue.trigger(self.ref)


class Controller:
    def __init__(
        self,
        runtime: Runtime,
        name: str,
        cache: Cache,
        reconcile: Reconcile,
        *,
        aspect: Aspect = intent,
    ) -> None:
        """``aspect`` is the part of an object whose change triggers it."""
        self.runtime = runtime
        self.name = name
        self.cache = cache
        self.queue: Queue[Ref] = Queue(
            self._pass, runtime.options.concurrent, self._tenant_of, runtime.right_of_way
        )
        self._reconcile = reconcile
        self._aspect = aspect
        self._tracked: dict[Ref, Tracked] = {}
        self._listening = cache.listen(Ref.to(cache.kind), self._on_change)
        self._results = {kind: metrics.RECONCILES.labels(name, it) for kind, it in _RESULTS.items()}
        self._time = metrics.RECONCILE_TIME.labels(name)
        self._wait = metrics.QUEUE_WAIT.labels(name)
        metrics.STATUS_CONFLICTS.labels(cache.kind.kind)
        _gauged[name] = self
        metrics.QUEUE_DEPTH.labels(name).set_function(lambda: self.queue.depth * runtime.working)
        metrics.LONGEST_PASS.labels(name).set_function(lambda: self.queue.longest_running)

    def durations(self) -> list[tuple[Ref, metrics.Durations]]:
        return [(ref, tracked.durations) for ref, tracked in self._tracked.items()]

    def start(self) -> None:
        """Every object gets a first pass, but no change waits for those that seem to need none."""
        self.queue.start(routine=lambda ref: is_settled(self.cache.get(ref)))

    async def stop(self, grace: float) -> None:
        self._listening.cancel()
        await self.queue.stop(grace)
        for ref in list(self._tracked):
            self._forget(ref)
        if _gauged.get(self.name) is self:
            # The gauges would keep the controller and its cache alive.
            del _gauged[self.name]
            metrics.QUEUE_DEPTH.remove(self.name)
            metrics.LONGEST_PASS.remove(self.name)

    def _on_change(self, old: Object | None, new: Object | None) -> None:
        restored = bool(old and new and went_back(old, new))
        if (restored or differs(self._aspect, old, new)) and (obj := new or old):
            ref = Ref.of(obj)
            if tracked := self._tracked.get(ref):
                tracked.failures = 0
                if restored:
                    # Its next pass then starts from nothing, as a new object's does.
                    tracked.uid = ""
                    self.queue.cancel(ref)
            if (
                new is None
                and self.runtime.options.watch_label_selector
                and not is_terminating(obj)
            ):
                # It may have moved to another shard, which goes on from the record.
                self.queue.cancel(ref)
            self.queue.trigger(ref)
        elif new and not self.queue.is_running(ref := Ref.of(new)):
            self._check_doubt(ref)

    def _check_doubt(self, ref: Ref) -> None:
        """One more pass for each write in doubt, at most, and none that a retry makes needless."""
        tracked = self._tracked.get(ref)
        if tracked and not tracked.failures and tracked.doubt.is_borne_out(self.cache.get(ref)):
            tracked.doubt.verdict = None
            self.queue.trigger(ref)

    def _tenant_of(self, ref: Ref) -> Tenant:
        # The spec has not been validated yet, and a blueprint's kind may have any shape.
        for holder in ("secretRef", "configMapRef"):
            name: Any = self.cache.get(ref)
            for field in ("spec", "kubeConfig", holder, "name"):
                name = name.get(field) if isinstance(name, dict) else None
            if isinstance(name, str):
                return Tenant(ref.namespace, name)
        return Tenant(ref.namespace, "")

    def _forget(self, ref: Ref) -> None:
        if tracked := self._tracked.pop(ref, None):
            tracked.retained.cancel()

    async def _pass(self, ref: Ref, slot: Slot) -> None:
        await self.runtime.current.wait()
        obj = self.cache.get(ref)
        if obj is None or (ref in self._tracked and self._tracked[ref].uid != _uid(obj)):
            self._forget(ref)
        if obj is None:
            return
        if (tracked := self._tracked.get(ref)) is None:
            tracked = self._tracked[ref] = Tracked(_uid(obj), _Wake(self.queue, ref))
        turn = Turn(self.runtime, self.cache, obj, slot, tracked)
        outcome = await self._attempt(turn)
        turn.finish()
        elapsed = time.monotonic() - slot.started
        tracked.durations.observe(elapsed)
        self._time.observe(elapsed)
        self._wait.observe(slot.waited)
        self._results[type(outcome)].inc()
        if (delay := self._delay(outcome, tracked)) is not None:
            self.queue.schedule(ref, delay)
        self._check_doubt(ref)

    async def _attempt(self, turn: Turn) -> Outcome:
        try:
            return await self._reconcile(turn)
        except Gone:
            return Done()
        except Failure as failure:
            log.warning("%s", failure, extra={"object": turn.ref, "reason": failure.reason})
            # A refusal that gets this far is of our own status or finalizer, so nothing says that
            # the object has stalled. An admission policy may be the cause, and may be lifted.
            return Stalled() if failure.permanent and not isinstance(failure, ApiError) else Retry()
        except Exception:
            log.exception("The %s controller failed", self.name, extra={"object": turn.ref})
            return Retry()

    def _delay(self, outcome: Outcome, tracked: Tracked) -> float | None:
        options = self.runtime.options
        tracked.failures = tracked.failures + 1 if isinstance(outcome, Retry) else 0
        match outcome:
            case Done(interval=None | 0) | Stalled():
                return None
            case Done(interval):
                delay = max(interval or 0, _SHORTEST_INTERVAL)
            case Wait(seconds):
                return seconds
            case Retry(at_most):
                doubled = options.min_retry_delay * 2.0 ** min(tracked.failures - 1, 30)
                delay = min(doubled, options.max_retry_delay)
                if at_most:
                    delay = min(delay, max(at_most, _SHORTEST_INTERVAL))
        return delay * random.uniform(1 - _JITTER, 1 + _JITTER)


def control(
    runtime: Runtime, name: str, kind: Kind, reconcile: Reconcile, *, aspect: Aspect = intent
) -> Controller:
    """Add a controller that starts and stops with the runtime. Do so before Kopf starts."""
    controller = Controller(runtime, name, runtime.watch(kind), reconcile, aspect=aspect)
    runtime.controllers.append(controller)
    return controller


def _uid(obj: Object) -> str:
    return str(obj["metadata"]["uid"])

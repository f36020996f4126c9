"""The drift writer. It owns `Drifted`, and looks at an object only when a watch says it changed."""

import asyncio
import heapq
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from trimtab import metrics
from trimtab.api.kinds import CRD
from trimtab.compat.kstatus import current_condition
from trimtab.controllers.helmrelease import snapshots
from trimtab.controllers.helmrelease.observe.cluster import connect
from trimtab.controllers.helmrelease.observe.live import LiveWorld
from trimtab.controllers.helmrelease.observe.release import open_release
from trimtab.controllers.helmrelease.report.reporter import RELEASE_CONDITIONS
from trimtab.controllers.helmrelease.services import Services
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.controllers.helmrelease.tracking import TrackedObject, TrackedRelease
from trimtab.engine.tasks import WIDE, each
from trimtab.errors import Failure
from trimtab.kube.objects import Object, is_terminating
from trimtab.releases import drift
from trimtab.releases.release import Release
from trimtab.runtime.outcomes import Done, Outcome, Retry, Wait
from trimtab.runtime.status import Writer
from trimtab.runtime.triggers import intent
from trimtab.runtime.turn import Turn

_DRIFTED = "has drifted from the desired state"
_WRITER = Writer(
    foreign=RELEASE_CONDITIONS,
    removable=("Drifted",),
    flux=True,
)
# What changes while the first objects are looked at joins their round within so many seconds.
_JOINS_WITHIN = 0.05
_POSITION = attrgetter("position")
_NAMED = 20


def aspect(obj: Object) -> object:
    history = (obj.get("status") or {}).get("history") or [{}]
    watched = _mode(obj) != "disabled"
    return intent(obj), watched and [
        history[0].get(key) for key in ("lastDeployed", "version", "status")
    ]


def _mode(obj: Object) -> str:
    return str(((obj.get("spec") or {}).get("driftDetection") or {}).get("mode") or "disabled")


async def reconcile(services: Services, turn: Turn) -> Outcome:
    if _mode(turn.obj) == "disabled":
        status = turn.status(_WRITER)
        status.remove("Drifted")
        await status.commit()
        return Done()
    async with services.exclusive(turn):
        # The lock may have been held for the length of an upgrade, whose end triggers us again.
        current = turn.cache.get(turn.ref)
        history = (turn.obj.get("status") or {}).get("history") or [{}]
        idle = is_terminating(turn.obj) or turn.obj["spec"].get("suspend")
        outdated = current is None or aspect(current) != aspect(turn.obj)
        if idle or outdated or history[0].get("status") != "deployed":
            return Done()
        return await _check(turn, history[0])


async def _check(turn: Turn, entry: Object) -> Outcome:
    settings = Settings.for_deletion(turn.obj, turn.runtime.options)
    world = LiveWorld(turn, {})
    # A pass that does not get this far drops the watches, and all that they vouched for.
    tracked = turn.retain(
        (TrackedRelease, repr(aspect(turn.obj)), await connect(world, settings)),
        partial(TrackedRelease, turn.waker(), min(settings.spec.interval, 60)),
    )
    if not (tracked.incomplete or tracked.stale):
        return Done()
    try:
        return await _Round(turn, world, settings, entry, tracked).run()
    except BaseException:
        # What it had found may be neither corrected nor reported.
        tracked.cancel()
        raise


@dataclass
class _Round:
    turn: Turn
    world: LiveWorld
    settings: Settings
    entry: Object
    tracked: TrackedRelease
    # The manifests, if this round has read the record.
    loaded: dict[TrackedObject, Object] | None = None
    # Objects that have no manifest just now, since their kind is not served.
    unserved: set[TrackedObject] = field(default_factory=set)
    found: dict[TrackedObject, str] = field(default_factory=dict)
    corrected: dict[TrackedObject, str] = field(default_factory=dict)
    errors: dict[TrackedObject, str] = field(default_factory=dict)

    async def run(self) -> Outcome:
        tracked = self.tracked
        if (release := tracked.release or await self._load()) is None:
            # Somebody is using helm on it. The release writer sees to that.
            tracked.cancel()
            return Done(self.settings.spec.interval)
        drifts = await self._detect_all(release)
        # Only now: helm writes its record before it touches an object. So if the record is the
        # same, nothing that was found is helm's doing.
        if (drifts or self.errors) and not await self._is_same_record():
            tracked.cancel()
            return Wait(0)
        if self.settings.spec.drift_detection.mode == "enabled":
            await self._correct_all(release, drifts)
        self._announce()
        await self._report()
        if any(one.ref.is_a(CRD) for one in self.corrected):
            # The objects of its kind may have been left out when the record was read.
            tracked.release, tracked.incomplete = None, True
            return Wait(0)
        if self.errors or self.unserved:
            return Retry()
        pauses = [one.corrections.pause for one in tracked.stale]
        return Wait(min(pauses)) if pauses else Done()

    async def _open(self) -> Release:
        return await open_release(self.world, self.settings, self.turn.obj["status"])

    async def _load(self) -> Release | None:
        release = await self._open()
        record = await release.history.latest()
        if record is None or record.status != "deployed" or not snapshots.is_of(self.entry, record):
            return None
        self.loaded = await self.tracked.load(release, record)
        return release

    async def _is_same_record(self) -> bool:
        return (await self._open()).history.newest_state == self.tracked.record

    async def _detect_all(self, release: Release) -> dict[TrackedObject, drift.Drift]:
        ignored = drift.Ignored(self.settings.spec.drift_detection.ignore)
        judged: dict[TrackedObject, drift.Drift | None] = {}

        async def look() -> None:
            wave = sorted(self.tracked.stale - judged.keys(), key=_POSITION)
            judged.update(dict.fromkeys(wave))
            found = await each(wave, partial(self._detect, release, ignored), at_once=WIDE)
            judged.update(zip(wave, found, strict=True))

        async with asyncio.TaskGroup() as group:
            first = group.create_task(look())
            while not first.done():
                await asyncio.wait([first], timeout=_JOINS_WITHIN)
                group.create_task(look())
        return {one: found for one in sorted(judged, key=_POSITION) if (found := judged[one])}

    async def _detect(
        self, release: Release, ignored: drift.Ignored, one: TrackedObject
    ) -> drift.Drift | None:
        tracked = self.tracked
        if one in tracked.drifted and one.corrections.pause:
            return None
        tracked.stale.discard(one)
        overridden = self.settings.options.override_manager
        try:
            manifest = one.manifest if self.loaded is None else self.loaded.get(one)
            if manifest is None or not await release.kube.discovery.served(one.ref):
                tracked.stale.add(one)
                self.unserved.add(one)
                return None
            found, live = await drift.detect(release, manifest, ignored, overridden)
        except Failure as failure:
            self._fail(one, failure)
            return None
        tracked.saw(one, live)
        before = tracked.drifted.pop(one, None)
        if found:
            tracked.drifted[one] = str(found)
            if str(found) != before:
                self.found[one] = str(found)
        return found

    async def _correct_all(
        self, release: Release, drifts: dict[TrackedObject, drift.Drift]
    ) -> None:
        due = []
        for one, found in drifts.items():
            if found.obstacle:
                continue
            if one.corrections.pause:
                self.tracked.stale.add(one)
            else:
                one.corrections.count()
                due.append(one)
        results = await drift.correct_all(release, [drifts[one] for one in due])
        for one, result in zip(due, results, strict=True):
            if isinstance(result, Failure):
                self._fail(one, result)
                continue
            self.tracked.saw(one, result)
            del self.tracked.drifted[one]
            self.corrected[one] = str(one.ref)
            metrics.DRIFT_CORRECTIONS.inc()

    def _fail(self, one: TrackedObject, failure: Failure) -> None:
        self.tracked.stale.add(one)
        self.errors[one] = failure.message

    @property
    def _subject(self) -> str:
        return f"Cluster state of release {snapshots.release_id(self.entry)}"

    def _announce(self) -> None:
        for reason, warning, heading, lines in (
            ("DriftDetected", True, _DRIFTED, self.found),
            ("DriftCorrected", False, "has been corrected", self.corrected),
            ("DriftCorrectionFailed", True, "cannot be checked or corrected", self.errors),
        ):
            if lines:
                self.turn.runtime.events.record(
                    self.turn.obj,
                    reason,
                    _listing(f"{self._subject} {heading}", lines),
                    warning=warning,
                    metadata=snapshots.event_metadata(self.entry),
                )

    async def _report(self) -> None:
        verdict: tuple[bool | None, str, str]
        if drifted := self.tracked.drifted:
            verdict = True, "DriftDetected", _listing(f"{self._subject} {_DRIFTED}", drifted)
        elif self.errors:
            message = _listing(f"{self._subject} cannot be checked", self.errors)
            verdict = None, "DriftCheckFailed", message
        else:
            verdict = False, "NoDriftDetected", "No drift detected against the cluster state"
        # The status lists every object, so even comparing it costs more in a large release.
        said = current_condition(self.turn.cache.get(self.turn.ref) or self.turn.obj, "Drifted")
        if (said.get("reason"), said.get("message")) != verdict[1:]:
            status = self.turn.status(_WRITER)
            status.set("Drifted", *verdict)
            await status.commit()


def _listing(heading: str, lines: dict[TrackedObject, str]) -> str:
    named = [lines[one] for one in heapq.nsmallest(_NAMED, lines, key=_POSITION)]
    more = [f"and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
    return "\n".join([f"{heading}:", *named, *more])

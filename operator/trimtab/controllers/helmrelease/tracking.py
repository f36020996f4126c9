"""What the drift writer remembers of a release, so that a change costs the same at any size.

All of it can be lost: the next check reads the record and looks at every object.
"""

import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from trimtab.engine.corrections import Corrections
from trimtab.kube.objects import Object, Ref
from trimtab.kube.watches import Change, Subscription
from trimtab.releases.history import History
from trimtab.releases.record import Record
from trimtab.releases.release import Release

_LONGEST_PAUSE = 300.0
# With fewer objects, the record is read again instead. Most releases are that small.
_KEPT_FROM = 8


@dataclass(eq=False, slots=True)
class TrackedObject:
    ref: Ref
    # Its place in the manifest.
    position: int
    subscription: Subscription | None = None
    packed: bytes = field(default=b"", repr=False)
    # What its metadata showed when it was last judged, and in the last event.
    seen: int | None = None
    heard: int | None = None
    corrections: Corrections = field(default_factory=partial(Corrections, _LONGEST_PAUSE))

    @property
    def manifest(self) -> Object:
        manifest: Object = pickle.loads(zlib.decompress(self.packed))
        return manifest


class TrackedRelease:
    def __init__(self, wake: Callable[[], None], poll: float) -> None:
        # The release, if its manifests are kept. Its history is unread.
        self.release: Release | None = None
        # The resource version of the record that the objects are from.
        self.record: str | None = None
        # Whether the record may have objects that are not followed yet.
        self.incomplete = True
        # The objects to look at, and what is wrong with those that have drifted.
        self.stale: set[TrackedObject] = set()
        self.drifted: dict[TrackedObject, str] = {}
        self._objects: dict[Ref, TrackedObject] = {}
        self._wake = wake
        self._poll = poll

    def cancel(self) -> None:
        for each in self._objects.values():
            if each.subscription:
                each.subscription.cancel()
                each.subscription = None
        self.release, self.record, self.incomplete = None, None, True
        self.stale, self.drifted, self._objects = set(), {}, {}

    async def load(self, release: Release, record: Record) -> dict[TrackedObject, Object]:
        """Follow the record's objects, and return their manifests."""
        objects = await release.objects_of(record)
        if self.record != record.resource_version:
            self.cancel()
        manifests, keep = {}, len(objects) >= _KEPT_FROM
        for position, obj in enumerate(objects):
            ref = Ref.of(obj)
            if (each := self._objects.get(ref)) is None:
                each = self._objects[ref] = TrackedObject(ref, position)
                notify = partial(self._on_change, each)
                each.subscription = release.kube.watches.subscribe(ref, notify, poll=self._poll)
                self.stale.add(each)
            manifests[each] = obj
            if keep:
                # Not as JSON, which would not give back all that YAML can hold.
                each.packed = zlib.compress(pickle.dumps(obj))
        self.record, self.incomplete = record.resource_version, False
        keep = keep and all(each.packed for each in self._objects.values())
        self.release = _bare(release) if keep else None
        return manifests

    def saw(self, each: TrackedObject, live: Object | None) -> None:
        """Note the state that was judged or written, whose event may have come first."""
        each.seen = _fingerprint(live["metadata"]) if live else None
        if live and each.heard == each.seen:
            self.stale.discard(each)

    def _on_change(self, each: TrackedObject, change: Change) -> None:
        each.heard = None
        if change.metadata and not change.deleted:
            each.heard = _fingerprint(change.metadata)
        if each.heard is None or each.heard != each.seen:
            self.stale.add(each)
            self._wake()


def _fingerprint(metadata: Object) -> int:
    # Where there is a generation, a new status alone is no reason to look.
    version = metadata.get("generation") or metadata["resourceVersion"]
    return hash(
        repr((metadata["uid"], version, metadata.get("labels"), metadata.get("annotations")))
    )


def _bare(release: Release) -> Release:
    """Without its records, and without the functions that would keep a whole pass alive."""
    history = History(release.kube, release.history.namespace, release.name)
    return Release(
        kube=release.kube, namespace=release.namespace, history=history, owner=release.owner
    )

"""A release at rest. Its interval costs no request while watches vouch for all that it read."""

import random
import time
from functools import partial

from trimtab.api.kinds import SECRET
from trimtab.engine.ownership import RECORD_PREFIX
from trimtab.kube.objects import Ref
from trimtab.kube.watches import Change
from trimtab.releases.record import Record
from trimtab.releases.release import Release
from trimtab.runtime.turn import Turn

# How long the watches are believed without a full pass: so many intervals, within these bounds.
_TRUSTED_INTERVALS = 6
_LEAST_TRUST, _MOST_TRUST = 600.0, 3600.0


class Rest:
    def __init__(self) -> None:
        self.interval = 0.0
        self._until = 0.0
        self._confirmed = False
        self._seen = 0

    @property
    def undisturbed(self) -> bool:
        return self._confirmed and time.monotonic() < self._until

    def end(self) -> None:
        self._until, self._confirmed = 0.0, False

    def confirm(self) -> None:
        """The pass has ended well. If it prepared a rest, that begins."""
        self._confirmed = True

    def prepare(self, turn: Turn, release: Release, latest: Record, interval: float) -> None:
        """A change to the records is looked at when the interval ends, not at once.

        It is somebody's `helm upgrade` or `helm rollback`, which should be allowed to finish.
        """
        self.interval = interval
        if interval >= _MOST_TRUST:
            return
        trust = min(max(_TRUSTED_INTERVALS * interval, _LEAST_TRUST), _MOST_TRUST)
        # Releases that began to rest together, as after a restart, must not all end it together.
        self._until = time.monotonic() + trust * random.uniform(0.5, 1)
        self._seen = int(latest.resource_version)
        watches = release.kube.watches
        for version in (latest.version, latest.version + 1):
            ref = release.history.ref(version)
            turn.retain(
                (Rest, watches, ref), partial(watches.subscribe, ref, self._on_change, poll=0)
            )

    def _on_change(self, change: Change) -> None:
        if change.metadata is None or int(change.metadata["resourceVersion"]) > self._seen:
            self.end()


def wake_on_records(turn: Turn, release: Release) -> None:
    """For a release that waits for its records, whose numbers it may not know."""
    wake, watches = turn.waker(), release.kube.watches
    scope, name = Ref.to(SECRET, release.history.namespace), release.name

    def on_change(change: Change) -> None:
        if change.metadata is None or change.metadata["name"].startswith(f"{RECORD_PREFIX}{name}."):
            wake()

    turn.retain(
        (wake_on_records, watches, scope, name), partial(watches.subscribe, scope, on_change)
    )

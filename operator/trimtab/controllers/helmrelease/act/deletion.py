"""A deleted HelmRelease. It ends, one way or another, and never with more rights than it had."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from trimtab.controllers.helmrelease.act.guard import deletion_restraint
from trimtab.controllers.helmrelease.act.removal import UninstallFailed, remove_release
from trimtab.controllers.helmrelease.observe.cluster import KubeconfigGone, NoClient, lost_account
from trimtab.controllers.helmrelease.observe.dependencies import dependants, find_cycle
from trimtab.controllers.helmrelease.observe.helmchart import remove_chart, remove_unrecorded_chart
from trimtab.controllers.helmrelease.observe.live import LiveWorld
from trimtab.controllers.helmrelease.observe.release import open_release
from trimtab.controllers.helmrelease.report.reporter import Reporter
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.errors import Failure
from trimtab.gating.asking import show
from trimtab.kube.errors import is_transient, is_unreachable
from trimtab.kube.objects import Ref, is_terminating
from trimtab.releases.operation import withdraw
from trimtab.releases.release import Release
from trimtab.runtime.finalizers import (
    FLUX_FINALIZER,
    has_finalizer,
    kind_is_going,
    remove_finalizer,
)
from trimtab.runtime.outcomes import Done, Outcome, Retry, Wait
from trimtab.runtime.turn import Turn

# `kubectl delete -f` marks its objects one after another, in the order of the file.
_DEPENDANT_GRACE = 2.0


@dataclass
class _Progress:
    began: float = field(default_factory=time.monotonic)
    unreachable_since: float | None = None


async def finalize(turn: Turn, report: Reporter) -> Outcome:
    if not has_finalizer(turn.obj, FLUX_FINALIZER):
        return Done()
    if not turn.obj["spec"].get("suspend") and not await kind_is_going(turn):
        settings = Settings.for_deletion(turn.obj, turn.runtime.options)
        if pause := await _dependants_first(turn, report) or await _uninstall(
            turn, settings, report
        ):
            await report.status.commit()
            return pause
        with _unless_refused():
            await remove_unrecorded_chart(turn, settings, report.fields)
        await remove_chart(turn, report.fields)
    await remove_finalizer(turn, FLUX_FINALIZER)
    return Done()


async def _dependants_first(turn: Turn, report: Reporter) -> Outcome | None:
    others = dependants(turn.cache, turn.ref)
    if not others or await find_cycle(LiveWorld(turn, report.fields), turn.obj):
        return None
    for other in others:
        turn.follow(Ref.of(other), aspect=is_terminating)
    if going := [
        obj for obj in others if is_terminating(obj) and has_finalizer(obj, FLUX_FINALIZER)
    ]:
        for other in going:
            turn.follow(Ref.of(other))
        message = f"waiting for its dependant {Ref.of(going[0])} to be uninstalled first"
        report.not_ready("DependantNotDeleted", message, warning=False)
        report.retrying()
        return Wait(turn.runtime.options.requeue_dependency)
    grace = turn.memo(_Progress).began + _DEPENDANT_GRACE - time.monotonic()
    return Wait(grace) if grace > 0 and not all(map(is_terminating, others)) else None


async def _uninstall(turn: Turn, settings: Settings, report: Reporter) -> Outcome | None:
    world = LiveWorld(turn, report.fields)
    if not report.fields.get("storageNamespace"):
        # Nothing is applied until the status names the release, but its record comes first.
        with _unless_refused(remote=bool(settings.spec.kube_config)):
            release = await open_release(world, settings, report.fields)
            await withdraw(release)
            await _tell_of_inheritance(release, report)
        return None
    if account := await lost_account(world, settings):
        _leave(report, f"{account}, as which it was installed, is gone")
        return None
    progress = turn.memo(_Progress)
    try:
        release = await open_release(world, settings, report.fields)
        progress.unreachable_since = None
        release = replace(release, warn=report.warn, redact=report.redact)
        if restraint := await deletion_restraint(turn, world, settings, release, report.fields):
            show(turn, report.status, restraint)
            report.status.remove("Reconciling")
            return Done(settings.spec.interval)
        await remove_release(world, settings, report, release, "uninstall", unwanted=True)
    except KubeconfigGone as failure:
        _leave(report, failure.message)
    except Failure as failure:
        pause: Outcome = Retry()
        cause = failure.cause if isinstance(failure, UninstallFailed) else failure
        if settings.spec.kube_config and (is_unreachable(cause) or isinstance(cause, NoClient)):
            progress.unreachable_since = progress.unreachable_since or time.monotonic()
            left = (
                progress.unreachable_since
                + settings.conduct("uninstall").timeout
                - time.monotonic()
            )
            if left <= 0:
                _leave(report, f"its cluster stayed out of reach: {failure}")
                return None
            pause = Wait(min(left, 10))
        # An uninstall that had begun has sent its own Event.
        said = isinstance(failure, UninstallFailed)
        message = f"Helm uninstall failed: {failure}"
        report.not_ready("UninstallFailed", message, warning=None if said else True)
        report.retrying()
        return pause
    return None


async def _tell_of_inheritance(release: Release, report: Reporter) -> None:
    """It may have been restored, or made anew beside a release that was left on purpose."""
    latest = await release.history.latest()
    note = release.note_on(latest)
    if latest and note and note.owner_uid != release.owner_uid and latest.status != "uninstalled":
        message = (
            f"The release {release.identity.id} was left, because an earlier HelmRelease of this "
            "name made it, and this one had not adopted it yet"
        )
        report.warn("UninstallSkipped", message)


@contextmanager
def _unless_refused(*, remote: bool = False) -> Iterator[None]:
    """For cleaning up what probably does not exist: only an outage of the hub is worth a retry."""
    try:
        yield
    except Failure as failure:
        if not remote and is_transient(failure):
            raise


def _leave(report: Reporter, why: str) -> None:
    count = len((report.fields.get("inventory") or {}).get("entries") or ())
    report.warn("UninstallSkipped", f"The release and its {count} objects were left, because {why}")

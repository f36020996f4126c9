"""Uninstalling what a HelmRelease stands for, and only that."""

from typing import Literal

from trimtab.api.kinds import HELM_RELEASE
from trimtab.controllers.helmrelease import snapshots
from trimtab.controllers.helmrelease.report import Report
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, is_terminating
from trimtab.releases.history import StorageError
from trimtab.releases.record import PENDING, Record
from trimtab.releases.release import Conduct, Release
from trimtab.releases.rollout import Rollout
from trimtab.releases.uninstall import uninstall
from trimtab.runtime.turn import Turn


async def remove_release(
    turn: Turn,
    settings: Settings,
    report: Report,
    release: Release,
    action: Literal["uninstall", "uninstall-remediation"],
) -> None:
    """Raises a Failure, already reported, if it must be tried again."""
    latest = await _latest_if_readable(release)
    ours = latest is not None and latest.note is not None and latest.note.owner == release.owner_id
    entry = report.history[0] if report.history else None
    if entry is None or entry["status"] == "uninstalled":
        # We installed nothing, or have removed it already. A namesake is somebody else's.
        if latest is None or not ours:
            return
        entry = snapshots.snapshot(latest)
    subject = f"release {snapshots.release_id(entry)} with chart {snapshots.chart_id(entry)}"
    if other := await _other_claim(turn, release, latest):
        report.warn("UninstallSkipped", f"The {subject} was left, because {other}")
        return
    conduct = settings.conduct(action)
    report.running("uninstall", conduct.timeout)
    await report.status.commit()
    remediating = action == "uninstall-remediation"
    type_ = "Remediated" if remediating else "Released"
    words = (
        f"Helm uninstall remediation for {subject} {{}}"
        if remediating
        else f"Helm uninstall {{}} for {subject}"
    )
    try:
        if latest and latest.note and ours and latest.status in PENDING:
            patience = Conduct(timeout=settings.spec.timeout)
            await Rollout(release, latest, patience).abandon("the release is being uninstalled")
        await uninstall(release, conduct, snapshots.inventory_refs(report.fields), action)
    except Failure as failure:
        message = f"{words.replace('{}', 'failed')}: {failure}"
        report.outcome(type_, "uninstall", False, message, entry)
        raise
    report.outcome(type_, "uninstall", True, words.replace("{}", "succeeded"), entry)
    gone = snapshots.snapshot(latest) if latest else dict(entry)
    report.fields["history"] = snapshots.with_newest(
        report.history, gone | {"status": "uninstalled"}
    )
    report.fields.pop("inventory", None)


async def _latest_if_readable(release: Release) -> Record | None:
    try:
        return await release.history.latest()
    except StorageError as error:
        if error.status is not None:
            raise
        return None


async def _other_claim(turn: Turn, release: Release, latest: Record | None) -> str:
    """Why the release is not ours alone, as when a HelmRelease is renamed and it is not."""
    if latest and latest.data.get("namespace") != release.namespace:
        return f"its newest record is of a release in namespace {latest.data.get('namespace')}"
    rivals = list(turn.cache)
    if latest and latest.note and latest.note.owner != release.owner_id:
        # It may be another shard's, and so not in the cache.
        namespace, _, name = latest.note.owner.partition("/")
        if writer := await turn.kube.get(Ref.to(HELM_RELEASE, namespace, name)):
            rivals.append(writer)
    for other in rivals:
        if (
            _stands_for(other, release)
            and Ref.of(other) != turn.ref
            and _cluster(other) == _cluster(turn.obj)
        ):
            return f"{Ref.of(other)} stands for it too"
    return ""


def _stands_for(obj: Object, release: Release) -> bool:
    status = obj.get("status") or {}
    if status.get("storageNamespace") != release.history.namespace or not status.get("history"):
        return False
    entry = status["history"][0]
    same = (entry["name"], entry["namespace"]) == (release.name, release.namespace)
    return same and entry["status"] != "uninstalled" and not is_terminating(obj)


def _cluster(obj: Object) -> object:
    reference = obj["spec"].get("kubeConfig")
    return reference and (obj["metadata"]["namespace"], reference)

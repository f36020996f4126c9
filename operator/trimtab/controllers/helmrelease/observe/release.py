"""Finding the release that a HelmRelease stands for, and the place that it is to move to."""

from dataclasses import replace
from functools import partial

from trimtab.controllers.helmrelease.observe.claims import check_unclaimed, is_wanted
from trimtab.controllers.helmrelease.observe.cluster import connect
from trimtab.controllers.helmrelease.observe.world import World
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.errors import Failure
from trimtab.kube.objects import Object
from trimtab.releases.history import History
from trimtab.releases.prepare import Wanted
from trimtab.releases.record import Record
from trimtab.releases.release import Release


async def open_release(
    world: World, settings: Settings, status: Object, *, exact: bool = True
) -> Release:
    """The release that the status speaks of, or else the spec, with its history read.

    Without ``exact``, a release that is deployed as the status says is read more cheaply.
    """
    name, namespace = settings.release_name, settings.target_namespace
    storage, expected = settings.storage_namespace, 0
    if status.get("history") and status.get("storageNamespace"):
        entry = status["history"][0]
        name, namespace, storage = entry["name"], entry["namespace"], status["storageNamespace"]
        expected = entry["version"] if entry["status"] == "deployed" and not exact else 0
    kube = await connect(world, settings)
    history = History(kube, storage, name)
    if settings.spec.kube_config:
        # A cluster that does not answer must not keep a worker from the others.
        async with world.parked():
            await history.read(expected)
    else:
        await history.read(expected)
    return Release(
        kube=kube,
        namespace=namespace,
        history=history,
        owner=settings.ref,
        owner_uid=settings.obj["metadata"].get("uid", ""),
        sleep=world.sleep,
        is_wanted=partial(is_wanted, world, settings.ref, {}),
    )


async def destination(
    world: World, settings: Settings, release: Release, wanted: Wanted
) -> Release:
    """Where a release is to move. Raises if that name is another's."""
    history = History(release.kube, wanted.storage_namespace, wanted.name)
    new = replace(release, namespace=wanted.namespace, history=history)
    if history.identity != release.history.identity:
        await history.read()
        occupant = await history.latest()
        check_name(settings, new, occupant)
        await check_unclaimed(world, settings, new, occupant)
    return new


def check_name(settings: Settings, release: Release, latest: Record | None) -> None:
    """Refuse to take a name that is another release's."""
    if latest is None:
        return
    if latest.status == "uninstalled":
        # By the owner alone: a release that has moved left this record in its old namespace.
        ours = latest.note is not None and latest.note.owner == release.owner_id
        if not ours and not settings.spec.install.replace:
            raise Failure(
                "InstallFailed",
                "the history of an uninstalled release holds this name: set install.replace",
            )
    elif (namespace := latest.data.get("namespace")) != release.namespace:
        raise Failure(
            "StateError",
            f"the records of this name in namespace {release.history.namespace} are of "
            f"a release in namespace {namespace}",
        )

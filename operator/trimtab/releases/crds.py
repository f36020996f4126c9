"""The CRDs in a chart's crds/: applied before rendering, and never deleted."""

import time
from dataclasses import replace

from trimtab.api.helmrelease_actions import CrdPolicy
from trimtab.engine.apply import Applier
from trimtab.engine.health import Judge
from trimtab.engine.tasks import each
from trimtab.engine.wait import wait_ready, wait_served
from trimtab.kube.objects import Object, Ref, with_metadata
from trimtab.releases.release import Conduct, Release

_ESTABLISHED_WITHIN = 60


async def crds_due(release: Release, crds: list[Object], policy: CrdPolicy) -> list[Object]:
    """Those that the policy says to apply, as they will be applied."""
    if policy == "Skip":
        return []
    due = [with_metadata(crd, labels=release.origin) for crd in crds]
    for crd in due:
        crd["metadata"].pop("namespace", None)
    if policy == "CreateReplace":
        return due
    found = await each(due, lambda crd: release.kube.get(Ref.of(crd), metadata_only=True))
    return [crd for crd, live in zip(due, found, strict=True) if live is None]


def crd_applier(release: Release, conduct: Conduct, *, server_side: bool) -> Applier:
    return release.applier(replace(conduct, force=True), server_side=server_side)


async def apply_crds(
    release: Release, crds: list[Object], conduct: Conduct, *, server_side: bool
) -> None:
    kube = release.kube
    applier = crd_applier(release, conduct, server_side=server_side)

    async def one(crd: Object) -> Object:
        return await applier.apply(crd, await kube.get(Ref.of(crd), metadata_only=True))

    applied = await each(crds, one)
    deadline = time.time() + _ESTABLISHED_WITHIN
    await wait_ready(kube, applied, Judge().examine, deadline, release.sleep)
    await wait_served(kube, applied, deadline, release.sleep)

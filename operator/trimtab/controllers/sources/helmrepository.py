"""A HelmRepository's artifact is its index. One of type `oci` is only data for its HelmCharts."""

from trimtab.api.sources import HelmRepositorySpec
from trimtab.controllers.sources import credentials
from trimtab.controllers.sources.attempt import Attempt, Fetched
from trimtab.controllers.sources.lifecycle import CONDITIONS, WRITER
from trimtab.runtime.controller import Reconcile
from trimtab.runtime.finalizers import FLUX_FINALIZER, remove_finalizer
from trimtab.runtime.outcomes import Done, Outcome
from trimtab.runtime.turn import Turn


async def fetch(attempt: Attempt, spec: HelmRepositorySpec) -> Fetched:
    repository = await credentials.index_repository(attempt, spec)
    since = attempt.since(spec.interval)
    revision, index = await attempt.fetchers.repositories.refresh(repository, since)
    attempt.keep(index)
    return Fetched(
        blob=index.blob,
        revision=revision,
        file=f"index-{revision.partition(':')[2]}.yaml",
        message=f"stored artifact: revision '{revision}'",
    )


def unless_static(reconcile: Reconcile) -> Reconcile:
    async def either(turn: Turn) -> Outcome:
        if turn.obj["spec"].get("type") != "oci":
            return await reconcile(turn)
        status = turn.status(WRITER)
        # The default observedGeneration of -1 goes too, or kstatus would wait for ever.
        if status.get("Ready") or status.fields:
            status.fields.clear()
            status.remove(*CONDITIONS)
            await status.commit()
        await remove_finalizer(turn, FLUX_FINALIZER)
        return Done()

    return either

"""Whether a live child is ready: by the engine's judgement, its own expressions, and its source."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from trimtab.api.kinds import HELM_CHART, HELM_RELEASE, OCI_REPOSITORY
from trimtab.compat import kstatus
from trimtab.compat.kstatus import CURRENT, Health, State, in_progress, section
from trimtab.engine.health import Judge
from trimtab.graph.plan import Step
from trimtab.graph.scope import Scope, Waiting
from trimtab.kube.client import Kube
from trimtab.kube.objects import Object, Ref

_JUDGE = Judge(jobs_must_complete=True)


async def examine(
    kube: Kube, step: Step, live: Object, scope: Scope, local: Mapping[str, Any]
) -> Health:
    """`readyWhen` and `failedWhen` each replace their half of the engine's verdict."""
    if verdict := kstatus.unsettled(live):
        return _with_its_own_words(verdict, live)
    health = await _JUDGE.examine(kube, live)
    local = {**local, "self": live}
    if step.failed_when:
        try:
            if scope.holds(step.failed_when, local):
                return kstatus.failed(f"failedWhen is true: {step.child.failed_when}")
        except Waiting:
            pass
        if health.state is State.FAILED:
            health = in_progress(health.message)
    if not step.ready_when or health.state is State.FAILED:
        return health
    try:
        ready = scope.holds(step.ready_when, local)
    except Waiting as waiting:
        return in_progress(f"readyWhen waits for {waiting}")
    return CURRENT if ready else in_progress(f"readyWhen is false: {step.child.ready_when}")


def _with_its_own_words(verdict: Health, live: Object) -> Health:
    # Flux's kinds observe a generation only once they have succeeded or given up.
    ready = kstatus.condition(live, "Ready")
    current = ready.get("observedGeneration") == live["metadata"].get("generation")
    if verdict.state is State.IN_PROGRESS and current and ready.get("message"):
        return in_progress(str(ready["message"]))
    return verdict


async def behind_its_source(
    release: Object, read: Callable[[Ref], Awaitable[Object | None]]
) -> Health | None:
    """The verdict on a HelmRelease whose status does not speak of its source's artifact.

    A new version reaches a release through its source, with no new generation to show for it.
    Until the release has tried that version, neither its success nor its failure counts.
    """
    ref = _source_of(release) if Ref.of(release).is_a(HELM_RELEASE) else None
    if ref is None or kstatus.unsettled(release) or (source := await read(ref)) is None:
        return None
    if kstatus.unsettled(source) or kstatus.condition(source, "Ready").get("status") != "True":
        return in_progress(f"its source {ref} is not ready")
    status, revision = (
        section(release, "status"),
        section(source, "status", "artifact").get("revision", ""),
    )
    if ref.is_a(OCI_REPOSITORY):
        tried = status.get("lastAttemptedRevisionDigest") == revision.rpartition("@")[2]
    else:
        tried = status.get("lastAttemptedRevision") == revision
    released = (status.get("history") or [{}])[0].get("chartVersion")
    claims_ready = kstatus.condition(release, "Ready").get("status") == "True"
    if not tried or (claims_ready and released != status.get("lastAttemptedRevision")):
        return in_progress(f"it has not released the current artifact of {ref}")
    return None


def _source_of(release: Object) -> Ref | None:
    named = section(release, "spec", "chartRef")
    for kind in (OCI_REPOSITORY, HELM_CHART):
        if named.get("kind") == kind.kind:
            return Ref.to(kind, named.get("namespace") or Ref.of(release).namespace, named["name"])
    namespace, _, name = section(release, "status").get("helmChart", "").partition("/")
    return Ref.to(HELM_CHART, namespace, name) if name and not named else None

"""What all kinds of source have in common: a fetch's outcome becomes status, in one write.

A failed fetch leaves `status.artifact` as it was, and the file stays served.
"""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast
from urllib.parse import quote

from trimtab.api import kinds, sources
from trimtab.artifacts.fetchers import Fetchers
from trimtab.artifacts.store import Store
from trimtab.compat.times import timestamp
from trimtab.controllers.sources.attempt import Attempt, Fetched, PassAttempt, Pending
from trimtab.errors import Failure
from trimtab.kube.objects import Object, is_terminating
from trimtab.runtime.finalizers import FLUX_FINALIZER, add_finalizer, remove_finalizer
from trimtab.runtime.outcomes import Done, Outcome, Retry, Stalled, Wait
from trimtab.runtime.status import Gone, Status, Writer, check_handed_over
from trimtab.runtime.turn import Turn

Spec = TypeVar(
    "Spec",
    bound=sources.HelmRepositorySpec
    | sources.HelmChartSpec
    | sources.OCIRepositorySpec
    | sources.GitRepositorySpec,
)

# Conditions that are present only while they are true.
_TROUBLES = (
    "Reconciling",
    "Stalled",
    "ArtifactOutdated",
    "FetchFailed",
    "BuildFailed",
    "StorageOperationFailed",
    "IncludeUnavailable",
)
CONDITIONS = ("Ready", "ArtifactInStorage", "SourceVerified", *_TROUBLES)
WRITER = Writer(removable=CONDITIONS, flux=True)
_TROUBLE_OF_REASON = {
    "ValuesFilesError": "BuildFailed",
    "DependencyBuildError": "BuildFailed",
    "ChartPackageError": "BuildFailed",
    "StorageOperationFailed": "StorageOperationFailed",
    "ArchiveOperationFailed": "StorageOperationFailed",
    "IncludeUnavailable": "IncludeUnavailable",
    "NotFound": "IncludeUnavailable",
}
# A fetch that ends sooner is never reported as under way.
_SLOW = 3.0
_RECHECK = 30.0


class Lifecycle(Generic[Spec]):
    def __init__(
        self,
        fetchers: Fetchers,
        model: type[Spec],
        fetch: Callable[[Attempt, Spec], Coroutine[Any, Any, Fetched]],
    ) -> None:
        self._fetchers = fetchers
        self._store = fetchers.store
        self._model = model
        self._fetch = fetch

    async def reconcile(self, turn: Turn) -> Outcome:
        if is_terminating(turn.obj):
            await remove_finalizer(turn, FLUX_FINALIZER)
            return Done()
        turn.hold(_Publication, lambda: _Publication(self._store, _owner(turn)))
        status = turn.status(WRITER)
        # What was fetched before a restart is served before, and whatever, the next fetch finds.
        self._serve(turn, status)
        if turn.obj["spec"].get("suspend"):
            await status.commit()
            return Done()
        await add_finalizer(turn, FLUX_FINALIZER)
        interval = None
        try:
            check_handed_over(turn.obj)
            spec = cast("Spec", self._model.parse(turn.obj["spec"]))
            spec.refuse_unknown_fields()
            interval = spec.interval
            attempt = PassAttempt(turn, self._fetchers)
            fetched = await _watched(turn, status, self._fetch(attempt, spec))
        except Pending:
            return Wait(_RECHECK)
        except Failure as failure:
            await self._fail(turn, status, failure)
            return Stalled() if failure.permanent else Retry(at_most=interval)
        except Gone:
            raise
        except Exception as error:
            message = f"unexpected {type(error).__name__}; the operator's log has more"
            await self._fail(turn, status, Failure("Failed", message))
            raise
        await self._succeed(turn, status, fetched, recovered=attempt.failed_before)
        return Done(interval if fetched.polls else None)

    def _serve(self, turn: Turn, status: Status) -> bool:
        artifact = status.fields.get("artifact")
        if not artifact or not self._store.has(artifact.get("digest", "")):
            self._store.withdraw(_owner(turn))
            return False
        file = artifact["path"].rpartition("/")[2]
        self._store.publish(_owner(turn), file, artifact["digest"])
        folder = f"http://{turn.runtime.options.storage_adv_addr}/{_owner(turn)}"
        artifact["url"] = f"{folder}/{quote(file, safe='+:')}"
        if not turn.ref.is_a(kinds.GIT_REPOSITORY):
            newest = "index.yaml" if turn.ref.is_a(kinds.HELM_REPOSITORY) else "latest.tar.gz"
            status.fields["url"] = f"{folder}/{newest}"
        return True

    async def _succeed(
        self, turn: Turn, status: Status, fetched: Fetched, *, recovered: bool
    ) -> None:
        old = status.fields.get("artifact") or {}
        content = {"revision": fetched.revision, "digest": fetched.blob.digest}
        changed = any(old.get(key) != value for key, value in content.items())
        artifact: Object = {
            **content,
            "path": f"{_owner(turn)}/{fetched.file}",
            "size": fetched.blob.size,
            "lastUpdateTime": timestamp() if changed else old["lastUpdateTime"],
        }
        if fetched.metadata:
            artifact["metadata"] = fetched.metadata
        status.fields["artifact"] = artifact
        if not self._serve(turn, status):
            raise Failure(
                "StorageOperationFailed", "the artifact was lost as soon as it was stored"
            )
        for key, value in fetched.observed.items():
            status.fields.pop(key, None)
            if value:
                status.fields[key] = value
        status.remove(*_TROUBLES, "SourceVerified")
        status.set("Ready", True, fetched.reason, fetched.message)
        status.set("ArtifactInStorage", True, fetched.reason, fetched.message)
        if fetched.verified:
            status.set("SourceVerified", True, "Succeeded", fetched.verified)
        status.fields["observedGeneration"] = turn.obj["metadata"]["generation"]
        status.answer_request()
        await status.commit()
        if changed or recovered:
            reason = "NewArtifact" if changed and fetched.reason == "Succeeded" else fetched.reason
            turn.runtime.events.record(turn.obj, reason, fetched.message, metadata=content)

    async def _fail(self, turn: Turn, status: Status, failure: Failure) -> None:
        reason, message = failure.reason, failure.message
        before = dict(status.get("Ready") or {})
        if status.is_true("Stalled") and not failure.permanent:
            # Without Stalled, readers take the observed generation for that of the artifact.
            stored = status.get("ArtifactInStorage") or {}
            status.fields["observedGeneration"] = stored.get("observedGeneration", -1)
        status.remove(*_TROUBLES)
        status.set("Ready", False, reason, message)
        if reason.endswith("VerificationError"):
            status.set("SourceVerified", False, reason, message)
        else:
            status.set(_TROUBLE_OF_REASON.get(reason, "FetchFailed"), True, reason, message)
        if not self._serve(turn, status):
            status.remove("ArtifactInStorage")
        if failure.permanent:
            status.set("Stalled", True, reason, message)
            status.fields["observedGeneration"] = turn.obj["metadata"]["generation"]
        else:
            status.set("Reconciling", True, "ProgressingWithRetry", "trying again after a failure")
        status.answer_request()
        after = status.get("Ready") or {}
        await status.commit()
        if any(before.get(key) != value for key, value in after.items()):
            turn.runtime.events.record(turn.obj, reason, message, warning=True)


async def _watched(turn: Turn, status: Status, fetch: Coroutine[Any, Any, Fetched]) -> Fetched:
    """Run a fetch without holding a worker. A new spec or a deletion ends it."""
    finished = asyncio.Event()
    task = asyncio.create_task(fetch)
    task.add_done_callback(lambda _: finished.set())
    generation = turn.obj["metadata"]["generation"]
    try:
        while not task.done():
            woken = await turn.sleep(finished, _SLOW)
            now = turn.cache.get(turn.ref)
            if now is None or is_terminating(now) or now["metadata"]["generation"] != generation:
                raise Pending
            judged = (status.get("Ready") or {}).get("observedGeneration") == generation
            if not (woken or judged or task.done()):
                status.remove("Stalled")
                status.set("Reconciling", True, "Progressing", "building artifact")
                status.set("Ready", None, "Progressing", "building artifact")
                await status.commit()
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _owner(turn: Turn) -> str:
    return f"{turn.ref.kind.lower()}/{turn.ref.namespace}/{turn.ref.name}"


@dataclass
class _Publication:
    """Held for as long as the source exists."""

    store: Store
    owner: str

    def cancel(self) -> None:
        self.store.withdraw(self.owner)

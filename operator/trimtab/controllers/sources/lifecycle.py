"""What all kinds of source have in common: a fetch's outcome becomes status, in one write.

A failed fetch leaves `status.artifact` as it was, and the file stays served.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from trimtab.api.kinds import HELM_CHART
from trimtab.api.source_kinds import ServedSource
from trimtab.artifacts.fetchers import Fetchers
from trimtab.artifacts.store import Store
from trimtab.compat.times import timestamp
from trimtab.controllers.sources.attempt import Fetched, PassAttempt, Pending
from trimtab.controllers.sources.kind_modules import KindModule
from trimtab.engine.ownership import ORIGIN_NAME
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, is_terminating, labels
from trimtab.readers.source import is_static
from trimtab.runtime.finalizers import FLUX_FINALIZER, add_finalizer, remove_finalizer
from trimtab.runtime.outcomes import Done, Outcome, Retry, Stalled, Wait
from trimtab.runtime.status import Gone, Status, Writer, check_handed_over
from trimtab.runtime.turn import Turn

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
_CONDITIONS = ("Ready", "ArtifactInStorage", "SourceVerified", *_TROUBLES)
_WRITER = Writer(removable=_CONDITIONS, flux=True)
_TROUBLE_OF_REASON = {
    "ValuesFilesError": "BuildFailed",
    "DependencyBuildError": "BuildFailed",
    "ChartPackageError": "BuildFailed",
    "StorageOperationFailed": "StorageOperationFailed",
    "ArchiveOperationFailed": "StorageOperationFailed",
    "IncludeUnavailable": "IncludeUnavailable",
    "NotFound": "IncludeUnavailable",
}
_UNVERIFIED = ("VerificationError", "Signature", "InvalidGitObject", "InvalidVerificationMode")
# A fetch that ends sooner is never reported as under way.
_SLOW = 3.0
_RECHECK = 30.0


class Lifecycle:
    def __init__(self, fetchers: Fetchers, served: ServedSource, module: KindModule) -> None:
        self._fetchers = fetchers
        self._store = fetchers.store
        self._served = served
        self._fetch = module.fetch

    async def reconcile(self, turn: Turn) -> Outcome:
        if is_static(turn.obj):
            return await _leave_alone(turn)
        if is_terminating(turn.obj):
            await remove_finalizer(turn, FLUX_FINALIZER)
            return Done()
        turn.retain(_Publication, lambda: _Publication(self._store, _owner(turn)))
        status = turn.status(_WRITER)
        # After a restart, the stored artifact is served at once, even if the next fetch fails.
        self._serve(turn, status)
        if turn.obj["spec"].get("suspend"):
            await status.commit()
            return Done()
        await add_finalizer(turn, FLUX_FINALIZER)
        interval = None
        try:
            check_handed_over(turn.obj)
            spec = self._served.spec.parse(turn.obj["spec"])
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
        if self._served.latest_file:
            status.fields["url"] = f"{folder}/{self._served.latest_file}"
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
            # The Event of the install names the chart too, a moment later.
            overtaken = not (old or recovered) and _is_of_a_release(turn.obj)
            turn.runtime.events.record(
                turn.obj, reason, fetched.message, metadata=content, store=not overtaken
            )
        for reason, message in fetched.warnings:
            turn.runtime.events.record(turn.obj, reason, message, warning=True)

    async def _fail(self, turn: Turn, status: Status, failure: Failure) -> None:
        reason, message = failure.reason, failure.message
        before = dict(status.get("Ready") or {})
        if status.is_true("Stalled") and not failure.permanent:
            # Once Stalled is gone, readers assume that the artifact is of the observed generation.
            stored = status.get("ArtifactInStorage") or {}
            status.fields["observedGeneration"] = stored.get("observedGeneration", -1)
        status.remove(*_TROUBLES)
        status.set("Ready", False, reason, message)
        if reason.endswith(_UNVERIFIED):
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


async def _leave_alone(turn: Turn) -> Outcome:
    """Take away the status and the finalizer of a source that has nothing to fetch."""
    status = turn.status(_WRITER)
    # The default observedGeneration of -1 goes too, or kstatus would wait for ever.
    if status.get("Ready") or status.fields:
        status.fields.clear()
        status.remove(*_CONDITIONS)
        await status.commit()
    await remove_finalizer(turn, FLUX_FINALIZER)
    return Done()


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


def _is_of_a_release(source: Object) -> bool:
    """Whether it is the HelmChart that a HelmRelease has made for its `spec.chart`."""
    return Ref.of(source).is_a(HELM_CHART) and ORIGIN_NAME in labels(source)


def _owner(turn: Turn) -> str:
    return f"{turn.ref.kind.lower()}/{turn.ref.namespace}/{turn.ref.name}"


@dataclass
class _Publication:
    """Held for as long as the source exists."""

    store: Store
    owner: str

    def cancel(self) -> None:
        self.store.withdraw(self.owner)

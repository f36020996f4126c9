"""What a source's fetch may ask for, and what it hands back. It writes no status."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from trimtab.api.kinds import SECRET, Kind
from trimtab.artifacts.access import SecretData
from trimtab.artifacts.fetchers import Fetchers
from trimtab.artifacts.store import Blob
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, condition, secret_data
from trimtab.runtime.turn import Turn


@dataclass(frozen=True, kw_only=True)
class Fetched:
    blob: Blob
    revision: str
    file: str
    message: str
    reason: str = "Succeeded"
    # The message of SourceVerified, if a signature was checked.
    verified: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    # Other fields of the status. An empty one is removed.
    observed: dict[str, Any] = field(default_factory=dict)
    # False if everything that it is made from wakes the source, so that polling finds nothing.
    polls: bool = True


class Pending(Exception):
    """There is nothing to report yet, and what will end the wait triggers another pass."""


def unsupported(what: str) -> Failure:
    return Failure(
        "UnsupportedField",
        f"{what} is not supported; for it, keep Flux's source-controller and run "
        "Trimtab with --controllers helmrelease",
        permanent=True,
    )


@contextlib.contextmanager
def failing_as(reason: str) -> Iterator[None]:
    """Give a reason to the failures that have none of their own."""
    try:
        yield
    except Failure as failure:
        if failure.reason != "Failed":
            raise
        raise Failure(reason, failure.message, permanent=failure.permanent) from None


@dataclass
class _Reads:
    """The Secrets and service accounts that were read. A change to any triggers a pass."""

    objects: dict[Ref, Object | None] = field(default_factory=dict)


class Attempt:
    def __init__(self, turn: Turn, fetchers: Fetchers) -> None:
        self.turn = turn
        self.fetchers = fetchers
        self.generation: int = turn.obj["metadata"]["generation"]
        self.status: Object = turn.obj.get("status") or {}
        self.failed_before = (condition(turn.obj, "Ready") or {}).get("status") == "False"
        self._started = time.monotonic()
        self._reads = turn.memo(_Reads).objects
        if turn.triggered or self.failed_before:
            self._reads.clear()
        else:
            turn.hold_all()

    def since(self, interval: float = 0) -> float:
        """How old an answer may be. Polls share recent ones; all else asks the server anew."""
        routine = not (self.turn.triggered or self.failed_before)
        return self._started - interval / 2 if routine else self._started

    def kept(self, revision: str | None = None) -> Blob | None:
        """The artifact that was made for this spec, if it is still here and of that revision."""
        artifact = self.status.get("artifact") or {}
        stored = condition(self.turn.obj, "ArtifactInStorage") or {}
        fits = stored.get("observedGeneration") == self.generation
        if fits and revision in (None, artifact.get("revision")):
            blob = blob_of(artifact)
            return blob if self.fetchers.store.holds(blob) else None
        return None

    async def read(self, kind: Kind, name: str) -> Object | None:
        ref = Ref.to(kind, self.turn.ref.namespace, name)
        if ref not in self._reads:
            self._reads[ref] = await self.turn.read(ref) if name else None
        return self._reads[ref]

    async def secret(self, name: str, reason: str = "AuthenticationFailed") -> SecretData:
        if (found := await self.read(SECRET, name)) is None:
            raise Failure(reason, f"Secret '{self.turn.ref.namespace}/{name}' not found")
        return secret_data(found)

    async def source(self, kind: Kind, name: str, reason: str = "SourceUnavailable") -> Object:
        """Another source in this namespace, whose every change of state wakes this one."""
        ref = Ref.to(kind, self.turn.ref.namespace, name)
        if (found := await self.turn.read(ref, aspect=_state) if name else None) is None:
            raise Failure(reason, f"{kind.kind} '{ref.namespace}/{name}' not found")
        return found

    def artifact_of(self, source: Object, reason: str = "NoSourceArtifact") -> Object:
        """A source's last good artifact, once it has a verdict on its present spec."""
        if _is_busy(source):
            raise Pending
        if artifact := (source.get("status") or {}).get("artifact"):
            return dict(artifact)
        raise Failure(reason, f"{_named(source)} has no artifact: {_trouble(source)}")

    async def content_of(self, source: Object, reason: str = "NoSourceArtifact") -> Blob:
        artifact = self.artifact_of(source, reason)
        blob, ref = blob_of(artifact), Ref.of(source)
        store = self.fetchers.store
        if store.holds(blob):
            return blob
        for controller in self.turn.runtime.controllers:
            if ref.is_a(controller.cache.kind) and controller.cache.get(ref):
                if _trouble(source):
                    raise Failure(reason, f"{_named(source)} lost its artifact: {_trouble(source)}")
                wake = self.turn.waker()
                self.turn.hold(wake, partial(store.when_published, blob.digest, wake))
                controller.queue.trigger(ref)
                raise Pending
        # It belongs to another shard.
        await store.fetch(artifact.get("url", ""), blob.digest)
        return blob


def blob_of(artifact: Object) -> Blob:
    return Blob(artifact.get("digest", ""), artifact.get("size", 0))


def _named(source: Object) -> str:
    return "{kind} '{metadata[namespace]}/{metadata[name]}'".format_map(source)


def _is_busy(source: Object) -> bool:
    ready = condition(source, "Ready") or {}
    judged = ready.get("observedGeneration") == source["metadata"]["generation"]
    return not source["spec"].get("suspend") and (not judged or ready["status"] == "Unknown")


def _trouble(source: Object) -> str:
    if source["spec"].get("suspend"):
        return "it is suspended"
    ready = condition(source, "Ready") or {}
    return str(ready.get("message")) if ready.get("status") == "False" else ""


def _state(source: Object) -> object:
    artifact = (source.get("status") or {}).get("artifact") or {}
    identity = source["metadata"]["uid"], source["metadata"]["generation"]
    content = artifact.get("revision"), artifact.get("digest")
    return identity, content, _is_busy(source), _trouble(source)

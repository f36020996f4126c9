"""One release's records, in Secrets. Creating a revision is the lock; every write is guarded."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from trimtab.api.kinds import SECRET
from trimtab.engine.delete import delete
from trimtab.engine.ownership import RECORD_PREFIX, Claim, Owner, OwnerKind, owners_of
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError, NotChecked
from trimtab.kube.objects import Object, Ref, annotations, labels
from trimtab.releases.record import Note, Record, decode, encode
from trimtab.render.process import off_loop

NOTE = "trimtab.dev/operation"
_HELM_LABELS = {"name", "owner", "status", "version", "createdAt", "modifiedAt"}


class StorageError(ApiError):
    """A record could not be read or written. That is no verdict on the release itself."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(status, "StateError", message)
        self.permanent = False


class DamagedRecord(Failure):
    def __init__(self, message: str) -> None:
        super().__init__("StateError", message)


class History:
    def __init__(self, kube: Kube, namespace: str, name: str) -> None:
        self.kube = kube
        self.namespace = namespace
        self.name = name
        # Each stored revision's status, oldest first, kept true by our own writes.
        self.statuses: dict[int, str] = {}
        self._loaded: dict[int, Record] = {}
        # The metadata of each revision's Secret, as last seen.
        self._secrets: dict[int, Object] = {}
        # False while only the newest revision is sure to be as the server has it.
        self.is_exact = False

    async def read(self, expected: int = 0) -> None:
        """An exact list can make the server read every Secret of the namespace.

        So if the newest revision is ``expected``, the server's cache names the records. It is
        believed once that revision, and the absence of the next, have been read by name.
        """
        self.is_exact = not (expected and await self._finds_newest(expected))
        if self.is_exact:
            await self._list(stale=False)

    async def _finds_newest(self, version: int) -> bool:
        await self._list(stale=True)
        if self.last_version != version:
            return False
        listed = self._secrets[version]["metadata"]["resourceVersion"]
        try:
            if (await self.load(version)).resource_version != listed:
                return False
            return await self.kube.get(self.ref(version + 1), metadata_only=True) is None
        except (ApiError, DamagedRecord):
            # Whoever needs the record meets this again.
            return False

    async def _list(self, *, stale: bool) -> None:
        scope, selector = Ref.to(SECRET, self.namespace), f"owner=helm,name={self.name}"
        with self._storing("list the records"):
            listed = self.kube.each(scope, labels=selector, metadata_only=True, stale=stale)
            secrets = [secret async for secret in listed]
        found = {}
        for secret in secrets:
            version = labels(secret).get("version", "")
            if version.isdecimal() and Ref.of(secret) == self.ref(int(version)):
                found[int(version)] = secret
        self._secrets = found
        self.statuses = {
            each: labels(found[each]).get("status", "unknown") for each in sorted(found)
        }
        self._loaded.clear()

    def ref(self, version: int) -> Ref:
        return Ref.to(SECRET, self.namespace, f"{RECORD_PREFIX}{self.name}.v{version}")

    @property
    def identity(self) -> Owner:
        return Owner(OwnerKind.HISTORY, f"{self.namespace}/{self.name}")

    @property
    def uids(self) -> set[str]:
        """Of the records' Secrets. No other cluster has these."""
        return {secret["metadata"]["uid"] for secret in self._secrets.values()}

    @property
    def last_version(self) -> int:
        return max(self.statuses, default=0)

    @property
    def newest_state(self) -> str | None:
        """The resource version of the newest record."""
        secret = self._secrets.get(self.last_version)
        return secret["metadata"]["resourceVersion"] if secret else None

    def last_deployed(self, before: int | None = None) -> int | None:
        deployed = (version for version, status in self.statuses.items() if status == "deployed")
        return max((each for each in deployed if before is None or each < before), default=None)

    def standing(self, before: int | None = None) -> list[int]:
        """The revisions whose objects may be live: the last deployed one, and all since."""
        versions: list[int] = []
        for version, status in self.statuses.items():
            if before is None or version < before:
                if status in ("deployed", "uninstalled"):
                    versions = []
                if status != "uninstalled":
                    versions.append(version)
        return versions

    def notes(self) -> dict[int, Note]:
        """By revision, without reading any record."""
        parsed = {v: Note.parse(annotations(each).get(NOTE)) for v, each in self._secrets.items()}
        return {version: note for version, note in parsed.items() if note}

    async def latest(self) -> Record | None:
        return await self.load(self.last_version) if self.statuses else None

    async def load(self, version: int) -> Record:
        if version not in self._loaded:
            ref = self.ref(version)
            with self._storing(f"read revision {version}"):
                secret = await self.kube.get(ref)
            if secret is None:
                raise StorageError(f"the record {ref} has just been deleted", 404)
            payload = (secret.get("data") or {}).get("release", "")
            try:
                # Byte for byte, this is far less work than the parsing of YAML.
                data = await off_loop(len(payload) // 4, lambda: decode(payload))
            except ValueError as error:
                raise DamagedRecord(f"the record {ref} cannot be read: {error}") from None
            self._loaded[version] = Record(
                data,
                Note.parse(annotations(secret).get(NOTE)),
                {key: value for key, value in labels(secret).items() if key not in _HELM_LABELS},
                secret["metadata"]["resourceVersion"],
            )
        return self._loaded[version]

    async def create(self, record: Record, payload: str) -> None:
        with self._storing(f"create revision {record.version}"):
            secret = self.as_secret(record, payload)
            self._stored(record, await self.kube.create(secret, metadata_only=True))

    async def check_writable(self) -> None:
        """Raise if the server refuses a record for any reason but its name or its namespace."""
        probe = Record({"version": 1, "info": {"status": "pending-install"}})
        try:
            with self._storing("create the records"):
                await self.kube.create(self.as_secret(probe, ""), dry_run=True)
        except NotChecked:
            return
        except StorageError as error:
            if error.status not in (404, 409):
                raise

    async def save(self, record: Record) -> None:
        secret = self.as_secret(record, await pack(record), "modifiedAt")
        secret["metadata"]["resourceVersion"] = record.resource_version
        with self._storing(f"update revision {record.version}"):
            self._stored(record, await self.kube.replace(secret, metadata_only=True))

    async def save_note(self, record: Record) -> None:
        metadata = {"resourceVersion": record.resource_version, "annotations": _noted(record)}
        with self._storing(f"update revision {record.version}"):
            written = await self.kube.patch(
                self.ref(record.version), {"metadata": metadata}, metadata_only=True
            )
        self._stored(record, written)

    async def drop(self, version: int) -> None:
        with self._storing(f"delete revision {version}"):
            secret = self._secrets[version]
            await delete(self.kube, secret, self._claim(secret))
        del self.statuses[version], self._secrets[version]
        self._loaded.pop(version, None)

    async def trim(self, keep: int, pinned: int | None = None) -> None:
        """Drop the oldest records, but not the newest, last deployed or pinned. 0 keeps all."""
        spared = (self.last_version, self.last_deployed(), pinned)
        for version in [version for version in self.statuses if version not in spared]:
            if 0 < keep < len(self.statuses):
                await self.drop(version)

    def _claim(self, secret: Object) -> Claim:
        # A record carries on whatever labels were once given to `helm --labels`.
        return Claim(self.identity).allowing(owners_of(secret))

    def _stored(self, record: Record, secret: Object) -> None:
        self._secrets[record.version] = secret
        record.resource_version = secret["metadata"]["resourceVersion"]
        self.statuses[record.version] = record.status
        self._loaded[record.version] = record

    def as_secret(self, record: Record, payload: str, time_label: str = "createdAt") -> Object:
        own = {
            "owner": "helm",
            "name": self.name,
            "status": record.status,
            "version": str(record.version),
            time_label: str(int(time.time())),
        }
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "helm.sh/release.v1",
            "metadata": {
                "name": self.ref(record.version).name,
                "namespace": self.namespace,
                "labels": record.labels | own,
                "annotations": _noted(record),
            },
            "data": {"release": payload},
        }

    @contextmanager
    def _storing(self, what: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            where = f"release {self.name} in namespace {self.namespace}"
            raise StorageError(f"cannot {what} of {where}: {error}", error.status) from None


async def pack(record: Record, spare: int = 0) -> str:
    """The payload for a record's Secret. Raises Failure if it cannot fit."""
    chart = record.data.get("chart") or {}
    files = [*(chart.get("files") or ()), *(chart.get("templates") or ())]
    size = len(record.data.get("manifest", "")) + sum(len(file.get("data") or "") for file in files)
    if size < 2**18:
        return encode(record.data, spare)
    return await asyncio.to_thread(encode, record.data, spare)


def _noted(record: Record) -> dict[str, str]:
    return {NOTE: record.note.model_dump_json(exclude_defaults=True)} if record.note else {}

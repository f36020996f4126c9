"""Requests on plain dicts, as one identity on one cluster.

None means that the server said there is no such object. Any doubt is an exception.
"""

import builtins
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import orjson

from trimtab.compat.yaml import yamljson
from trimtab.errors import Failure
from trimtab.kube.connection import Connection, from_configuration
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError, UnknownKind
from trimtab.kube.objects import Object, Ref
from trimtab.kube.transport import WATCH_SECONDS, Transport, Warn, WriteGuard, allow_writes
from trimtab.kube.watches import Watches

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient

PatchType = Literal["merge", "json", "strategic-merge"]
Validation = Literal["Strict", "Warn", "Ignore"]

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_PAGE = 500
_borrowed: "WeakKeyDictionary[ApiClient, Kube]" = WeakKeyDictionary()


class Kube:
    def __init__(
        self, transport: Transport, user: str | None = None, base: "Kube | None" = None
    ) -> None:
        self.transport = transport
        self.user = user
        self.discovery: Discovery = base.discovery if base else Discovery(transport)
        self.watches = Watches(self)
        self._identities: dict[str | None, Kube] = base._identities if base else {}
        self._identities[user] = self

    @classmethod
    def connect(cls, connection: Connection, guard: WriteGuard = allow_writes) -> "Kube":
        return cls(Transport(connection, guard=guard))

    @classmethod
    def over(cls, api_client: "ApiClient") -> "Kube":
        """A client on the session of kubernetes-asyncio's, which its owner closes."""
        if api_client not in _borrowed:
            connection = from_configuration(api_client.configuration)
            _borrowed[api_client] = cls(Transport(connection, api_client.rest_client.pool_manager))
        return _borrowed[api_client]

    def as_account(self, namespace: str, name: str | None) -> "Kube":
        """The same cluster as this ServiceAccount. Without a name, this client itself."""
        if not name:
            return self
        user = f"system:serviceaccount:{namespace}:{name}"
        if not user.isprintable():
            raise Failure("Invalid", f"{name!r} is not a valid account name", permanent=True)
        return self._identities.get(user) or Kube(self.transport, user, self)

    @property
    def unimpersonated(self) -> "Kube":
        """The same cluster, as the connection's own user."""
        return self._identities[None]

    async def kubeconfig(self) -> bytes:
        if self.user:
            await self.transport.allow_account(self.user)
        return await self.transport.connection.kubeconfig(self.user)

    async def close(self) -> None:
        """End the watches and connections of every identity on this cluster."""
        for identity in builtins.list(self._identities.values()):
            await identity.watches.close()
        await self.transport.close()

    async def get(self, ref: Ref, *, metadata_only: bool = False) -> Object | None:
        try:
            return await self._call("GET", ref, metadata_only=metadata_only)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def list(
        self, ref: Ref, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> builtins.list[Object]:
        """The objects of ref's kind: in its namespace or, without one, everywhere."""
        found = self.each(ref, labels=labels, fields=fields, metadata_only=metadata_only)
        return [obj async for obj in found]

    async def each(
        self,
        ref: Ref,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        stale: bool = False,
    ) -> AsyncIterator[Object]:
        """``list``, holding one page at a time.

        With ``stale``, the server answers from its cache, in one page, however far that lags.
        """
        query = {"resourceVersion": "0"} if stale else {"limit": str(_PAGE)}
        query |= {"labelSelector": labels, "fieldSelector": fields}
        while True:
            page = await self._page(ref, query, metadata_only=metadata_only)
            for item in page.get("items") or ():
                yield _typed(item, ref)
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def create(
        self,
        obj: Object,
        *,
        manager: str = "",
        dry_run: bool = False,
        validation: Validation | None = None,
        warn: Warn | None = None,
        metadata_only: bool = False,
    ) -> Object:
        return await self._call(
            "POST",
            Ref.of(obj),
            query=_write_query(manager, dry_run, validation),
            body=obj,
            warn=warn,
            collection=True,
            metadata_only=metadata_only,
        )

    async def replace(
        self,
        obj: Object,
        *,
        manager: str = "",
        dry_run: bool = False,
        validation: Validation | None = None,
        warn: Warn | None = None,
        metadata_only: bool = False,
    ) -> Object:
        query = _write_query(manager, dry_run, validation)
        return await self._call(
            "PUT", Ref.of(obj), query=query, body=obj, warn=warn, metadata_only=metadata_only
        )

    async def apply(
        self, obj: Object, *, manager: str, dry_run: bool = False, warn: Warn | None = None
    ) -> Object:
        """Server-side apply, forcing conflicts."""
        query = {"force": "true", **_write_query(manager, dry_run)}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return await self._call(
            "PATCH", Ref.of(obj), query=query, headers=headers, body=obj, warn=warn
        )

    async def patch(
        self,
        ref: Ref,
        patch: Any,
        *,
        type_: PatchType = "merge",
        subresource: str = "",
        manager: str = "",
        dry_run: bool = False,
        validation: Validation | None = None,
        warn: Warn | None = None,
        metadata_only: bool = False,
    ) -> Object:
        return await self._call(
            "PATCH",
            ref,
            metadata_only=metadata_only,
            subresource=subresource,
            query=_write_query(manager, dry_run, validation),
            headers={"Content-Type": f"application/{type_}-patch+json"},
            body=patch,
            warn=warn,
        )

    async def send_delete(
        self,
        ref: Ref,
        *,
        uid: str | None = None,
        version: str | None = None,
        propagation: str = "Background",
    ) -> bool:
        """False if it was already gone. A UID or resource version that differs is a 409.

        This asks nobody's leave, so the operator calls it only through `engine.delete`.
        """
        preconditions = {"uid": uid, "resourceVersion": version}
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        try:
            await self._call("DELETE", ref, body=options)
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def read(self, path: str, query: Mapping[str, str] | None = None) -> bytes:
        """A path that is no object, such as /version or a Pod's log."""
        headers = self._identity() | {"Accept": "*/*"}
        return await self.transport.request("GET", path, query=query, headers=headers)

    async def ask(self, path: str, spec: Object | None = None) -> Object:
        """A request that is answered and not stored, such as that for a token."""
        headers = self._identity() | {"Content-Type": "application/json"}
        body = orjson.dumps({"spec": spec} if spec else {})
        said = await self.transport.request("POST", path, headers=headers, body=body, stores=False)
        answer: Object = orjson.loads(said)
        return answer

    async def current_version(self, ref: Ref, *, labels: str = "") -> str:
        """A resource version from which to watch ref's kind, without listing its objects."""
        # A selector that matches nothing would make the server read them all.
        page = await self._page(ref, {"limit": "1", "labelSelector": labels}, metadata_only=True)
        return str(page["metadata"].get("resourceVersion", ""))

    async def changes(
        self, ref: Ref, since: str, *, metadata_only: bool = True
    ) -> AsyncIterator[Object]:
        """Watch events of ref's kind, until the server ends the watch."""
        query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        path = (await self.discovery.resource(ref)).path(ref.namespace)
        headers = self._identity() | ({"Accept": _METADATA.format("")} if metadata_only else {})
        async for event in self.transport.stream(path, query, headers):
            if event["type"] == "ERROR":
                status = event["object"]
                raise ApiError.from_response(status.get("code", 500), orjson.dumps(status))
            yield event

    async def _page(self, ref: Ref, query: Mapping[str, str], *, metadata_only: bool) -> Object:
        headers = {"Accept": _METADATA.format("List")} if metadata_only else {}
        return await self._call("GET", ref, collection=True, query=query, headers=headers)

    def _identity(self) -> dict[str, str]:
        return {"Impersonate-User": self.user} if self.user else {}

    async def _call(
        self,
        method: str,
        ref: Ref,
        *,
        collection: bool = False,
        subresource: str = "",
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
        warn: Warn | None = None,
        metadata_only: bool = False,
    ) -> Object:
        resource = await self.discovery.resource(ref)
        if metadata_only:
            headers = {**(headers or {}), "Accept": _METADATA.format("")}
        # Without these checks the path is a collection's, and a DELETE on it removes everything.
        if not collection and not ref.name:
            raise Failure("Invalid", f"a {ref.kind} has no name", permanent=True)
        if not collection and resource.namespaced and not ref.namespace:
            raise Failure("Invalid", f"{ref} has no namespace", permanent=True)
        path = resource.path(ref.namespace, "" if collection else ref.name)
        try:
            content = await self.transport.request(
                method,
                f"{path}/{subresource}" if subresource else path,
                query={key: value for key, value in (query or {}).items() if value},
                headers={"Content-Type": "application/json", **self._identity(), **(headers or {})},
                body=None if body is None else yamljson.encode(body),
                warn=warn,
            )
        except ApiError as error:
            # A missing object is named in the details. A missing path is not.
            if error.status == 404 and not error.details.get("name"):
                self.discovery.forget(ref)
                raise UnknownKind(ref) from error
            raise
        result: Object = orjson.loads(content)
        return _typed(result, ref) if metadata_only else result


def _typed(obj: Object, ref: Ref) -> Object:
    # List items and metadata-only answers do not say what they are.
    obj["apiVersion"], obj["kind"] = ref.api_version, ref.kind
    return obj


def _write_query(
    manager: str, dry_run: bool, validation: Validation | None = None
) -> dict[str, str]:
    return {
        "fieldManager": manager,
        "dryRun": "All" if dry_run else "",
        "fieldValidation": validation or "",
    }

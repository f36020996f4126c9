"""Lets `kubectl delete -k deploy/` finish, though it takes the operator's rights with the CRDs.

A CRD goes only when its objects have, and only the operator can take its finalizers off them. So
while it runs, it holds its own ServiceAccount and binding by a finalizer. On its way out it frees
the objects of every CRD that is being deleted, and then lets go. Nothing here deletes anything.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

from trimtab.api.kinds import CRD, NAMESPACE, SERVICE_ACCOUNT, Kind
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError, UnknownKind
from trimtab.kube.objects import Object, Ref, is_terminating
from trimtab.runtime.finalizers import has_finalizer, is_ours

log = logging.getLogger(__name__)

FINALIZER = "trimtab.dev/removal"
_RBAC = "rbac.authorization.k8s.io"
# The token of a deleted ServiceAccount works for one more minute.
_FREE_WITHIN = 45.0
_LET_GO_WITHIN = 8.0
_AT_ONCE = 32


class Removal:
    def __init__(self, kube: Kube, namespace: str, binding: str, kinds: Iterable[Kind]) -> None:
        self._kube = kube
        self._namespace = namespace
        self._binding = Ref(_RBAC, "ClusterRoleBinding", "", binding, "v1")
        self._kinds = set(kinds)
        self._under_way = False

    async def hold(self) -> None:
        """Keep the finalizers on, which a replica that exits takes off. Returns at a deletion."""
        changed = asyncio.Event()
        followed: set[Ref] = set()
        while True:
            changed.clear()
            try:
                held = await self._held()
                if any(map(is_terminating, held)):
                    log.info("The operator's rights are being deleted")
                    self._under_way = True
                    return
                for ref in {self._binding, *map(Ref.of, held)} - followed:
                    self._kube.watches.subscribe(ref, lambda _: changed.set())
                    followed.add(ref)
                for obj in held:
                    if not has_finalizer(obj, FINALIZER):
                        await self._set_finalizers(obj, [*_finalizers(obj), FINALIZER])
            except Failure as error:
                log.debug("Cannot hold %s: %s", self._binding, error)
                await asyncio.sleep(1)
            else:
                await changed.wait()

    async def finish(self) -> None:
        """All passes must have ended."""
        for step, limit in ((self._free_objects, _FREE_WITHIN), (self._let_go, _LET_GO_WITHIN)):
            try:
                async with asyncio.timeout(limit):
                    while not await self._attempt(step):  # noqa: ASYNC110
                        await asyncio.sleep(0.2)
            except (Failure, TimeoutError) as error:
                log.warning("Finalizers may be left: %s", str(error) or "out of time")

    async def _attempt(self, step: Callable[[], Awaitable[bool]]) -> bool:
        try:
            return await step()
        except ApiError as error:
            if error.status in (401, 403):
                # Another replica has finished, and let go.
                return True
            # An ordinary exit does not wait for an API server that is away.
            if not self._under_way:
                raise
            return False

    async def _held(self) -> list[Object]:
        """The binding, and then the operator's accounts in it."""
        binding = await self._kube.get(self._binding)
        if binding is None:
            return []
        accounts = [
            await self._kube.get(Ref.to(SERVICE_ACCOUNT, self._namespace, subject["name"]))
            for subject in binding.get("subjects") or ()
            if subject["kind"] == SERVICE_ACCOUNT.kind and subject["namespace"] == self._namespace
        ]
        return [binding, *filter(None, accounts)]

    async def _free_objects(self) -> bool:
        """One round. True once nothing of ours stands in the way of a CRD's deletion."""
        slots = asyncio.Semaphore(_AT_ONCE)

        async def free(obj: Object) -> None:
            async with slots:
                await self._strip(obj, is_ours)

        blocking: list[Object] = []
        for kind in self._kinds:
            crd = await self._kube.get(Ref.to(CRD, name=kind.crd_name), metadata_only=True)
            if crd is None or not is_terminating(crd):
                continue
            self._under_way = True
            try:
                objects = await self._kube.list(Ref.to(kind), metadata_only=True)
            except UnknownKind:
                continue
            blocking += (obj for obj in objects if any(map(is_ours, _finalizers(obj))))
        await asyncio.gather(*map(free, blocking))
        return not blocking

    async def _let_go(self) -> bool:
        held = await self._held()
        if not held:
            return True
        binding, *accounts = held
        if any(map(is_terminating, accounts)):
            # Whichever went first would take with it the means to release the other.
            await self._grant_last_right(binding, accounts)
            if not await self._strip(binding, FINALIZER.__eq__):
                return False
            for account in accounts:
                while not await self._release_account(account):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
            return True
        for obj in (*accounts, binding):
            if not await self._strip(obj, FINALIZER.__eq__):
                return False
        return True

    async def _grant_last_right(self, binding: Object, accounts: list[Object]) -> None:
        """The right to edit these accounts, in objects that are collected with the namespace."""
        namespace = await self._kube.get(Ref.to(NAMESPACE, name=self._namespace))
        if namespace is None:
            return
        owner = {"name": self._namespace, "uid": namespace["metadata"]["uid"]}
        name = f"{self._binding.name}-removal"
        common = {
            "apiVersion": f"{_RBAC}/v1",
            "metadata": {
                "name": name,
                "ownerReferences": [{"apiVersion": "v1", "kind": NAMESPACE.kind, **owner}],
            },
        }
        rule = {
            "apiGroups": [""],
            "resources": [SERVICE_ACCOUNT.plural],
            "resourceNames": [account["metadata"]["name"] for account in accounts],
            "verbs": ["get", "patch"],
        }
        role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name}
        for obj in (
            {"kind": "ClusterRole", "rules": [rule]},
            {"kind": "ClusterRoleBinding", "roleRef": role, "subjects": binding["subjects"]},
        ):
            await self._kube.apply(common | obj, manager="trimtab")

    async def _release_account(self, account: Object) -> bool:
        try:
            live = await self._kube.get(Ref.of(account))
            return live is None or await self._strip(live, FINALIZER.__eq__)
        except ApiError as error:
            # 403: the new right has not reached the authorizer. 401: another replica was faster.
            if error.status not in (401, 403):
                raise
            return error.status == 401

    async def _strip(self, obj: Object, unwanted: Callable[[str], bool]) -> bool:
        """False if the object has changed, and must be read again."""
        kept = [name for name in _finalizers(obj) if not unwanted(name)]
        try:
            if kept != _finalizers(obj):
                await self._set_finalizers(obj, kept)
        except UnknownKind:
            pass
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return error.status == 404
        return True

    async def _set_finalizers(self, obj: Object, names: list[str]) -> None:
        metadata = {"resourceVersion": obj["metadata"]["resourceVersion"], "finalizers": names}
        await self._kube.patch(Ref.of(obj), {"metadata": metadata})


def _finalizers(obj: Object) -> list[str]:
    return obj["metadata"].get("finalizers") or []

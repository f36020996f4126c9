"""The client through which the operator's code sees the base as if it were a cluster.

Reads are answered from the base. Dry runs go to the plan's own server, unless it cannot judge.
"""

from collections.abc import AsyncIterator, Collection, Mapping
from typing import Any

from trimtab.api.kinds import CRD, NAMESPACE, SERVICE_ACCOUNT
from trimtab.compat.kstatus import section
from trimtab.compat.selectors import LabelSelector
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError, NotChecked
from trimtab.kube.objects import Object, Ref, labels
from trimtab.kube.transport import Transport, forbid_writes
from trimtab.planning.inputs.onlooker import excuse_unknowns
from trimtab.planning.offline import taming
from trimtab.planning.offline.helm_view import HelmView
from trimtab.planning.offline.stored import STORAGE_CLASS, BaseObject, Stored, as_live

_NO_EXPANSION = "the storageclass that provisions the pvc must support resize"


class StandIn(Kube):
    def __init__(self, stored: Stored, helm: HelmView, *, is_remote: bool = False) -> None:
        """The objects of a cluster that ``is_remote`` would meet their namesakes in the server."""
        super().__init__(Transport(stored.writer.transport.connection, guard=forbid_writes))
        self.stored, self.is_remote = stored, is_remote
        self.discovery = stored.kinds
        self._helm = helm
        # The objects that the change itself applies anew.
        self.changed: Collection[Ref] = ()

    def as_account(self, namespace: str, name: str | None) -> Kube:
        """What an account may do in the real cluster is not known."""
        return self

    async def kubeconfig(self) -> bytes:
        return await self._helm.kubeconfig(self)

    async def read(self, path: str, query: Mapping[str, str] | None = None) -> bytes:
        return await self._helm.answer(path, self.stored)

    async def get(self, ref: Ref, *, metadata_only: bool = False) -> Object | None:
        await self.discovery.resource(ref)
        if (base := self.stored.find(ref)) is None:
            # Whoever only asks whether one of these exists is told that it does.
            supplied = metadata_only and (ref.is_a(NAMESPACE) or ref.is_a(SERVICE_ACCOUNT))
            named = {"apiVersion": ref.api_version, "kind": ref.kind}
            metadata = {"namespace": ref.namespace, "name": ref.name}
            return as_live({**named, "metadata": metadata}) if supplied else None
        if metadata_only or self.is_remote:
            return base.as_live
        live = await self.stored.live(base)
        if base.is_stored and live["apiVersion"] != ref.api_version:
            return await super().get(ref)
        return live

    async def each(self, ref: Ref, *, labels: str = "", **_: Any) -> AsyncIterator[Object]:
        for obj in _matching(self.stored.within(ref), labels):
            yield obj

    async def _call(self, method: str, ref: Ref, **request: Any) -> Object:
        if not (request.get("query") or {}).get("dryRun"):
            return await super()._call(method, ref, **request)
        body, base = request["body"], self.stored.find(ref)
        is_apply = "apply-patch" in (request.get("headers") or {}).get("Content-Type", "")
        await self._check_judgeable(ref, base, is_whole=is_apply or method == "POST")
        if ref.is_a(CRD):
            if "names" not in section(body, "spec"):
                raise NotChecked("it is compared as text")
            await self.stored.check_crd(body)
            return as_live(body)
        sent = request["body"] = taming.tamed(body, ref)
        try:
            result = await super()._call(method, ref, **request)
        except ApiError as error:
            self._excuse(error, body, base)
            raise
        if sent is not body:
            raise NotChecked("its clusterIP or IP family depends on the cluster's network")
        if base and base.refusal:
            raise NotChecked("it refuses the base's object, which is so compared as text")
        return result

    async def _check_judgeable(self, ref: Ref, base: BaseObject | None, *, is_whole: bool) -> None:
        kinds = self.stored.kinds
        if self.is_remote:
            raise NotChecked("it is for the cluster of a kubeConfig, and is compared as text")
        if why := await kinds.why_text(ref):
            raise NotChecked(why)
        if not await self.stored.serve(ref):
            raise NotChecked(f"it refuses the CRD of {ref.kind}, so this is compared as text")
        if base is None or ref.is_a(CRD):
            return
        await self.stored.live(base)
        if not base.is_stored and not is_whole:
            raise NotChecked("it does not hold the base's object, so this is compared as text")
        converts = base.written["apiVersion"] != ref.api_version and not kinds.is_built_in(ref)
        if converts and any(map(taming.has_conversion, await kinds.definitions_of(ref))):
            raise NotChecked("its new version needs a conversion webhook")

    def _excuse(self, error: ApiError, body: Object, base: BaseObject | None) -> None:
        excuse_unknowns(error, body)
        if base and base.refusal and taming.is_no_worse(error, base.refusal):
            raise NotChecked("it refuses the base's object alike, so this is compared as text")
        if taming.is_of_this_server(error):
            raise NotChecked("whether a node port is free and in range depends on the cluster")
        if _NO_EXPANSION in error.message and base:
            name = str(section(base.written, "spec").get("storageClassName"))
            own = self.stored.find(
                Ref.parse(STORAGE_CLASS.api_version, STORAGE_CLASS.kind, "", name)
            )
            if (
                own is None
                or own.written.get("allowVolumeExpansion")
                or Ref.of(own.written) in self.changed
            ):
                raise NotChecked("whether its class lets a claim grow is not known")


def _matching(objects: list[BaseObject], selector: str) -> list[Object]:
    wanted = LabelSelector.parse(selector)
    return [each.as_live for each in objects if wanted.matches(labels(each.written))]

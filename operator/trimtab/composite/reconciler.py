"""Assert and prune the children of any parent, for other people's operators."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from trimtab.composite.family import Family
from trimtab.composite.ledger import Ledger
from trimtab.composite.marks import Marks, Role
from trimtab.composite.pruning import carry_out, judge
from trimtab.composite.state import Place, Spot
from trimtab.engine.placement import locate
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.objects import Object, Ref

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient


def is_permanent_error(error: BaseException) -> bool:
    """Whether trying again is pointless until the parent or the children are changed."""
    return isinstance(error, Failure) and error.permanent


class Reconciler:
    """One pass over one parent's children. Objects are plain dicts.

    `owner` is the field manager, and must stay the same from one version of an operator to the
    next: only what it applied is ever deleted. Children get no owner reference, so call
    `reconcile([])` when the parent is deleted.
    """

    def __init__(self, api_client: "ApiClient", parent: Mapping[str, Any], owner: str) -> None:
        if not owner:
            raise ValueError("owner must name a field manager")
        kube, ref = Kube.over(api_client), Ref.of(parent)
        # Kopf's body is a view, and may be older than our own last write to it.
        identity = {key: parent[key] for key in ("apiVersion", "kind")}
        self._ledger = Ledger(kube, {**identity, "metadata": dict(parent["metadata"])})
        self._family = Family(kube, Place.LOCAL, self._ledger, Marks(ref, owner))
        self._asserted: dict[Ref, Object] | None = None
        self._incomplete = False

    async def assert_children(self, children: Iterable[Mapping[str, Any]]) -> list[Object]:
        """Record the children's kinds on the parent, apply them in order, and return them live.

        A namespace defaults to the parent's. An existing object is adopted unless it belongs to
        another parent. One child's error does not stop the others, and is raised at the end.
        """
        incomplete, self._incomplete = self._incomplete, True
        manifests = [self._checked(index, child) for index, child in enumerate(children)]
        await self._ledger.refresh()
        applied: dict[Ref, Object] = {}
        errors: list[Failure] = []
        for manifest in manifests:
            try:
                live = await self._assert(manifest, applied)
                applied[Ref.of(live)] = live
            except Failure as error:
                errors.append(error)
        if errors:
            # While any error may pass, trying again is worth it.
            raise min(errors, key=is_permanent_error)
        self._asserted = (self._asserted or {}) | applied
        self._incomplete = incomplete
        return list(applied.values())

    async def prune(self) -> None:
        """Delete every child that this Reconciler has not asserted. It does not wait for them."""
        if self._asserted is None or self._incomplete:
            raise RuntimeError("prune() needs assert_children() to have succeeded first")
        verdicts = await judge(
            [self._family],
            {(Place.LOCAL, ref) for ref in self._asserted},
            {live["metadata"]["uid"] for live in self._asserted.values()},
        )
        going = await carry_out(verdicts)
        used = {Spot.of(Place.LOCAL, ref) for ref in self._asserted}
        # Another owner with children under the same parent relies on the same record.
        left = [*verdicts.stay, *verdicts.foreign, *going, *(verdicts.release if going else ())]
        needed = used | {Spot.of(Place.LOCAL, member.ref) for member in left}
        local = {spot for spot in self._ledger.record.spots if spot.place is Place.LOCAL}
        await self._ledger.settle(used=used, empty=local - needed)

    async def reconcile(self, children: Iterable[Mapping[str, Any]]) -> list[Object]:
        """Make these the parent's only children, and return them live."""
        self._asserted, self._incomplete = None, False
        applied = await self.assert_children(children)
        await self.prune()
        return applied

    def _checked(self, index: int, child: Mapping[str, Any]) -> Object:
        metadata = child.get("metadata") if isinstance(child, Mapping) else None
        if isinstance(metadata, Mapping):
            naming = child.get("apiVersion"), child.get("kind"), metadata.get("name")
            if all(part and isinstance(part, str) for part in naming):
                return dict(child)
        cause = "needs an apiVersion, a kind and a metadata.name"
        raise Failure("Invalid", f"child {index} {cause}", permanent=True)

    async def _assert(self, manifest: Object, earlier: Mapping[Ref, Object]) -> Object:
        family = self._family
        manifest = await locate(family.kube, manifest, family.marks.parent.namespace)
        ref = Ref.of(manifest)
        if ref in earlier or ref == family.marks.parent:
            cause = "is listed twice" if ref in earlier else "is the parent itself"
            raise Failure("DuplicateObject", f"{ref} {cause}", permanent=True)
        live = await family.kube.get(ref)
        return await family.apply(family.marks.put_on(manifest, Role()), live)

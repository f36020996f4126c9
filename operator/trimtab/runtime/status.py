"""A writer's working copy of one object's status, for the length of a pass."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import orjson

from trimtab.compat.kstatus import condition
from trimtab.conditions.patching import write_status
from trimtab.errors import Failure
from trimtab.kube.client import Kube
from trimtab.kube.errors import is_transient
from trimtab.kube.objects import Object, Ref, annotations
from trimtab.runtime.cache import Cache
from trimtab.runtime.triggers import REQUESTED_AT

FOREIGN_CONDITIONS = "trimtab.dev/foreign-conditions"
_NEVER_FOREIGN = {"Ready", "Reconciling", "Stalled"}
MESSAGE_LIMIT = 8000


class Gone(Exception):
    """The object was deleted or replaced during the pass, which therefore ends."""


@dataclass(frozen=True)
class Writer:
    """One of the parties that write a kind's status."""

    # The types that the kind's other writers own.
    foreign: Collection[str] = ()
    removable: Collection[str] = ()
    # Flux's habits: a new reason or message moves the time too, and conditions are sorted.
    flux: bool = False


class Doubt:
    """A write that got no answer may have been stored, and may reach the cache only later.

    A pass in between finds its verdict there already and writes nothing, so the older one stays.
    """

    __slots__ = ("verdict",)

    def __init__(self) -> None:
        # After such a write: the writer's conditions by type, as its last pass wanted them.
        self.verdict: dict[str, Object] | None = None

    def is_borne_out(self, obj: Object | None) -> bool:
        """Whether the object says something else than the last pass did."""
        return obj is not None and any(
            condition(obj, type_).get(field) != wanted.get(field)
            for type_, wanted in (self.verdict or {}).items()
            for field in ("status", "reason")
        )


def handed_over(obj: Object) -> set[str]:
    """The types that the object's owner has given to another controller."""
    listed = annotations(obj).get(FOREIGN_CONDITIONS, "").split(",")
    return {type_.strip() for type_ in listed} - {""}


def check_handed_over(obj: Object) -> None:
    if refused := handed_over(obj) & _NEVER_FOREIGN:
        raise Failure(
            "InvalidAnnotation",
            f"{FOREIGN_CONDITIONS} cannot hand over {', '.join(sorted(refused))}",
            permanent=True,
        )


def shorten(message: str, limit: int = MESSAGE_LIMIT) -> str:
    return message if len(message) <= limit else message[: limit - 3] + "..."


class Status:
    def __init__(self, obj: Object, writer: Writer, kube: Kube, cache: Cache, doubt: Doubt) -> None:
        """`obj` is the object as the pass read it."""
        self._kube = kube
        self._cache = cache
        self._doubt = doubt
        self._own = {*_NEVER_FOREIGN, *writer.removable}
        self._request = annotations(obj).get(REQUESTED_AT)
        self._writer = writer
        self.generation = obj["metadata"].get("generation", 0)
        self._reset(obj)
        # Applied to every message, for a controller that knows of Secret values.
        self.redact: Callable[[str], str] = str

    def _reset(self, obj: Object) -> None:
        self._base = obj
        # Everything but the conditions. Assign and delete freely, then commit.
        self.fields: dict[str, Any] = orjson.loads(orjson.dumps(obj.get("status") or {}))
        listed = self.fields.pop("conditions", None) or ()
        self._conditions: dict[str, Object] = {entry["type"]: entry for entry in listed}

    def get(self, type_: str) -> Object | None:
        return self._conditions.get(type_)

    def is_true(self, type_: str) -> bool:
        return (self.get(type_) or {}).get("status") == "True"

    def set(self, type_: str, status: bool | None, reason: str, message: str) -> None:
        """None is Unknown. The condition is stamped with the generation that this pass read."""
        self._own.add(type_)
        self._conditions[type_] = {
            "type": type_,
            "status": "Unknown" if status is None else str(status),
            "reason": reason,
            "message": shorten(self.redact(message)),
            "observedGeneration": self.generation,
        }

    def remove(self, *types: str) -> None:
        for type_ in types:
            self._conditions.pop(type_, None)

    def answer_request(self) -> None:
        """Echo the reconcile request that this pass read. Do so only beside its verdict."""
        if self._request:
            self.fields["lastHandledReconcileAt"] = self._request

    async def commit(self) -> None:
        """Write what changed, if anything did. Raises Gone if the object is."""
        dropped = dict.fromkeys(self._base.get("status") or ())
        foreign = {*self._writer.foreign, *(handed_over(self._base) - _NEVER_FOREIGN)}
        verdict = {type_: self.get(type_) or {} for type_ in self._own - foreign}
        if self._doubt.verdict is not None:
            self._doubt.verdict = verdict
        try:
            written = await write_status(
                self._kube,
                self._base,
                {**dropped, **self.fields, "conditions": list(self._conditions.values())},
                foreign=foreign,
                removable=self._writer.removable,
                flux=self._writer.flux,
                newest=self._cache.get(Ref.of(self._base)),
            )
        except Failure as failure:
            if is_transient(failure):
                self._doubt.verdict = verdict
            raise
        if written is None:
            raise Gone
        self._cache.refresh(written)
        self._reset(written)

"""Compares a cache with the server, and repairs what its watch did not deliver.

A watch never reports a deletion from before its last listing, and a restored etcd takes versions
backwards. Nothing is changed on the word of the listing alone: each difference is read again,
and is left to the watch if that moves the entry first.
"""

import asyncio
import contextlib
import time
from dataclasses import replace

from trimtab.kube.client import Kube
from trimtab.kube.errors import UnknownKind
from trimtab.kube.objects import Object, Ref
from trimtab.runtime.cache import Cache

# A watch that has been silent for this long is not merely behind.
_PATIENCE = 3.0
_LONGEST_LAG = 30.0
# Past this many, one listing is cheaper than a request for each.
_READ_SINGLY = 20


async def sweep(kube: Kube, cache: Cache, namespace: str = "", labels: str = "") -> bool:
    """Afterwards the cache is at least as new as the server was at the call.

    Returns whether the watch can still be trusted: it missed nothing but deletions, and will not.
    """
    scope = Ref.to(cache.kind, namespace)
    restored = await _is_ahead(kube, scope, cache.watched_from)
    before = {Ref.of(obj): obj for obj in cache}
    listed = await _versions(kube, scope, labels)

    def differs(ref: Ref) -> bool:
        held, version = _version(cache.get(ref)), listed.get(ref)
        if cache.get(ref) is before.get(ref) or held is None or version is None:
            return held != version
        return int(held) < int(version)

    suspects = set(filter(differs, before.keys() | listed.keys()))
    began = time.monotonic()
    while not suspects.isdisjoint(listed) and _worth_waiting(cache, began):
        await asyncio.sleep(0.1)
        suspects = set(filter(differs, suspects))
    differing = {ref: cache.get(ref) for ref in suspects}
    trusted = True
    for ref, live in (await _read(kube, scope, labels, suspects)).items():
        held = differing[ref]
        if cache.get(ref) is not held or _version(live) == _version(held):
            continue
        if live is not None:
            trusted = False
            cache.put(live, force=True)
        elif held is not None:
            cache.remove(held)
    if restored:
        cache.forget_versions()
    return trusted and not restored


async def reread(kube: Kube, cache: Cache, namespace: str = "", labels: str = "") -> None:
    """Replace the entries that seem current. A restored etcd gives out the same versions again."""
    with contextlib.suppress(UnknownKind):
        async for live in kube.each(Ref.to(cache.kind, namespace), labels=labels):
            if _version(cache.get(Ref.of(live))) == _version(live):
                cache.put(live, force=True)


def _version(obj: Object | None) -> str | None:
    return obj["metadata"]["resourceVersion"] if obj else None


def _worth_waiting(cache: Cache, began: float) -> bool:
    now = time.monotonic()
    return now < max(began, cache.heard_at) + _PATIENCE and now < began + _LONGEST_LAG


async def _is_ahead(kube: Kube, scope: Ref, version: int) -> bool:
    """The server accepts a watch from a version that it has not reached, and sends nothing."""
    try:
        return version > 0 and version > int(await kube.current_version(scope))
    except UnknownKind:
        return False


async def _versions(kube: Kube, scope: Ref, labels: str) -> dict[Ref, str]:
    try:
        return {
            Ref.of(obj): obj["metadata"]["resourceVersion"]
            async for obj in kube.each(scope, labels=labels, metadata_only=True)
        }
    except UnknownKind:
        return {}


async def _read(kube: Kube, scope: Ref, labels: str, refs: set[Ref]) -> dict[Ref, Object | None]:
    # A list of one name is a GET for which the server also applies the label selector.
    requests = [
        (replace(scope, namespace=ref.namespace), f"metadata.name={ref.name}") for ref in refs
    ]
    found: dict[Ref, Object | None] = dict.fromkeys(refs)
    try:
        for where, fields in requests if len(refs) <= _READ_SINGLY else [(scope, "")]:
            async for obj in kube.each(where, labels=labels, fields=fields):
                if (ref := Ref.of(obj)) in refs:
                    found[ref] = obj
    except UnknownKind:
        return dict.fromkeys(refs)
    return found

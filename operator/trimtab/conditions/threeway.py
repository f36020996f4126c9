"""The three-way merge of conditions. Pure: it neither changes its inputs nor shares them."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from datetime import datetime
from typing import Any

from trimtab.compat.times import timestamp

Condition = Mapping[str, Any]

_FIRST = {"Stalled": 0, "Reconciling": 1, "Ready": 2}


def merge(
    live: Iterable[Condition] | None,
    base: Iterable[Condition] | None,
    desired: Iterable[Condition] | None,
    *,
    foreign: Collection[str] = (),
    removable: Collection[str] = (),
    now: datetime | str | None = None,
) -> list[dict[str, Any]]:
    """Carry a writer's changes, from ``base`` to ``desired``, over to ``live``.

    ``base`` is what the writer first read and ``live`` is what the server holds now. Types in
    ``foreign`` are never touched. A type that ``desired`` lacks is left alone, unless it is
    ``removable`` and nobody rewrote it meanwhile. ``now`` stamps the transitions.
    """
    return merge_with_habits(live, base, desired, foreign, removable, now, flux=False)


def merge_with_habits(
    live: Iterable[Condition] | None,
    base: Iterable[Condition] | None,
    desired: Iterable[Condition] | None,
    foreign: Collection[str],
    removable: Collection[str],
    now: datetime | str | None,
    *,
    flux: bool,
) -> list[dict[str, Any]]:
    """With ``flux``, a new reason or message also moves the time, and the result is sorted."""
    if isinstance(foreign, str) or isinstance(removable, str):
        raise TypeError("foreign and removable are collections of types, not one string")
    stamp = now if isinstance(now, str) else timestamp(now)
    result, read, wanted = _by_type(live), _by_type(base), _by_type(desired)

    for type_ in removable:
        dropped = type_ in read and type_ not in wanted and type_ not in foreign
        if dropped and _equal(result.get(type_), read[type_]):
            del result[type_]

    for type_, want in wanted.items():
        held, was = result.get(type_), read.get(type_)
        if type_ in foreign or _equal(want, was):
            continue
        # A newer verdict stands. One that the writer had read does not: after a restore from
        # backup, generations start again and the status must stay writable.
        if held and not _equal(held, was) and _generation(held) > _generation(want):
            continue
        compared = ("status", "reason", "message") if flux else ("status",)
        since = held.get("lastTransitionTime") if held and _equal(held, want, compared) else None
        result[type_] = {**want, "lastTransitionTime": since or stamp}

    merged = [deepcopy(dict(entry)) for entry in result.values()]
    if flux:
        merged.sort(key=lambda entry: (_FIRST.get(entry["type"], len(_FIRST)), entry["type"]))
    return merged


def _by_type(conditions: Iterable[Condition] | None) -> dict[str, Condition]:
    indexed: dict[str, Condition] = {}
    for entry in conditions or ():
        if not isinstance(entry, Mapping) or not entry.get("type"):
            raise ValueError(f"a condition must be a mapping with a type, not {entry!r}")
        indexed.setdefault(entry["type"], entry)
    return indexed


def _equal(
    left: Condition | None,
    right: Condition | None,
    keys: Iterable[str] = ("status", "reason", "message", "observedGeneration"),
) -> bool:
    if left is None or right is None:
        return False
    # Go omits zero values, so absent, empty and 0 are one thing.
    return all((left.get(key) or None) == (right.get(key) or None) for key in keys)


def _generation(entry: Condition) -> int:
    return int(entry.get("observedGeneration") or 0)

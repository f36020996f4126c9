"""Whether a server-side apply is sure to change nothing, told from the live object alone."""

from typing import Any

import orjson

from trimtab.kube.objects import Object


def is_in_place(live: Object, wanted: Object, manager: str) -> bool:
    """The object has all that is wanted, the manager owns no more, and nobody else owns any."""
    entries = live["metadata"].get("managedFields") or ()
    match [entry for entry in entries if entry.get("subresource") != "status"]:
        case [{"operation": "Apply", "manager": name, "fieldsV1": fields}] if name == manager:
            return _holds(live, wanted) and _owns_only(fields, live, wanted)
    return False


def _holds(live: Any, wanted: Any) -> bool:
    """Beside what is wanted, a mapping may have what the server has filled in."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return all(key in live and _holds(live[key], value) for key, value in wanted.items())
    if isinstance(live, list) and isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(_holds, live, wanted))
    return type(live) is type(wanted) and live == wanted


def _owns_only(fields: Object, live: Any, wanted: Any) -> bool:
    if not fields:
        # It is owned as a whole, and an apply would replace it as a whole.
        return bool(live == wanted)
    for step, inner in fields.items():
        kind, _, name = step.partition(":")
        if kind == "f":
            places: list[Any] = [name] if isinstance(wanted, dict) and name in wanted else []
        elif kind == "k":
            key = orjson.loads(name)
            places = [index for index, item in enumerate(live) if _holds(item, key)]
        else:
            # The node itself, or a member of a set. Both are as wanted already.
            continue
        if len(places) != 1 or not _owns_only(inner, live[places[0]], wanted[places[0]]):
            return False
    return True

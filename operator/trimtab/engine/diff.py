"""How two states of one object differ, field by field."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

from trimtab.compat.mergepatch import same
from trimtab.kube.objects import Object

_UNCOMPARED = {"apiVersion", "kind", "metadata", "status"}


@dataclass(frozen=True)
class Difference:
    """One step of a JSON patch. The values may be a Secret's."""

    op: Literal["add", "remove", "replace"]
    path: str
    old: Any = field(default=None, repr=False)
    new: Any = field(default=None, repr=False)

    @property
    def keys(self) -> list[str]:
        return [key.replace("~1", "/").replace("~0", "~") for key in self.path.split("/")[1:]]

    def as_patch(self) -> Object:
        step = {"op": self.op, "path": self.path}
        return step if self.op == "remove" else {**step, "value": self.new}


def differences(live: Object, wanted: Object, ignore: Iterable[str] = ()) -> list[Difference]:
    """From live to wanted, apart from status, the server's own metadata and ignored pointers."""
    return list(_compare(_comparable(live), _comparable(wanted), "", frozenset(ignore)))


def patched(obj: Object, changes: Iterable[Difference]) -> Object:
    """A copy of the object with these differences applied."""
    result = deepcopy(obj)
    for change in changes:
        *way, last = change.keys
        parent: Any = result
        for key in way:
            parent = parent[int(key) if isinstance(parent, list) else key]
        if change.op == "remove":
            del parent[int(last) if isinstance(parent, list) else last]
        elif isinstance(parent, list):
            index = len(parent) if last == "-" else int(last)
            parent[index : index + (change.op == "replace")] = [change.new]
        else:
            parent[last] = change.new
    return result


def _comparable(obj: Object) -> Object:
    metadata = {
        key: obj["metadata"][key] for key in ("labels", "annotations") if key in obj["metadata"]
    }
    return {"metadata": metadata} | {k: v for k, v in obj.items() if k not in _UNCOMPARED}


def _compare(old: Any, new: Any, path: str, ignore: frozenset[str]) -> Iterator[Difference]:
    if path in ignore or same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        shared = [(key, old[key], new[key]) for key in new if key in old]
        removed = [(key, old[key]) for key in old if key not in new]
        added = [(key, new[key]) for key in new if key not in old]
    elif isinstance(old, list) and isinstance(new, list):
        shared = [(str(index), *pair) for index, pair in enumerate(zip(old, new, strict=False))]
        # From the end, so that each index is still true when its step is applied.
        removed = [(str(index), old[index]) for index in reversed(range(len(new), len(old)))]
        added = [(str(index), new[index]) for index in range(len(old), len(new))]
    else:
        yield Difference("replace", path, old, new)
        return
    for key, before, after in shared:
        yield from _compare(before, after, _child(path, key), ignore)
    for key, value in removed:
        if _counts(value, _child(path, key), ignore):
            yield Difference("remove", _child(path, key), old=value)
    for key, value in added:
        if _counts(value, _child(path, key), ignore):
            yield Difference("add", _child(path, key), new=value)


def _counts(value: Any, path: str, ignore: frozenset[str]) -> bool:
    """Whether any of a value lies outside the ignored pointers."""
    if path in ignore:
        return False
    if not isinstance(value, dict) or not value:
        return True
    return any(_counts(inner, _child(path, key), ignore) for key, inner in value.items())


def _child(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"

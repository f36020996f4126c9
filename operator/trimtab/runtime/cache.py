"""The newest known state of every object of one kind.

An entry goes back in time only when forced, and a late event for an old UID never evicts its
successor. Entries are shared: read them, and copy before changing.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from trimtab.api.kinds import Kind
from trimtab.kube.objects import Object, Ref
from trimtab.readers.flux import FLUX_ENTRY, is_run_by_flux

# Told the old and the new state. None is absence.
Listener = Callable[[Object | None, Object | None], None]

_REMEMBERED_REMOVALS = 2000
_LONGEST_SHARED = 100


class Cache:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        # When its watch last delivered anything, on the monotonic clock.
        self.heard_at = 0.0
        # The resource version from which its watch last asked to go on.
        self.watched_from = 0
        self._objects: dict[Ref, Object] = {}
        self._listeners: dict[Ref, dict[Listener, None]] = {}
        # We can learn of a removal before the watch has delivered the states that led to it.
        self._removed: dict[Ref, int] = {}

    def __len__(self) -> int:
        return len(self._objects)

    def __iter__(self) -> Iterator[Object]:
        return iter(list(self._objects.values()))

    def get(self, ref: Ref) -> Object | None:
        return self._objects.get(ref)

    def put(self, obj: Object, *, force: bool = False) -> None:
        """Take a state from a list or a watch. ``force`` takes an older one, as after a restore."""
        ref = Ref.of(obj)
        old = self._objects.get(ref)
        if not force and _version(obj) <= (_version(old) if old else self._removed.get(ref, 0)):
            return
        self._removed.pop(ref, None)
        metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
        if is_run_by_flux(obj):
            metadata["managedFields"] = [FLUX_ENTRY]
        new = _compact({**obj, "metadata": metadata})
        self._objects[Ref.of(new)] = new
        self._tell(ref, old, new)

    def refresh(self, obj: Object) -> None:
        """Take the answer to our own write, unless the object's deletion overtook it."""
        if self._holds(obj):
            self.put(obj)

    def remove(self, obj: Object) -> None:
        if self._holds(obj):
            ref = Ref.of(obj)
            old = self._objects.pop(ref)
            self._removed[ref] = max(_version(old), _version(obj))
            if len(self._removed) > _REMEMBERED_REMOVALS:
                del self._removed[next(iter(self._removed))]
            self._tell(ref, old, None)

    def forget_versions(self) -> None:
        """A restore gives them out again. Call this once the entries are true."""
        self.watched_from = 0
        self._removed.clear()

    def listen(self, ref: Ref, listener: Listener) -> "Listening":
        """Hear of one object or, with no name in ref, of all in its namespace or in the cache."""
        self._listeners.setdefault(ref, {})[listener] = None
        return Listening(self, ref, listener)

    def _holds(self, obj: Object) -> bool:
        held = self._objects.get(Ref.of(obj))
        return held is not None and held["metadata"]["uid"] == obj["metadata"]["uid"]

    def _tell(self, ref: Ref, old: Object | None, new: Object | None) -> None:
        for scope in dict.fromkeys((Ref.to(self.kind), Ref.to(self.kind, ref.namespace), ref)):
            for listener in list(self._listeners.get(scope, ())):
                listener(old, new)


class Listening:
    __slots__ = ("_listener", "_listeners", "_ref")

    def __init__(self, cache: Cache, ref: Ref, listener: Listener) -> None:
        self._listeners = cache._listeners
        self._ref = ref
        self._listener = listener

    def cancel(self) -> None:
        del self._listeners[self._ref][self._listener]
        if not self._listeners[self._ref]:
            del self._listeners[self._ref]


def went_back(old: Object, new: Object) -> bool:
    """Whether a restore has put `new` in the place of `old`."""
    return _version(new) <= _version(old) and new != old


def _compact(value: Any, depth: int = 6) -> Any:
    """A copy that shares its keys and common words with the other entries."""
    if type(value) is str:
        return _shared(value) if len(value) <= _LONGEST_SHARED else value
    if depth and type(value) is dict:
        return {_shared(key): _compact(each, depth - 1) for key, each in value.items()}
    if depth and type(value) is list:
        return [_compact(each, depth - 1) for each in value]
    return value


@functools.lru_cache(maxsize=4096)
def _shared(text: str) -> str:
    # What `sys.intern` takes, Python 3.12 never frees.
    return text


def _version(obj: Object) -> int:
    # Kubernetes guarantees that the versions of one resource type compare as integers.
    return int(obj["metadata"]["resourceVersion"])

"""Which changes to an object call for a pass. Our own status writes never do."""

from collections.abc import Callable

from trimtab.kube.objects import Object, annotations

REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"

# Picks the part of an object that matters. A pass starts when that part changes.
Aspect = Callable[[Object], object]


def intent(obj: Object) -> object:
    """What a user asks for: the spec, a deletion, and the annotations that steer us."""
    metadata = obj["metadata"]
    steering = {
        key: value
        for key, value in annotations(obj).items()
        if key.startswith(("reconcile.fluxcd.io/", "trimtab.dev/"))
        and key != "trimtab.dev/composite-state"
    }
    return metadata["uid"], metadata.get("generation"), metadata.get("deletionTimestamp"), steering


def any_change(obj: Object) -> object:
    return obj["metadata"]["resourceVersion"]


def differs(aspect: Aspect, old: Object | None, new: Object | None) -> bool:
    if old is None or new is None:
        return old is not new
    return aspect(old) != aspect(new)

"""Deleting. An object goes only in the very state in which it was found to be ours."""

from collections.abc import Callable, Iterable

from trimtab.api.kinds import CRD, NAMESPACE
from trimtab.engine.placement import find
from trimtab.kube.client import Kube
from trimtab.kube.errors import ApiError, UnknownKind
from trimtab.kube.objects import Object, Ref, is_terminating

_TRIES = 8


async def delete_if(
    kube: Kube,
    ref: Ref,
    condition: Callable[[Object], bool],
    *,
    propagation: str = "Background",
    dry_run: bool = False,
) -> Object | None:
    """Delete the object if its live metadata meets the condition.

    Returns the metadata of an object that is now gone or going, and otherwise None.
    """
    tries = 0
    while (live := await find(kube, ref, metadata_only=True)) and condition(live):
        if dry_run or is_terminating(live):
            return live
        metadata = live["metadata"]
        try:
            await kube.delete(
                Ref.of(live),
                uid=metadata["uid"],
                version=metadata["resourceVersion"],
                propagation=propagation,
            )
        except UnknownKind:
            return None
        except ApiError as error:
            tries += 1
            if error.status != 409 or tries == _TRIES:
                raise
        else:
            return live
    return None


async def sheltered(kube: Kube, ref: Ref, survivors: Iterable[Ref]) -> Ref | None:
    """One of the survivors that would go with this Namespace or CRD, if there is any."""
    if ref.is_a(NAMESPACE):
        return next((each for each in survivors if each.namespace == ref.name), None)
    if ref.is_a(CRD):
        plural, _, group = ref.name.partition(".")
        for each in survivors:
            served = await kube.discovery.served(each) if each.group == group else None
            if served and (await kube.discovery.resource(served)).plural == plural:
                return each
    return None

"""Who owns a live object, by the marks that it bears, and whether one owner may delete it. Pure.

An object can have several owners, since none of them removes another's marks when it takes the
object. It may be deleted only by an owner that has no rival.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from trimtab.api.kinds import SECRET
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, annotations, labels

RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
ORIGIN_NAME = "helm.toolkit.fluxcd.io/name"
ORIGIN_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
# A label with a hash of the parent, and an annotation with its name.
PARENT = "trimtab.dev/composite-parent"
# Helm's marks have room for one release. This lists those that they named before, as
# "NAMESPACE/NAME", separated by commas. It is a stored format.
TAKEN_FROM = "trimtab.dev/taken-from"
# On a child that a parent has let go of under `prune: Keep`: that parent's name.
KEPT_BY = "trimtab.dev/kept-by"
RECORD_PREFIX = "sh.helm.release.v1."

_KUSTOMIZATION_NAME = "kustomize.toolkit.fluxcd.io/name"
_KUSTOMIZATION_NAMESPACE = "kustomize.toolkit.fluxcd.io/namespace"
_RESOURCE_POLICY = "helm.sh/resource-policy"


class OwnerKind(StrEnum):
    RELEASE = "the release"
    HISTORY = "the history of the release"
    PARENT = "the parent"
    KUSTOMIZATION = "the Kustomization"
    HELM_RELEASE = "the HelmRelease"


@dataclass(frozen=True)
class Owner:
    kind: OwnerKind
    # "namespace/name" or, for a parent, the hash in its label.
    id: str
    # What to call it, where the id says nothing to a reader.
    title: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self.title or f"{self.kind} {self.id}"


def owners_of(live: Object) -> list[Owner]:
    """Everybody whose marks the object bears, the most telling first."""
    found, noted, ref = labels(live), annotations(live), Ref.of(live)
    owners = [*filter(None, [marked_release(live)]), *displaced_releases(live)]
    if ref.is_a(SECRET) and ref.name.startswith(RECORD_PREFIX) and found.get("owner") == "helm":
        owners.append(Owner(OwnerKind.HISTORY, f"{ref.namespace}/{found.get('name')}"))
    if PARENT in found:
        owners.append(Owner(OwnerKind.PARENT, found[PARENT], noted.get(PARENT, "another parent")))
    for kind, namespace, name in (
        (OwnerKind.KUSTOMIZATION, _KUSTOMIZATION_NAMESPACE, _KUSTOMIZATION_NAME),
        (OwnerKind.HELM_RELEASE, ORIGIN_NAMESPACE, ORIGIN_NAME),
    ):
        if name in found:
            owners.append(Owner(kind, f"{found.get(namespace, '')}/{found[name]}"))
    return list(dict.fromkeys(owners))


def marked_release(live: Object) -> Owner | None:
    """The release that Helm's own marks name, which is the one that applied the object last."""
    noted = annotations(live)
    name, namespace = noted.get(RELEASE_NAME), noted.get(RELEASE_NAMESPACE, "")
    return Owner(OwnerKind.RELEASE, f"{namespace}/{name}") if name else None


class NamedParent(NamedTuple):
    kind: str
    # Empty for a cluster-scoped parent.
    namespace: str
    name: str


def named_parent(obj: Object) -> NamedParent | None:
    """The parent that a child's annotation names, which does not say its API group."""
    match annotations(obj).get(PARENT, "").split("/"):
        case [kind, name]:
            return NamedParent(kind, "", name)
        case [kind, namespace, name]:
            return NamedParent(kind, namespace, name)
    return None


def displaced_releases(live: Object) -> list[Owner]:
    """The releases that the object was taken from and that have not dropped it, latest first."""
    listed = str(annotations(live).get(TAKEN_FROM) or "").split(",")
    return [Owner(OwnerKind.RELEASE, each) for each in listed if "/" in each]


def is_kept(obj: Object) -> bool:
    return str(annotations(obj).get(_RESOURCE_POLICY, "")).strip().lower() == "keep"


class Cause(Enum):
    KEPT = auto()
    # Another owner has it, instead of the one that asks or beside it.
    TAKEN = auto()
    UNMARKED = auto()
    # It is a Namespace or a CRD, and something that must stay would go with it.
    INHABITED = auto()
    # It was there before the revision that is being undone.
    FOUND = auto()
    # It is no longer in the state for which its deletion was decided.
    CHANGED = auto()


@dataclass(frozen=True)
class Spared:
    """Why an object is not deleted."""

    cause: Cause
    # The other owner, or the object that would go with it.
    by: Owner | Ref | None = None

    def __str__(self) -> str:
        return {
            Cause.KEPT: "its resource policy is keep",
            Cause.TAKEN: f"it belongs to {self.by}",
            Cause.UNMARKED: "it does not bear our marks",
            Cause.INHABITED: f"{self.by} would go with it",
            Cause.FOUND: "it was there before the revision that failed",
            Cause.CHANGED: "it has changed meanwhile",
        }[self.cause]


@dataclass(frozen=True)
class Claim:
    """The grounds on which somebody asks to delete an object."""

    # Whose marks the object must bear. None for a hook, which Helm does not mark.
    owner: Owner | None
    # Those who are no rivals: the same owner under its other names, and those that are gone.
    allies: frozenset[Owner] = frozenset()
    despite_keep: bool = False

    def allowing(self, owners: Iterable[Owner]) -> "Claim":
        return replace(self, allies=self.allies.union(owners))

    def rivals(self, live: Object) -> list[Owner]:
        return [each for each in owners_of(live) if each != self.owner and each not in self.allies]

    def obstacle(self, live: Object) -> Spared | None:
        """What the object's own marks say against its deletion, if anything."""
        if is_kept(live) and not self.despite_keep:
            return Spared(Cause.KEPT)
        if rivals := self.rivals(live):
            return Spared(Cause.TAKEN, rivals[0])
        if self.owner and self.owner not in owners_of(live):
            return Spared(Cause.UNMARKED)
        return None


def not_replaced(ref: Ref, spared: Spared) -> Failure:
    """The failure of a change that needs a new object, where the old one must stay."""
    message = f"{ref} has an immutable field that changes, and cannot be replaced, because {spared}"
    return Failure("OwnershipConflict", message)

"""A release as its actions see it: where it lives, who acts for it, and what is its own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from trimtab.engine.apply import Applier
from trimtab.engine.delete import delete_if, sheltered
from trimtab.engine.health import Judge
from trimtab.engine.placement import definitions, locate, locate_stored
from trimtab.engine.tasks import each
from trimtab.engine.wait import Sleep, plain_sleep
from trimtab.kube.client import Kube
from trimtab.kube.objects import Object, Ref, annotations, labels, with_metadata
from trimtab.releases.history import History
from trimtab.releases.record import Note, Record
from trimtab.render.manifests import read_manifest, uninstall_rank

# Flux's name, so that neither sees the other as a stranger to its fields.
MANAGER = "helm-controller"
ORIGIN_NAME = "helm.toolkit.fluxcd.io/name"
ORIGIN_NAMESPACE = "helm.toolkit.fluxcd.io/namespace"
_MANAGED_BY = {"app.kubernetes.io/managed-by": "Helm"}
_RELEASE_NAME = "meta.helm.sh/release-name"
_RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
# Labels with which a controller claims an object, leaving Helm's marks in place.
_CLAIMS = (
    ORIGIN_NAME,
    ORIGIN_NAMESPACE,
    "kustomize.toolkit.fluxcd.io/name",
    "trimtab.dev/composite-parent",
)


@dataclass(frozen=True, kw_only=True)
class Conduct:
    """How one action is to be carried out."""

    timeout: float = 300.0
    hooks: bool = True
    wait: bool = True
    judge: Judge = field(default_factory=Judge)
    validate: bool = True
    take_ownership: bool = True
    force: bool = False
    recreate: bool = False
    cleanup_on_fail: bool = False
    max_history: int = 0
    keep_history: bool = False
    propagation: str = "Background"


@dataclass(frozen=True, kw_only=True)
class Release:
    kube: Kube
    # The namespace of its objects. That of its records is the history's.
    namespace: str
    history: History
    # The object that it belongs to.
    owner: Ref
    owner_uid: str = ""
    sleep: Sleep = plain_sleep
    # Told a reason and a message for what deserves a warning but fails nothing.
    warn: Callable[[str, str], None] = lambda reason, message: None
    # Takes Secret values out of an error before it is stored.
    redact: Callable[[str], str] = str

    @property
    def name(self) -> str:
        return self.history.name

    @property
    def owner_id(self) -> str:
        return f"{self.owner.namespace}/{self.owner.name}"

    @property
    def origin(self) -> dict[str, str]:
        return {ORIGIN_NAME: self.owner.name, ORIGIN_NAMESPACE: self.owner.namespace}

    def note_on(self, record: Record | None) -> Note | None:
        """The record's note, if this release's owner is who last wrote it."""
        if record is None or record.data.get("namespace") != self.namespace:
            return None
        return record.note if record.note and record.note.owner == self.owner_id else None

    def applier(self, conduct: Conduct, *, server_side: bool) -> Applier:
        return Applier(
            self.kube,
            MANAGER,
            warn=partial(self.warn, "ApplyWarning"),
            predecessor=_is_helm,
            server_side=server_side,
            force=conduct.force,
            validate=conduct.validate,
        )

    def marked(self, obj: Object) -> Object:
        """The object with Helm's marks of ownership, which no stored manifest has."""
        marks = {_RELEASE_NAME: self.name, _RELEASE_NAMESPACE: self.namespace}
        return with_metadata(obj, labels=_MANAGED_BY, annotations=marks)

    def bears_marks(self, live: Object) -> bool:
        return _marked_for(live) == (self.namespace, self.name)

    def may_adopt(self, live: Object) -> bool:
        """Helm's test, for when ownership is not simply taken."""
        return self.bears_marks(live) and _MANAGED_BY.items() <= labels(live).items()

    def other_release(self, live: Object) -> str | None:
        """The other Helm release that the object is marked for, if any."""
        namespace, name = _marked_for(live)
        return f"{namespace}/{name}" if name and not self.bears_marks(live) else None

    def owns(self, live: Object, applied: Object) -> bool:
        """Whether what we applied is still ours, with no other owner's claim on it."""
        found = labels(live)
        return self.bears_marks(live) and all(
            found.get(claim) in (None, labels(applied).get(claim), self.origin.get(claim))
            for claim in _CLAIMS
        )

    async def locate_new(self, objects: list[Object], earlier: Iterable[Object]) -> list[Object]:
        """Objects that are about to be applied, whose kinds must be served or come with them."""
        coming = definitions([*earlier, *objects])
        return [await locate(self.kube, obj, self.namespace, coming) for obj in objects]

    async def objects_of(self, record: Record) -> list[Object]:
        """A stored revision's objects, without those whose kind no longer exists."""
        if record.objects is None:
            parsed = await read_manifest(record.data.get("manifest") or "")
            record.objects = await locate_stored(self.kube, parsed, self.namespace)
        return record.objects

    async def standing_objects(self, before: int | None = None) -> dict[Ref, Object]:
        """Everything that may be live, including what only a failed revision made."""
        standing = {}
        for version in self.history.standing(before):
            for obj in await self.objects_of(await self.history.load(version)):
                standing[Ref.of(obj)] = obj
        return standing

    async def remove(
        self,
        objects: Iterable[Object],
        survivors: Iterable[Ref],
        propagation: str = "Background",
        *,
        dry_run: bool = False,
    ) -> list[Object]:
        """Delete those of the objects that are still ours and not kept, in Helm's order.

        Returns the ones now gone or going. Nothing goes that would take a survivor with it.
        """
        staying = list(survivors)
        going: list[Object] = []
        by_kind: dict[str, list[Object]] = {}
        for obj in objects:
            by_kind.setdefault(obj["kind"], []).append(obj)

        async def one(obj: Object) -> Object | None:
            ref = Ref.of(obj)
            if inside := await sheltered(self.kube, ref, staying):
                self.warn("ObjectLeft", f"{ref} was left, because {inside} would go with it")
                return None

            def deletable(live: Object) -> bool:
                if is_kept(obj) or is_kept(live):
                    staying.append(ref)
                elif self.owns(live, obj):
                    return True
                else:
                    staying.append(ref)
                    self.warn("ObjectLeft", f"{ref} was left, because it is no longer ours")
                return False

            return await delete_if(
                self.kube, ref, deletable, propagation=propagation, dry_run=dry_run
            )

        # Last come the kinds that take others with them, once it is known what stays.
        last = ("CustomResourceDefinition", "Namespace")
        for kind in sorted(by_kind, key=lambda kind: (kind in last, uninstall_rank(kind))):
            going += filter(None, await each(by_kind[kind], one))
        return going


def is_kept(obj: Object) -> bool:
    return str(annotations(obj).get("helm.sh/resource-policy", "")).strip().lower() == "keep"


def _marked_for(live: Object) -> tuple[str | None, str | None]:
    return annotations(live).get(_RELEASE_NAMESPACE), annotations(live).get(_RELEASE_NAME)


def _is_helm(entry: Object) -> bool:
    """Whether a field manager is some Helm: every program that embeds one has its own name."""
    manager = entry.get("manager", "")
    fields = ((entry.get("fieldsV1") or {}).get("f:metadata") or {}).get("f:annotations") or {}
    # kubectl sets the marks when a user prepares an object for adoption.
    return manager == "helm" or (
        f"f:{_RELEASE_NAME}" in fields and not manager.startswith("kubectl")
    )

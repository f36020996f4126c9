"""A Secret of the cluster goes only where the cluster's own sources already send it.

The files of a plan may be a pull request that nobody has read yet.
"""

from contextlib import suppress
from dataclasses import dataclass

from trimtab.api import kinds
from trimtab.artifacts import web
from trimtab.errors import Failure
from trimtab.kube.errors import UnknownKind
from trimtab.kube.objects import Object, Ref
from trimtab.planning.view import Read, View

_SIGNING_IN = (kinds.HELM_REPOSITORY, kinds.OCI_REPOSITORY, kinds.GIT_REPOSITORY)
_SECRET_FIELDS = ("secretRef", "certSecretRef", "proxySecretRef")
_LENIENCIES = ("insecure", "passCredentials")


class NotLent(Failure):
    """The plan is refused, though the operator would fetch."""


@dataclass(frozen=True, repr=False)
class _Use:
    """The Secrets that a source signs in with, and all that decides who gets to see them."""

    secrets: frozenset[Ref]
    origin: object
    proxy: object
    leniencies: frozenset[str]

    def allows(self, secret: Ref, other: "_Use") -> bool:
        same_way = (self.origin, self.proxy) == (other.origin, other.proxy)
        return secret in self.secrets and same_way and other.leniencies <= self.leniencies


async def check_lending(view: View, source: Object) -> None:
    ref = Ref.of(source)
    if not view.documents or not any(map(ref.is_a, _SIGNING_IN)):
        return
    use = await _use(source, view.read)
    for secret in sorted(use.secrets):
        if await view.borrows(secret) and not await _has_precedent(view, ref, secret, use):
            raise NotLent(
                "SourceNotReady",
                f"{ref} would send the cluster's {secret} to a server, or in a way, that no "
                "source in the cluster does. If that is meant, put the Secret in the files, "
                "with all of its keys and not encrypted, or apply the source first",
            )


async def _has_precedent(view: View, ref: Ref, secret: Ref, use: _Use) -> bool:
    # The source itself comes first, since that needs no right to list.
    if (live := await view.live(ref)) and (await _use(live, view.live)).allows(secret, use):
        return True
    for kind in _SIGNING_IN:
        with suppress(UnknownKind):
            for other in await view.kube.list(Ref.to(kind, ref.namespace)):
                if (await _use(other, view.live)).allows(secret, use):
                    return True
    return False


async def _use(source: Object, read: Read) -> _Use:
    spec, namespace = source["spec"], source["metadata"]["namespace"]
    named = [spec.get(field) or {} for field in _SECRET_FIELDS]
    if account := spec.get("serviceAccountName"):
        found = await read(Ref.to(kinds.SERVICE_ACCOUNT, namespace, account))
        named += (found or {}).get("imagePullSecrets") or ()
    proxy = None
    if name := (spec.get("proxySecretRef") or {}).get("name"):
        proxy = (await read(Ref.to(kinds.SECRET, namespace, name)) or {}).get("data")
    return _Use(
        frozenset(Ref.to(kinds.SECRET, namespace, n["name"]) for n in named if n.get("name")),
        _origin(spec.get("url", "")),
        proxy,
        frozenset(field for field in _LENIENCIES if spec.get(field)),
    )


def _origin(text: str) -> object:
    try:
        url = web.parse_url(text, "http", "https", "oci", "ssh")
    except Failure:
        return text
    return url.scheme, url.host, url.port

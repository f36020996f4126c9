"""Two HelmReleases for one release, as in a rename. One of them writes, and the last removes."""

from trimtab.api.helmrelease import HelmReleaseSpec
from trimtab.api.kinds import HELM_RELEASE
from trimtab.controllers.helmrelease.inputs import Waiting
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, is_terminating
from trimtab.releases.record import Record
from trimtab.releases.release import Release
from trimtab.runtime.turn import Turn

# So much of a release's name survives its shortening.
_PREFIX = 40


async def check_unclaimed(turn: Turn, release: Release, latest: Record | None) -> None:
    """Raises while another may write to the release: whoever wrote last, or else had it first."""
    if latest is None or release.note_on(latest):
        return
    writer = _writer(latest)
    for other in await _namesakes(turn, release, writer):
        had_it_first = _stands_for(other, release) and (
            not _stands_for(turn.obj, release) or _seniority(other) < _seniority(turn.obj)
        )
        if not other["spec"].get("suspend") and (Ref.of(other) == writer or had_it_first):
            turn.follow(Ref.of(other))
            message = (
                f"release {release.namespace}/{release.name} belongs to {Ref.of(other)}: "
                "delete or suspend that, or set another releaseName"
            )
            raise Waiting("ReleaseConflict", message, failing=True)


async def why_to_leave(turn: Turn, release: Release, latest: Record | None) -> str:
    """Why a release that this HelmRelease no longer wants must stay all the same, or ""."""
    writer = _writer(latest) if latest else None
    remover = writer if latest and latest.status == "uninstalling" else None
    if remover == turn.ref:
        return ""
    for other in await _namesakes(turn, release, writer):
        if not is_terminating(other) or Ref.of(other) == remover:
            return f"{Ref.of(other)} stands for it too"
    return ""


async def _namesakes(turn: Turn, release: Release, writer: Ref | None) -> list[Object]:
    """The other HelmReleases that have this release, or ask for it."""
    candidates = list(turn.cache)
    # The writer may be another shard's.
    if writer and not turn.cache.get(writer) and (found := await turn.kube.get(writer)):
        candidates.append(found)
    return [
        other
        for other in candidates
        if (_stands_for(other, release) or _asks_for(other, release))
        and Ref.of(other) != turn.ref
        and _cluster(other) == _cluster(turn.obj)
    ]


def _writer(record: Record) -> Ref | None:
    namespace, _, name = (record.note.owner if record.note else "").partition("/")
    return Ref.to(HELM_RELEASE, namespace, name) if name else None


def _stands_for(obj: Object, release: Release) -> bool:
    status = obj.get("status") or {}
    if status.get("storageNamespace") != release.history.namespace or not status.get("history"):
        return False
    entry = status["history"][0]
    same = (entry["name"], entry["namespace"]) == (release.name, release.namespace)
    return same and entry["status"] != "uninstalled"


def _asks_for(obj: Object, release: Release) -> bool:
    spec, metadata = obj.get("spec") or {}, obj["metadata"]
    target = spec.get("targetNamespace")
    name = spec.get("releaseName") or (target + "-" if target else "") + metadata["name"]
    # This is asked of every HelmRelease, so only a likely one is parsed.
    if (
        name[:_PREFIX] != release.name[:_PREFIX]
        or (target or metadata["namespace"]) != release.namespace
        or (spec.get("storageNamespace") or metadata["namespace"]) != release.history.namespace
    ):
        return False
    try:
        return HelmReleaseSpec.parse(spec).release_name_for(metadata["name"]) == release.name
    except Failure:
        return bool(name == release.name)


def _seniority(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["creationTimestamp"], obj["metadata"]["uid"]


def _cluster(obj: Object) -> object:
    reference = obj["spec"].get("kubeConfig")
    return reference and (obj["metadata"]["namespace"], reference)

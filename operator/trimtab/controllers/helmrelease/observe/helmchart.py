"""The HelmChart that `spec.chart` describes. It lives in the source's namespace."""

import time

from trimtab.api.kinds import HELM_CHART, HELM_RELEASE
from trimtab.compat.durations import format_duration, parse_duration
from trimtab.controllers.helmrelease.observe.sources import source_aspect
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.engine.apply import Applier
from trimtab.engine.delete import delete
from trimtab.engine.ownership import (
    ORIGIN_NAME,
    ORIGIN_NAMESPACE,
    Claim,
    Owner,
    OwnerKind,
    owners_of,
)
from trimtab.engine.placement import find
from trimtab.errors import Failure
from trimtab.kube.objects import Object, Ref, annotations, is_terminating, labels
from trimtab.readers.helmrelease import chart_source
from trimtab.releases.release import MANAGER
from trimtab.runtime.finalizers import FLUX_FINALIZER, has_finalizer
from trimtab.runtime.turn import Turn

# A chart that is there sooner is never reported as awaited, which saves most installs a write.
_MOMENT = 1.0


class _Applied:
    """The HelmChart as last applied."""

    # So that a label dropped from it is noticed.
    metadata: Object | None = None
    # Its "namespace/name", which the status lacks while the wait for it goes unreported.
    key: str | None = None
    quiet_until = 0.0


def template(settings: Settings) -> Object:
    assert settings.spec.chart is not None
    chart, ref = settings.spec.chart, chart_source(settings.obj)
    spec = chart.spec
    origin = {ORIGIN_NAME: settings.ref.name, ORIGIN_NAMESPACE: settings.ref.namespace}
    fields = {
        "chart": spec.chart,
        "version": spec.version or "*",
        "sourceRef": {"kind": spec.source_ref.kind, "name": spec.source_ref.name},
        "interval": format_duration(
            settings.spec.interval if spec.interval is None else spec.interval
        ),
        "reconcileStrategy": spec.reconcile_strategy,
        "valuesFiles": spec.values_files,
        "ignoreMissingValuesFiles": spec.ignore_missing_values_files,
        "verify": spec.verify and {**spec.verify.to_dict(), "provider": spec.verify.provider},
    }
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "metadata": {
            "name": ref.name,
            "namespace": ref.namespace,
            "labels": {**(chart.metadata.labels if chart.metadata else {}), **origin},
            "annotations": chart.metadata.annotations if chart.metadata else {},
        },
        "spec": {key: value for key, value in fields.items() if value},
    }


async def current_source(turn: Turn, settings: Settings, status: Object) -> Object | None:
    """The source of the chart, after making the HelmChart match the spec, or removing it."""
    ref = chart_source(settings.obj)
    settings.allow_reference(ref)
    key = f"{ref.namespace}/{ref.name}" if settings.spec.chart else None
    applied = turn.memo(_Applied)
    replaced = (status.get("helmChart") or applied.key or key) != key
    if replaced:
        await remove_chart(turn, status)
    live = await turn.read(ref, aspect=_aspect)
    if key is None:
        return live
    wanted = template(settings)
    if live and is_terminating(live):
        return {**live, "status": {}}
    if live and (other := await _other_owner(turn, live)):
        raise Failure("ArtifactFailed", f"{ref} belongs to {other}, whose name gives the same")
    status["helmChart"] = applied.key = key
    new_spec = turn.obj["metadata"]["generation"] != status.get("lastAttemptedGeneration")
    trusted = applied.metadata == wanted["metadata"] or (applied.metadata is None and not new_spec)
    if not (live and trusted and _matches(live, wanted)):
        before, live = live, await _apply(turn, _with_finalizer(turn, wanted, live))
        # An apply that changes nothing may be repeated by every pass, and so earns no quiet.
        if before is None or before["metadata"]["generation"] != live["metadata"]["generation"]:
            applied.quiet_until = 0 if replaced else time.monotonic() + _MOMENT
    applied.metadata = wanted["metadata"]
    return live


def quiet_for(turn: Turn) -> float:
    """For how many more seconds a wait for the HelmChart just applied is not worth reporting."""
    return max(turn.memo(_Applied).quiet_until - time.monotonic(), 0)


async def remove_chart(turn: Turn, status: Object) -> None:
    applied = turn.memo(_Applied)
    if recorded := status.get("helmChart") or applied.key:
        namespace, _, name = recorded.partition("/")
        await _remove(turn, Ref.to(HELM_CHART, namespace, name))
        status.pop("helmChart", None)
        applied.key, applied.quiet_until = None, 0


async def remove_unrecorded_chart(turn: Turn, settings: Settings, status: Object) -> None:
    """A HelmChart is made before the status names it."""
    if settings.spec.chart:
        ref = chart_source(settings.obj)
        settings.allow_reference(ref)
        if status.get("helmChart") != f"{ref.namespace}/{ref.name}":
            await _remove(turn, ref)


async def _remove(turn: Turn, ref: Ref) -> None:
    if live := await find(turn.kube, ref, metadata_only=True):
        owner = Owner(OwnerKind.HELM_RELEASE, f"{turn.ref.namespace}/{turn.ref.name}")
        # Any other marks came from `spec.chart.metadata`.
        await delete(turn.kube, live, Claim(owner, despite_keep=True).allowing(owners_of(live)))


def _with_finalizer(turn: Turn, wanted: Object, live: Object | None) -> Object:
    """That spares the chart's controller a write, if it is ours and so sure to remove it again."""
    ours = any(
        each.cache is turn.runtime.cache_of(Ref.of(wanted)) for each in turn.runtime.controllers
    )
    if has_finalizer(live, FLUX_FINALIZER) if live else ours:
        return wanted | {"metadata": wanted["metadata"] | {"finalizers": [FLUX_FINALIZER]}}
    return wanted


async def _apply(turn: Turn, wanted: Object) -> Object:
    try:
        live = await Applier(turn.kube, MANAGER).apply(wanted)
    except Failure as failure:
        raise Failure("ArtifactFailed", f"cannot make the HelmChart: {failure}") from None
    # Until the watch catches up, the cache would pass off the old chart as the new spec's.
    if (cache := turn.runtime.cache_of(Ref.of(live))) is not None:
        cache.refresh(live)
    return live


def _aspect(source: Object) -> object:
    return source["metadata"].get("generation"), source_aspect(source)


def _matches(live: Object, wanted: Object) -> bool:
    return (
        same_spec(live, wanted)
        and labels(wanted).items() <= labels(live).items()
        and annotations(wanted).items() <= annotations(live).items()
    )


def same_spec(live: Object, wanted: Object) -> bool:
    held, spec = live["spec"], wanted["spec"]
    fields = {"valuesFiles", "ignoreMissingValuesFiles", "verify", *spec} - {"interval"}
    same = all((held.get(field) or None) == spec.get(field) for field in fields)
    return same and parse_duration(held["interval"]) == parse_duration(spec["interval"])


def _owner(chart: Object) -> Ref:
    found = labels(chart)
    return Ref.to(HELM_RELEASE, found.get(ORIGIN_NAMESPACE, ""), found.get(ORIGIN_NAME, ""))


async def _other_owner(turn: Turn, chart: Object) -> Ref | None:
    """Namespace "a-b" with name "c", and "a" with "b-c", both ask for the HelmChart "a-b-c"."""
    owner = _owner(chart)
    if owner == turn.ref or not owner.name or not owner.namespace:
        return None
    return owner if await turn.read(owner) else None

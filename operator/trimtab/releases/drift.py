"""Whether one live object still is as its release left it, and putting it right."""

import time
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby

import re2

from trimtab.api.helmrelease import IgnoreRule, Selector
from trimtab.api.kinds import CRD
from trimtab.compat.selectors import LabelSelector
from trimtab.engine.apply import Applier
from trimtab.engine.diff import Difference, differences
from trimtab.engine.fields import strategies
from trimtab.engine.fields.blanks import filled_in, without_nulls
from trimtab.engine.fields.repairs import as_sent
from trimtab.engine.ordering import OtherChange, may_be_lifted
from trimtab.engine.ownership import TAKEN_FROM
from trimtab.engine.placement import find
from trimtab.engine.tasks import WIDE, each
from trimtab.engine.wait import plain_sleep, wait_served
from trimtab.errors import Failure
from trimtab.kube.errors import ApiError, is_denial
from trimtab.kube.objects import Object, Ref, annotations, is_terminating, labels, with_metadata
from trimtab.releases.release import MANAGER, Release
from trimtab.render.manifests import install_rank

_OPT_OUT = ("helm.toolkit.fluxcd.io/driftDetection", "disabled")
_NAMED_PATHS = 5
# Helm's order, cut where one object may need another: after Namespaces, after all that Pods run
# with, after workloads, and after webhooks. "" stands for the custom kinds.
_STAGES = [install_rank(kind) for kind in ("NetworkPolicy", "DaemonSet", "APIService", "")]
_SERVED_WITHIN = 10.0


class Ignored:
    """`driftDetection.ignore`, compiled."""

    def __init__(self, rules: Sequence[IgnoreRule]) -> None:
        self._rules = []
        for index, rule in enumerate(rules):
            try:
                if wrong := [path for path in rule.paths if path and not path.startswith("/")]:
                    raise ValueError(f"{wrong[0]!r} is not a JSON pointer")
                self._rules.append((_Target(rule.target or Selector()), rule.paths))
            except ValueError as error:
                message = f"spec.driftDetection.ignore[{index}]: {error}"
                raise Failure("InvalidSpec", message, permanent=True) from None

    def paths(self, obj: Object) -> set[str]:
        return {path for target, paths in self._rules if target.matches(obj) for path in paths}


class _Target:
    def __init__(self, selector: Selector) -> None:
        # RE2 is what Go has, and no pattern can make it slow.
        options = re2.Options()
        options.log_errors = False
        self._patterns = {}
        for name in ("group", "version", "kind", "namespace", "name"):
            if pattern := getattr(selector, name):
                try:
                    self._patterns[name] = re2.compile(pattern, options)
                except re2.error:
                    raise ValueError(f"{name} {pattern!r} is not a regular expression") from None
        self._labels = LabelSelector.parse(selector.label_selector or "")
        self._annotations = LabelSelector.parse(selector.annotation_selector or "")

    def matches(self, obj: Object) -> bool:
        ref = Ref.of(obj)
        return (
            all(pattern.fullmatch(getattr(ref, name)) for name, pattern in self._patterns.items())
            and self._labels.matches(labels(obj))
            and self._annotations.matches(annotations(obj))
        )


@dataclass(frozen=True)
class Drift:
    wanted: Object = field(repr=False)
    live: Object | None = field(repr=False)
    changes: Sequence[Difference] = ()
    # Why it cannot be put right, if it cannot.
    obstacle: str = ""

    def __str__(self) -> str:
        """Names fields and never their values, which may be a Secret's."""
        if self.live is None:
            return f"{Ref.of(self.wanted)} was deleted"
        paths = [change.path for change in self.changes]
        more = f" and {len(paths) - _NAMED_PATHS} more" if len(paths) > _NAMED_PATHS else ""
        return (
            self.obstacle
            or f"{Ref.of(self.wanted)} changed at {', '.join(paths[:_NAMED_PATHS])}{more}"
        )


async def detect(
    release: Release, obj: Object, ignored: Ignored, overridden: tuple[str, ...] = ()
) -> tuple[Drift | None, Object | None]:
    """The object's drift from the stored manifest, if any, and the live state that was judged.

    The fields of ``overridden`` managers become the release's, so that an apply would remove those
    that its manifest lacks.
    """
    wanted, paths = release.marked(obj), ignored.paths(obj)
    if _opted_out(obj) or "" in paths:
        return None, None
    for _ in range(3):
        live = await find(release.kube, Ref.of(obj))
        if live is None:
            expired = obj["kind"] == "Job" and "ttlSecondsAfterFinished" in (obj.get("spec") or {})
            return (None if expired else Drift(wanted, None)), None
        if is_terminating(live) or _opted_out(live):
            return None, live
        if other := release.other_release(live):
            return Drift(wanted, live, obstacle=f"{Ref.of(obj)} now belongs to {other}"), live
        # Which other releases still want the object is no part of its manifest.
        if earlier := annotations(live).get(TAKEN_FROM):
            wanted = with_metadata(wanted, annotations={TAKEN_FROM: earlier})
        try:
            live = await Applier(release.kube, MANAGER).override(live, overridden)
            changes = await _changes(release, wanted, live, paths)
        except ApiError as error:
            if error.status == 409:
                continue
            if error.status != 422 or is_denial(error):
                raise
            # The object has been changed so that its manifest is no longer valid for it.
            return Drift(wanted, live, obstacle=error.message), live
        if changes is not None:
            return (Drift(wanted, live, changes) if changes else None), live
    raise Failure("DriftCheckFailed", f"{Ref.of(obj)} keeps changing")


async def _changes(
    release: Release, wanted: Object, live: Object, ignored: set[str]
) -> list[Difference] | None:
    """None if somebody wrote in between, since their change would pass for drift."""

    async def against(manifest: Object) -> list[Difference] | None:
        foreseen = await _foresee(release, manifest, live)
        if foreseen["metadata"].get("resourceVersion") != live["metadata"]["resourceVersion"]:
            return None
        # An apply that empties a custom resource's list leaves no list at all, the first time.
        found = differences(live, foreseen, ignored)
        return [change for change in found if (change.old, change.new) != (None, [])]

    filled = filled_in(as_sent(wanted), live)
    changes = await against(filled)
    # For a null in a map, a server-side apply stores "" and a patch stores nothing. Both are right.
    if changes and (bare := without_nulls(filled)) != filled:
        remaining = await against(bare)
        return changes if remaining else remaining
    return changes


async def _foresee(release: Release, wanted: Object, live: Object) -> Object:
    """What the live object would be if its manifest were applied again."""
    client_side = Applier(release.kube, MANAGER, server_side=False)
    # A server-side apply would drop an `env` entry that a client-side one has rightly stored.
    if strategies.has_twins(wanted) and strategies.has_twins(live):
        return await client_side.apply(wanted, live, dry_run=True)
    try:
        return await Applier(release.kube, MANAGER).apply(wanted, dry_run=True)
    except ApiError as error:
        if error.status != 422:
            raise
    # Somebody has chosen another strategy or volume source, which only a patch takes away.
    return await client_side.apply(wanted, live, dry_run=True)


async def correct_all(release: Release, drifts: Sequence[Drift]) -> list[Object | Failure]:
    """Side by side within each stage. The results are in order, and no failure stops the rest."""
    results: dict[int, Object | Failure] = {}
    changes = [OtherChange(Ref.of(one.wanted), is_update=one.live is not None) for one in drifts]

    def stage_of(index: int) -> int:
        return bisect(_STAGES, install_rank(changes[index].ref.kind))

    async def attempt(index: int) -> None:
        try:
            results[index] = await correct(release, drifts[index])
        except Failure as failure:
            results[index] = failure

    for _, group in groupby(sorted(range(len(drifts)), key=stage_of), key=stage_of):
        stage = list(group)
        await each(stage, attempt, at_once=WIDE)
        made = [changes[index] for index in stage if not isinstance(results[index], Failure)]
        # Once more, and no oftener: an upgrade may be waiting, and the caller tries again anyway.
        early = [
            index
            for index in stage
            if isinstance(refusal := results[index], ApiError)
            if made and may_be_lifted(changes[index].ref, refusal, made)
        ]
        await each(early, attempt, at_once=WIDE)
        written = (results[index] for index in stage if changes[index].ref.is_a(CRD))
        crds = [crd for crd in written if not isinstance(crd, Failure)]
        with suppress(Failure):
            await wait_served(release.kube, crds, time.time() + _SERVED_WITHIN, plain_sleep)
    return [results[index] for index in range(len(drifts))]


async def correct(release: Release, drift: Drift) -> Object:
    """Patch the differing fields alone, so that ignored ones stay as they are."""
    applier = Applier(release.kube, MANAGER)
    if drift.live is not None:
        return await applier.amend(drift.live, drift.changes)
    try:
        return await applier.apply(drift.wanted)
    except ApiError as error:
        if error.status != 422:
            raise
    # It may have been made client-side, which takes more, such as a null in a custom resource.
    return await replace(applier, server_side=False).apply(drift.wanted)


def _opted_out(obj: Object) -> bool:
    return _OPT_OUT in labels(obj).items() or _OPT_OUT in annotations(obj).items()

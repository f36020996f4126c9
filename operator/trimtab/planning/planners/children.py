"""What one run of a Composite's graph would do: its own walk, with dry runs in place of writes.

A child's foreseen state stands in for its live one, and counts as ready. What reads a field that
only a running object has cannot be planned yet, and is said to be so.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trimtab.api.composite import CompositeSpec
from trimtab.api.kinds import CRD, HELM_RELEASE
from trimtab.composite.ledger import Ledger
from trimtab.composite.pruning import Verdicts
from trimtab.composite.state import STATE_ANNOTATION, Place, Spot
from trimtab.engine import preflight
from trimtab.engine.effects import Effect, effect_of, is_destructive
from trimtab.engine.fields.applied import last_applied
from trimtab.engine.fields.repairs import as_sent
from trimtab.engine.refusals import Immutable
from trimtab.errors import Failure
from trimtab.graph.compile.compiler import Graph, Step
from trimtab.graph.run.asserted import to_replace
from trimtab.graph.run.checkpoint import (
    change_basis,
    change_id,
    removal_basis,
    stake_id,
    stakes_of,
)
from trimtab.graph.run.grace import Grace
from trimtab.graph.run.memory import Memory, RenderedChild
from trimtab.graph.run.provenance import Provenance, with_provenance_of
from trimtab.graph.run.report import ChildState, Entry, Report
from trimtab.graph.run.scope import Scope, given_variables
from trimtab.graph.run.site import Site
from trimtab.graph.run.stack import families_of
from trimtab.graph.run.sweeper import Sweeper
from trimtab.graph.run.visit import Visit
from trimtab.graph.run.walk import Walk
from trimtab.kube.errors import UnknownKind
from trimtab.kube.objects import Object, Ref, labels, with_metadata
from trimtab.planning.inputs.view import View


@dataclass
class Children:
    view: View
    parent: Object
    site: Site
    # Namespaces and CRDs that will exist by then.
    assumed: Sequence[Object] = ()
    effects: list[Effect] = field(default_factory=list)
    # The new state of each child on the hub that changes, and the children that go from there.
    foreseen: dict[Ref, Object] = field(default_factory=dict)
    doomed: list[Ref] = field(default_factory=list)
    # Whether a Secret's data may have come in by way of another Composite.
    tainted: bool = field(init=False)
    # Every child on the hub as it is rendered, whether it changes or not.
    rendered: dict[Ref, Object] = field(default_factory=dict, repr=False)
    # By child: why it cannot be planned yet, and why it is left out.
    unknown: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    # What the Gates are asked: the id of the change, and the data that goes with it.
    change: str = ""
    stakes: dict[str, str] = field(default_factory=dict)
    # Every string worked out from a Secret, and every object that was seen.
    secrets: set[str] = field(default_factory=set, repr=False)
    seen: list[Object | None] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        self.tainted = Ref.of(self.parent) in self.view.derived
        ledger = self._ledger = Ledger(self.view.kube, self.parent)
        ledger.check()
        self._families = families_of(ledger, self.site)
        self._grace = Grace(self.site.absence_grace, ledger, self.site.cluster)
        self._sweeper = Sweeper(list(self._families.values()), self._grace, lambda: None)

    async def converge(self, graph: Graph, inputs: Object, cluster: Object | None = None) -> None:
        """Raises the first refusal. The effects on the other children are kept."""
        given = given_variables(graph, self.parent, inputs, cluster)
        scope = Scope(graph, given, self.secrets)
        self._grace.begin(scope)

        def visit(step: Step, report: Report, writes: bool) -> Visit:
            return _DryVisit(
                graph=graph,
                step=step,
                family=self._families[self.site.place_of(step)],
                memory=Memory(),
                scope=scope,
                grace=self._grace,
                report=report,
                operator=self.site.operator,
                wake=lambda ref: None,
                writes=writes,
                overdue=False,
                children=self,
            )

        walk = Walk(graph, self.site, scope, visit, (), None)
        report = await walk.run()
        self.left_out = {id_: walk.left_out[id_] for id_ in graph.steps if id_ in walk.left_out}
        self.change = change_id(change_basis(self.parent, self.site, graph, given), report.taken)
        self.effects.sort(key=lambda effect: _position(graph, walk, effect.ref))
        for entry in report.entries:
            if entry.state is ChildState.ERR_APPLIED:
                raise Failure("Refused", entry.message)
            if entry.state is not ChildState.READY and entry.desired:
                self.unknown.setdefault(entry.child, entry.message)
        self._assume_recorded(walk.wanted)
        verdicts = await self._sweeper.foresee(graph.spec, walk.wanted, walk.uids, final=False)
        known = [each for each in verdicts.delete if each.role.child not in self.unknown]
        self._grace.holds_prune(scope, [*known, *verdicts.release])
        await self._prune(verdicts, _waiting(self._grace.awaited))

    async def remove(self, spec: CompositeSpec | None, *, final: bool) -> None:
        self.change = removal_basis(self.parent, self.site) or ""
        await self._prune(await self._sweeper.foresee(spec, (), (), final=final))

    @property
    def record(self) -> dict[str, str]:
        """The annotation by which the parent will find these children again."""
        return {STATE_ANNOTATION: self._ledger.record.text()}

    def _assume_recorded(self, wanted: Collection[tuple[Place, Ref]]) -> None:
        """The operator records where each child goes, and then prunes in those places too."""
        record = self._ledger.record.adding([Spot.of(*each) for each in wanted])
        self._ledger.parent = with_metadata(
            self._ledger.parent, annotations={STATE_ANNOTATION: record.text()}
        )

    async def _prune(self, verdicts: Verdicts, note: str = "") -> None:
        going = [member for member in verdicts.delete if member.role.child not in self.unknown]
        for member in sorted(going, key=lambda member: -member.role.depth):
            self.effects.append(Effect("prune", member.ref, note=note))
            if member.family.place is not Place.TARGET:
                self.doomed.append(member.ref)
        self.stakes |= await stakes_of(
            self.parent, going, uninstalls=not self._sweeper.is_abandoned
        )
        self.effects += [
            Effect("leave", member.ref, note=str(verdicts.spared.get(member, "it is kept")))
            for member in verdicts.release
            if member.role.child not in self.unknown
        ]


def _waiting(missing: Collection[str]) -> str:
    if not missing:
        return ""
    more = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
    return f"it waits for the absence grace, because {min(missing)}{more}"


def _position(graph: Graph, walk: Walk, ref: Ref) -> tuple[int, Ref]:
    child = next(walk.wanted[place, ref] for place in Place if (place, ref) in walk.wanted)
    return graph.steps[child].depth, ref


@dataclass
class _DryVisit(Visit):
    children: Children

    async def settle(self, wanted: RenderedChild) -> tuple[Entry, Any]:
        try:
            value = await (self._foresee(wanted) if wanted.manifest else self._get(wanted))
        except Failure as failure:
            return self.failure(failure, wanted.ref), None
        if value is None:
            return Entry(self.step.id, ChildState.PENDING, f"{wanted.ref} does not exist yet"), None
        self.children.seen += value if isinstance(value, list) else [value]
        return Entry(self.step.id, ChildState.READY, ref=wanted.ref), value

    def failure(self, failure: Failure, ref: Ref | None = None) -> Entry:
        coming = [*self.children.assumed, *self.children.foreseen.values()]
        if isinstance(failure, UnknownKind) and any(
            Ref.of(obj).is_a(CRD) or Ref.of(obj).is_a(HELM_RELEASE) for obj in coming
        ):
            return Entry(self.step.id, ChildState.PENDING, f"{failure} yet", ref)
        return super().failure(failure, ref)

    async def _get(self, wanted: RenderedChild) -> Object | list[Object] | None:
        kube, view = self.family.kube, self.children.view
        if (selector := wanted.selector) is not None:
            found = await kube.list(wanted.ref, labels=str(selector))
            return sorted((obj for obj in found if selector.matches(labels(obj))), key=Ref.of)
        # Read as the Composite's account in any case, which may be forbidden to.
        live = await kube.get(wanted.ref)
        on_hub = self.family.place is not Place.TARGET
        self.children.tainted |= wanted.ref in view.derived
        return await view.read(wanted.ref) if on_hub and view.overlays(wanted.ref) else live

    async def _dry_run(self, manifest: Object, live: Object | None) -> preflight.ApplyStep:
        children, family = self.children, self.family
        family.marks.check_free(live)
        step = preflight.ApplyStep(with_provenance_of(live or {}, manifest), live)
        made = (each.after for each in children.effects if each.after and each.verb == "create")
        earlier = [*children.assumed, *(obj for obj in made if obj["kind"] not in _RUNNING)]
        try:
            await preflight.check(family.applier, [step], earlier=earlier, everything=True)
        except Immutable as refusal:
            family.check_replaceable(to_replace(refusal, live, recreate=self.step.child.recreate))
            await family.applier.check_new(manifest)
            step.recreate = True
        if live and step.unchecked:
            step.previous = last_applied(live, as_sent(step.wanted), family.marks.manager)
        return step

    async def _foresee(self, wanted: RenderedChild) -> Object:
        children, ref, manifest = self.children, wanted.ref, wanted.manifest
        assert manifest is not None
        live = await self.family.kube.get(ref)
        step = await self._dry_run(manifest, live)
        children.seen.append(step.live)
        if self.family.place is not Place.TARGET:
            children.rendered[ref] = manifest
        metadata = {"uid": "", "generation": 1, **manifest["metadata"]}
        value = step.foreseen or {**manifest, "metadata": metadata}
        effect = effect_of(step)
        if live and not effect:
            value = step.foreseen or live
        if effect:
            missing = self.grace.missing_for_write(
                self.family, wanted, live, Provenance.of(live or {})
            )
            if self.grace.is_recent(missing):
                self.grace.wait_for(missing)
                notes = filter(None, [effect.note, _waiting(missing)])
                effect = replace(effect, note="; ".join(notes))
            children.effects.append(effect)
            if live and is_destructive(effect.verb, ref):
                children.stakes[str(ref)] = stake_id(children.parent, live)
            if self.family.place is not Place.TARGET:
                children.foreseen[ref] = value
                if children.tainted or not self.graph.sensitive.isdisjoint(self.step.body.holes):
                    children.view.derived.add(ref)
        return value


# The preflight takes these for hooks that may clear the way for a change.
_RUNNING = ("Job", "Pod")

"""The controller of one blueprint's kind, which is started and stopped at run time.

An instance is a parent whose spec is the blueprint's `inputs`. It is read and written as the
blueprint's service account, like its children.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from trimtab.api.composite import COMPOSITE_FINALIZER, CompositeSpec, Rollout
from trimtab.api.kinds import Kind
from trimtab.compat.kstatus import condition
from trimtab.controllers.composite.admissions import (
    UNKNOWN_REVISION,
    admission,
    annotate,
    revision_of,
    write_annotations,
)
from trimtab.controllers.composite.census import Census, SeenInstance, name_of
from trimtab.controllers.composite.definition import with_defaults
from trimtab.controllers.composite.parent import aspect, let_go, next_pass, stack_of
from trimtab.controllers.composite.status import publish
from trimtab.errors import Failure
from trimtab.gating.parents import clearance_of
from trimtab.graph.compile.compiler import Graph, check_depth
from trimtab.graph.rollout.fleet import Pacer
from trimtab.graph.rollout.policy import Member, wave_of
from trimtab.graph.run.report import ChildState, Entry, Report
from trimtab.graph.run.scope import REVISION_ANNOTATION
from trimtab.graph.run.site import Site
from trimtab.kube.objects import Object, Ref, is_terminating, labels
from trimtab.readers.holds import held_condition
from trimtab.runtime.controller import Controller
from trimtab.runtime.finalizers import add_finalizer, has_finalizer, kind_is_going, remove_finalizer
from trimtab.runtime.gates import Restraint
from trimtab.runtime.informer import Informer
from trimtab.runtime.manager import Runtime
from trimtab.runtime.outcomes import Done, Outcome, Stalled
from trimtab.runtime.status import check_handed_over
from trimtab.runtime.turn import Turn

_stopping: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class Terms:
    """What the blueprint asks of its instances. One whose revision it lacks is left as it is."""

    spec: CompositeSpec
    # The revisions that can be run, by id, and the one that is being rolled out.
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    newest: str | None = None
    # Why none is being rolled out, unless the blueprint is suspended.
    trouble: str = ""
    # Of an instance's spec, as the CRD has it.
    schema: Object = field(default_factory=dict)


@dataclass(frozen=True)
class Intake:
    """Where a new instance begins: at the newest revision only if the rollout has come to it."""

    # The last revision that was rolled out whole, and the one to begin at otherwise.
    stable: str | None
    fallback: str | None
    # The last wave that has the newest revision.
    reached: int = -1
    rollout: Rollout = field(default_factory=Rollout)

    def revision_for(self, instance: Object, newest: str | None) -> str | None:
        is_due = wave_of(self.rollout, Member("", labels(instance))) <= self.reached
        return (is_due and newest) or self.fallback or newest


class Instances:
    def __init__(
        self, runtime: Runtime, kind: Kind, site: Site, terms: Terms, wake: Callable[[], None]
    ) -> None:
        self._site = replace(site, confined=True)
        self._terms = terms
        # What the blueprint waits for, as those that it has not admitted show it.
        self._restraint: Restraint | None = None
        # None until the blueprint has looked at its instances under the present terms.
        self._intake: Intake | None = None
        self.census = Census()
        # The UIDs that the rollout has admitted to the newest revision.
        self.admitted: set[str] = set()
        # The names of those that were deleted, until the blueprint has taken note. Any other
        # instance that is gone may come back with a restore.
        self.deleted: set[str] = set()
        self._pacer = Pacer(wake)
        options = runtime.options
        scope = Ref.to(kind, "" if options.watch_all_namespaces else options.namespace)
        self.feed = Informer(site.hub, kind, scope, self._pacer)
        self.cache = self.feed.cache
        runtime.informers.add(self.feed)
        self._listening = self.cache.listen(Ref.to(kind), self._on_change)
        self._controller = Controller(runtime, kind.crd_name, self.cache, self._pass, aspect=aspect)
        self._controller.queue.start()

    def cancel(self) -> None:
        self._controller.runtime.informers.discard(self.feed)
        for held in (self.feed, self._listening, self._pacer):
            held.cancel()
        task = asyncio.create_task(self._controller.stop(0))
        _stopping.add(task)
        task.add_done_callback(_stopping.discard)

    def set_terms(self, terms: Terms) -> None:
        old, self._terms = self._terms, terms
        if old.newest != terms.newest:
            self.admitted.clear()
            self._intake = None
        # A graph is equal only to itself.
        if replace(old, spec=terms.spec) == terms:
            return
        for seen in self.census.present.values():
            graph = terms.graphs.get(seen.revision or "")
            unchanged = graph and graph is old.graphs.get(graph.digest)
            if not unchanged or old.schema != terms.schema or seen.restraint:
                self._controller.queue.trigger(seen.ref)

    def set_intake(self, intake: Intake) -> None:
        was_open, self._intake = self._intake is not None, intake
        for seen in () if was_open else self.census.notable.values():
            if seen.revision is None:
                self._controller.queue.trigger(seen.ref)

    def set_restraint(self, restraint: Restraint | None) -> None:
        if restraint:
            message = f"The blueprint's rollout is held: {restraint.message}"
            restraint = replace(
                restraint, message=message, asks=(), override="", inherited=True, quiet=True
            )
        if restraint == self._restraint:
            return
        self._restraint = restraint
        for seen in self.census.present.values():
            if not self._terms.newest or not self.is_admitted(seen):
                self._controller.queue.trigger(seen.ref)

    def admit(self, seen: SeenInstance) -> None:
        self.admitted.add(seen.uid)
        self._controller.queue.trigger(seen.ref)

    def is_admitted(self, seen: SeenInstance) -> bool:
        """A new instance is about to be given a revision, and waits for no rollout."""
        return seen.revision in (None, self._terms.newest) or seen.uid in self.admitted

    def _on_change(self, old: Object | None, new: Object | None) -> None:
        if self.census.note(old, new):
            self._pacer.members = len(self.cache)
            self._pacer()

    async def _pass(self, turn: Turn) -> Outcome:
        turn.kube, terms = self._site.hub, self._terms
        revision = revision_of(turn.obj)
        try:
            if is_terminating(turn.obj):
                return await self._delete(turn, terms.spec)
            if due := self._due(turn.obj, terms):
                return await self._take_up(turn, terms.graphs[due])
            graph = terms.graphs.get(revision or "")
            if revision is None and terms.graphs:
                return Done()  # The intake wakes it.
            if not (graph or terms.newest):
                return await self._rest(turn, terms.trouble)
            if revision != UNKNOWN_REVISION:
                await annotate(turn, REVISION_ANNOTATION, revision)
            check_handed_over(turn.obj)
            await add_finalizer(turn, COMPOSITE_FINALIZER)
            inputs = turn.obj.get("spec") or {}
            check_depth(inputs, "spec")
            inputs = with_defaults(inputs, terms.schema)
            if graph is None:
                return await self._observe(turn, terms.graphs[terms.newest or ""], inputs)
            return await self._converge(turn, graph, inputs)
        except Failure as failure:
            if not failure.permanent:
                turn.retain_all()
                raise
            known = {"revision": revision} if revision in terms.graphs else {}
            await publish(turn, {}, rejection=failure, fields=known)
            return Stalled()

    def _due(self, instance: Object, terms: Terms) -> str | None:
        """The revision that it is to take up now."""
        if (revision := revision_of(instance)) is None:
            due = self._intake.revision_for(instance, terms.newest) if self._intake else None
        else:
            due = terms.newest if instance["metadata"]["uid"] in self.admitted else None
        return due if due != revision and due in terms.graphs else None

    async def _take_up(self, turn: Turn, graph: Graph) -> Outcome:
        """On record first, so that a restart does not admit others in its place."""
        stable = self._intake.stable if self._intake else None
        notes = admission(turn.obj, graph.digest, stable)
        if revision_of(turn.obj) is None:
            await write_annotations(turn, notes)
        else:
            # The status comes last, and decides. Until then the record is of no revision it has.
            if (turn.obj.get("status") or {}).get("revision") is None:
                del notes[REVISION_ANNOTATION]
            await write_annotations(turn, notes)
            waiting = (
                Entry(id_, ChildState.WAIT_APPLIED, "about to be applied") for id_ in graph.steps
            )
            fields = {"revision": graph.digest}
            await publish(turn, {"": Report(list(waiting))}, answered=False, fields=fields)
        turn.retain_all()
        turn.waker()()
        return Done()

    async def _converge(self, turn: Turn, graph: Graph, inputs: Object) -> Outcome:
        # The account is part of a revision, since children inherit it.
        name = graph.spec.service_account_name or turn.runtime.options.default_service_account
        stack = stack_of(turn, replace(self._site, account=replace(self._site.account, name=name)))
        clearance = await clearance_of(turn)
        report = await stack.converge(graph, turn.obj, clearance, inputs=inputs, brief=True)
        if report.ready and self._restraint and graph.digest != self._terms.newest:
            report.restrain(self._restraint)
        outputs = report.outputs_after((turn.obj.get("status") or {}).get("outputs"))
        await publish(
            turn, {"": report}, fields={"revision": graph.digest, "outputs": outputs or None}
        )
        return next_pass(report, graph.spec.interval)

    async def _observe(self, turn: Turn, newest: Graph, inputs: Object) -> Outcome:
        """For an instance whose own revision is not stored."""
        seen = await stack_of(turn, self._site).observe(newest, turn.obj, inputs=inputs)
        held = seen.held("held back by the blueprint's rollout, at a revision that is not stored")
        await publish(turn, {"": replace(held, restraint=self._restraint)})
        return next_pass(seen, newest.spec.interval)

    async def _rest(self, turn: Turn, trouble: str) -> Outcome:
        """An instance keeps its status, unless it is new or edited: then it is told why not."""
        observed = (turn.obj.get("status") or {}).get("observedGeneration")
        edited = observed != turn.obj["metadata"]["generation"]
        if trouble and edited:
            raise Failure("BlueprintRejected", trouble, permanent=True)
        if (restraint := self._restraint) and (edited or held_condition(turn.obj)):
            entry = Entry("", ChildState.OUT_OF_SYNC, restraint.message, desired=False)
            ailing = condition(turn.obj, "Ready").get("status") != "True"
            await publish(turn, {"": Report([entry], restraint=restraint, ailing=ailing)})
        return Stalled()

    async def _delete(self, turn: Turn, spec: CompositeSpec) -> Outcome:
        if not has_finalizer(turn.obj, COMPOSITE_FINALIZER):
            return Done()
        if await kind_is_going(turn):
            await remove_finalizer(turn, COMPOSITE_FINALIZER)
            return Done()
        self.deleted.add(name_of(turn.obj))
        self._pacer()
        report = await stack_of(turn, self._site).remove(turn.obj, await clearance_of(turn), spec)
        if await let_go(turn, self._site, [] if report.ready else [report]):
            return Done()
        await publish(turn, {"": report})
        return next_pass(report, spec.interval)

"""One parent's children on one site, kept as a graph says.

A Stack lives as long as its parent is worked on. It follows every object that it has touched,
and calls `wake` when one changes. It never waits: a run reports what is not ready, and returns.
Runs of one Stack must not overlap.
"""

import base64
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trimtab.api.composite import CompositeSpec
from trimtab.api.gate import FOR_CHILDREN
from trimtab.api.kinds import SECRET
from trimtab.compat.mergepatch import same
from trimtab.composite.family import Family
from trimtab.composite.ledger import Ledger
from trimtab.composite.marks import Marks
from trimtab.composite.state import Place
from trimtab.errors import Failure
from trimtab.gating.clearance import Clearance
from trimtab.graph.compile.compiler import Graph, Step
from trimtab.graph.run.checkpoint import Checkpoint, change_basis, removal_basis
from trimtab.graph.run.grace import Grace
from trimtab.graph.run.memory import Memory
from trimtab.graph.run.report import Report
from trimtab.graph.run.scope import Scope, given_variables, strings_in
from trimtab.graph.run.site import Site
from trimtab.graph.run.sweeper import Sweeper
from trimtab.graph.run.visit import Visit, retry_delay
from trimtab.graph.run.walk import Walk
from trimtab.graph.run.watched import Wake
from trimtab.kube.objects import Object, Ref, annotations
from trimtab.render.redaction import redact
from trimtab.runtime.triggers import REQUESTED_AT

# Not "trimtab": that is the name under which the operator writes a child's finalizers, and the
# engine would take those over as fields that the manifest has dropped.
FIELD_MANAGER = "trimtab-composite"
# Intervals are jittered, so the one that has passed may be a little short.
_NEARLY = 0.9


@dataclass(frozen=True)
class _Rested:
    """A walk that found all at rest. Its report holds while only its own objects change."""

    walk: Walk
    report: Report
    basis: str
    # What else it depended on, beside the graph and the given variables.
    terms: object


class Stack:
    def __init__(
        self,
        ledger: Ledger,
        site: Site,
        wake: Wake,
        warn: Callable[[str, str], None] = lambda reason, message: None,
    ) -> None:
        """`warn` is told a reason and a message for what deserves a warning but fails nothing."""
        self.ledger = ledger
        self.site = site
        # The caller sets this if whatever the next run finds unready had timed out before.
        self.overdue = False
        self._wake = wake
        self._families = families_of(ledger, site, lambda why, text: warn(why, self._redact(text)))
        self._grace = Grace(site.absence_grace, ledger, site.cluster)
        self._checkpoint = Checkpoint(warn)
        self.sweeper = Sweeper(list(self._families.values()), self._grace, wake, self._checkpoint)
        self._memories: defaultdict[str, Memory] = defaultdict(Memory)
        self._secrets: set[str] = set()
        self._basis: tuple[Graph, dict[str, Any]] | None = None
        self._scope: Scope | None = None
        self._walk: Walk | None = None
        self._rested: _Rested | None = None
        # The objects, each with its child, that have changed since they were visited.
        self._changed: set[tuple[str, Ref]] = set()
        self._request: str | None = None
        self._read_at = time.monotonic()
        self._failing_since: float | None = None

    def cancel(self) -> None:
        self.interrupt()
        self.sweeper.cancel()
        self._drop_children(self._memories)

    def interrupt(self) -> None:
        """Let the run that is under way write no further child, and prune nothing."""
        if self._walk:
            self._walk.interrupted = True

    def restart_clocks(self) -> None:
        for memory in self._memories.values():
            memory.unready_since.clear()

    async def converge(
        self,
        graph: Graph,
        parent: Object,
        clearance: Clearance,
        *,
        inputs: Object | None = None,
        cluster: Object | None = None,
        held: Collection[str] = (),
        pinned: Mapping[str, str] | None = None,
        prune: bool = True,
        brief: bool = False,
    ) -> Report:
        """Apply what can be applied, and with `prune`, prune once all is ready.

        The children in `held` are observed and not written, and while there are any nothing is
        pruned. With `pinned`, a `ref` whose values differ from those digests holds its readers.
        With `brief`, objects that are ready may be counted and not listed.
        """
        given, checkpoint = self._given(graph, parent, inputs, cluster), self._checkpoint
        begin = partial(checkpoint.begin, parent, clearance, writes=not self.site.passes_gates_on)
        for_children = annotations(self.ledger.parent).get(FOR_CHILDREN)
        terms = (
            parent["metadata"].get("generation"),
            for_children,
            clearance,
            {*held},
            pinned,
            prune,
        )
        rested, self._rested, interrupted = self._rested, None, False
        if rested and rested.terms == terms and self._is_swept():
            begin(rested.basis)
            if await self._revisit(rested.walk):
                self._rested, self.overdue = rested, False
                return rested.report.copy(brief=brief)
            interrupted = rested.walk.interrupted
        begin(basis := change_basis(parent, self.site, graph, given))
        report = await self._run(graph, given, checkpoint, held, pinned, prune, interrupted)
        if not (self._walk and self._walk.interrupted) and checkpoint.opens():
            report = await self._run(graph, given, checkpoint, held, pinned, prune)
        if checkpoint.stopped:
            self.restart_clocks()
        checkpoint.end(report)
        walk = self._walk
        if walk and not walk.interrupted and report.is_at_rest and self._grace.misses_nothing:
            self._rested = None if held else _Rested(walk, report.copy(), basis, terms)
        return self._finished(report)

    def _is_swept(self) -> bool:
        """Whether a walk would neither look for surplus children nor add to the record."""
        sweeper = self.sweeper
        return sweeper.needed is not None and self.ledger.covers(sweeper.used, self.site.cluster)

    async def _revisit(self, walk: Walk) -> bool:
        changed, self._changed, walk.interrupted = self._changed, set(), False
        as_before = await walk.revisit(changed)
        return as_before and self._grace.misses_nothing and not self._checkpoint.stopped

    def _on_change(self, child: str, ref: Ref) -> None:
        self._changed.add((child, ref))
        self._wake()

    def _given(
        self, graph: Graph, parent: Object, inputs: Object | None, cluster: Object | None
    ) -> dict[str, Any]:
        self.ledger.see(parent)
        given = given_variables(
            graph, parent, graph.spec.inputs if inputs is None else inputs, cluster
        )
        self._prepare(graph, given, annotations(parent).get(REQUESTED_AT))
        return given

    async def _run(
        self,
        graph: Graph,
        given: dict[str, Any],
        checkpoint: Checkpoint,
        held: Collection[str],
        pinned: Mapping[str, str] | None,
        prune: bool,
        interrupted: bool = False,
    ) -> Report:
        self._rested, self._changed = None, set()
        scope = self._scope = Scope(graph, given, self._secrets)
        self._grace.begin(scope)

        def visit(step: Step, report: Report, writes: bool) -> Visit:
            return Visit(
                graph=graph,
                step=step,
                family=self._families[self.site.place_of(step)],
                memory=self._memories[step.id],
                scope=scope,
                grace=self._grace,
                report=report,
                operator=self.site.operator,
                wake=partial(self._on_change, step.id),
                writes=writes,
                overdue=self.overdue,
                checkpoint=checkpoint,
            )

        walk = self._walk = Walk(graph, self.site, scope, visit, held, pinned)
        walk.interrupted = interrupted
        report = await walk.run()
        if prune and not held and report.ready and not walk.interrupted:
            await self.sweeper.prune(report, scope, walk.wanted.keys(), walk.uids)
        else:
            if checkpoint.stopped and checkpoint.guards_data:
                unknown = graph.steps.keys() - walk.rendered
                await self.sweeper.look_ahead(report, scope, walk.wanted, walk.uids, unknown)
            self.sweeper.keep_clocks(scope, walk.wanted.keys())
            if not held:
                self.sweeper.doubt()
        if not held and not checkpoint.stopped:
            self.overdue = False
        self._grace.end(report, wrote=not held)
        return report

    async def observe(
        self,
        graph: Graph,
        parent: Object,
        *,
        inputs: Object | None = None,
        cluster: Object | None = None,
    ) -> Report:
        """Report on the children as they are, and change nothing."""
        # Nothing is pruned while any child is held. "" makes that so in a graph without children.
        everything, given = {"", *graph.steps}, self._given(graph, parent, inputs, cluster)
        return self._finished(await self._run(graph, given, Checkpoint(), everything, None, False))

    async def remove(
        self,
        parent: Object,
        clearance: Clearance,
        spec: CompositeSpec | None = None,
        *,
        final: bool = True,
        write: bool = True,
    ) -> Report:
        """Remove every child, deepest first. The report is ready once none is left to remove.

        `final` is false if the parent stays, so that `AssertOnly` children do too. The policies
        in `spec` count even if they have not reached the children yet.
        """
        self.ledger.see(parent)
        self._drop_children(self._memories)
        self._basis = self._rested = None
        report = Report()
        self._checkpoint.begin(parent, clearance, removal_basis(parent, self.site))
        await self.sweeper.clear(report, spec, final=final, write=write)
        self._checkpoint.end(report)
        return self._finished(report)

    def _prepare(self, graph: Graph, given: dict[str, Any], request: str | None) -> None:
        requested = request != self._request
        self._request = request
        if (
            requested
            or not self._basis
            or self._basis[0] is not graph
            or not same(self._basis[1], given)
        ):
            self._rested = self._failing_since = None
            self._secrets.clear()
            self._drop_children(self._memories.keys() - graph.steps.keys())
            self.sweeper.doubt()
            for memory in self._memories.values():
                memory.rerender()
                if requested:
                    memory.reapply()
        # Even if they are equal, since the very same values are compared at no cost.
        self._basis = graph, given
        if requested or time.monotonic() - self._read_at >= graph.spec.interval * _NEARLY:
            self._read_at, self._rested = time.monotonic(), None
            self.sweeper.doubt()
            for memory in self._memories.values():
                memory.reread()

    def _drop_children(self, ids: Iterable[str]) -> None:
        for child in list(ids):
            self._memories.pop(child).retained.cancel()

    def _finished(self, report: Report) -> Report:
        now = time.monotonic()
        self._failing_since = (self._failing_since or now) if report.retrying else None
        if self._failing_since:
            report.due_in(retry_delay(now - self._failing_since))
        if report.ready or not (secrets := self._secret_values()):
            return report
        report.entries = [
            replace(entry, message=redact(entry.message, secrets)) if entry.message else entry
            for entry in report.entries
        ]
        report.rejection, report.refusal = (
            failure and Failure(failure.reason, redact(failure.message, secrets), permanent=True)
            for failure in (report.rejection, report.refusal)
        )
        return report

    def _redact(self, text: str) -> str:
        return redact(text, self._secret_values())

    def _secret_values(self) -> set[str]:
        """What the Secrets among the children hold, and all that was worked out from it."""
        values = set(self._secrets)
        if not self._basis or not self._scope:
            return values
        for step in self._basis[0].steps.values():
            if not step.kind.is_a(SECRET):
                continue
            rendering = self._memories[step.id].rendering
            manifests = [wanted.manifest for wanted in rendering[1]] if rendering else []
            for secret in _objects([manifests, self._scope.variables.get(step.id)]):
                values.update(strings_in(secret.get("stringData")))
                values.update(map(_decoded, strings_in(secret.get("data"))))
        return values


def families_of(
    ledger: Ledger, site: Site, warn: Callable[[str, str], None] = lambda reason, message: None
) -> dict[Place, Family]:
    marks = Marks(Ref.of(ledger.parent), FIELD_MANAGER, site.cluster, site.may_take_over)
    return {
        place: Family(kube, place, ledger, marks, warn, site.confined)
        for place, kube in site.places.items()
    }


def _objects(value: Any) -> list[Object]:
    if isinstance(value, list):
        return [obj for entry in value for obj in _objects(entry)]
    return [value] if value else []


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text, validate=True).decode()
    except ValueError:
        return text

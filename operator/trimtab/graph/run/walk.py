"""One run of a graph on one site. A child starts as soon as all that it awaits is ready.

An error stops only the children that await the one it is in. A walk that found all at rest can
be resumed for just the objects that have changed since, as long as no other child could tell.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from trimtab.compat.cel import ABSENT, narrow
from trimtab.compat.mergepatch import same
from trimtab.composite.state import Place
from trimtab.engine.tasks import WIDE, each
from trimtab.errors import Failure
from trimtab.graph.compile.compiler import Graph, Step, names_needed, names_read
from trimtab.graph.compile.siblings import SIBLINGS
from trimtab.graph.compile.templates import Hole, Rejected
from trimtab.graph.run.memory import RenderedChild
from trimtab.graph.run.rendering import Budget, render
from trimtab.graph.run.report import HELD, ChildState, Entry, Report
from trimtab.graph.run.scope import Scope, Unresolved, taken_from
from trimtab.graph.run.site import Site
from trimtab.graph.run.visit import Visit
from trimtab.kube.objects import Ref

MAX_OUTPUT_BYTES = 256 * 2**10


@dataclass(frozen=True)
class _Result:
    entries: list[Entry]
    excluded: bool = False
    # For dependants to quote: the child at the root of the wait, and its message.
    blocker: str | None = None


class _Excluded(Exception):
    """Its argument says why."""


class _Blocked(Exception):
    pass


class Walk:
    def __init__(
        self,
        graph: Graph,
        site: Site,
        scope: Scope,
        visit: Callable[[Step, Report, bool], Visit],
        held: Collection[str],
        pinned: Mapping[str, str] | None,
    ) -> None:
        self.report = Report()
        # The child that each rendered object belongs to.
        self.wanted: dict[tuple[Place, Ref], str] = {}
        # The objects that are never pruned, under whatever name they are found.
        self.uids: set[str] = set()
        # The children of which it is known what objects they stand for.
        self.rendered: set[str] = set()
        # By child: why it is left out.
        self.left_out: dict[str, str] = {}
        # Once set, no further child is written.
        self.interrupted = False
        self._graph = graph
        self._site = site
        self._scope = scope
        self._visit = visit
        self._held = held
        self._pinned = pinned
        self._budget = Budget()
        self._tasks: dict[str, asyncio.Task[_Result]] = {}
        # By child, once it has been revisited: the place of each object among its renderings.
        self._positions: dict[str, dict[Ref, int]] = {}

    async def run(self) -> Report:
        async with asyncio.TaskGroup() as group:
            for step in self._graph.steps.values():
                self._tasks[step.id] = group.create_task(self._run_step(step))
        for task in self._tasks.values():
            self.report.entries += task.result().entries
        await self._publish_outputs()
        return self.report

    async def revisit(self, changed: Collection[tuple[str, Ref]]) -> bool:
        """Settle these objects of these children again. False if a whole walk has to follow.

        It goes in order, so nothing is written whose dependencies have changed or are not ready.
        """
        steps = self._graph.steps
        if any(child not in steps or child in self.left_out for child, _ in changed):
            return False

        def depth(pair: tuple[str, Ref]) -> int:
            return steps[pair[0]].depth

        self._scope.restart_clock()
        for _, level in groupby(sorted(changed, key=depth), key=depth):
            if not all(await each(level, self._is_as_before, at_once=WIDE)):
                return False
        return not self.interrupted

    async def _is_as_before(self, changed: tuple[str, Ref]) -> bool:
        """Whether the object is ready again, and the same in all that expressions read of it."""
        (child, ref), aside = changed, Report()
        step, variables = self._graph.steps[child], self._scope.variables
        visit, paths = self._visit(step, aside, True), self._graph.paths.get(child)
        rendered = visit.memory.rendering[1] if visit.memory.rendering else []
        if child not in self._positions:
            self._positions[child] = {
                wanted.ref: at for at, wanted in enumerate(rendered) if wanted.selector is None
            }
        position = self._positions[child].get(ref)
        if position is None or self.interrupted or (paths and step.for_each):
            return False
        entry, live = await visit.settle(rendered[position])
        if entry.state is not ChildState.READY or not aside.is_at_rest:
            return False
        if step.for_each:
            variables[child][position] = live
            return True
        before, variables[child] = variables[child], live
        if not paths:
            return True
        if step.child.ref and taken_from(self._graph, child, live) != self.report.taken[child]:
            return False
        return same(narrow({child: before}, paths), narrow({child: live}, paths))

    async def _run_step(self, step: Step) -> _Result:
        visit = self._visit(step, self.report, step.id not in self._held)
        visit.memory.retained.begin()
        try:
            if step.include_when:
                await self._await([step.include_when], (), visit.writes)
                if not self._scope.holds(step.include_when):
                    raise _Excluded(f"its includeWhen is false: {step.child.include_when}")
            await self._await(step.holes, step.child.depends_on, visit.writes)
            visit.writes &= not self.interrupted
            entries = await self._settle(visit, await self._render(visit))
            visit.memory.unready_since.pop(None, None)
            visit.memory.retained.release_unasked()
        except _Excluded as excluded:
            self.left_out[step.id] = str(excluded)
            visit.memory.retained.cancel()
            visit.memory.rerender()
            visit.memory.provenance = None
            self.rendered.add(step.id)
            return _Result([], excluded=True)
        except _Blocked as blocked:
            if visit.writes:
                visit.memory.unready_since.clear()
            known = (
                [each.ref for each in visit.memory.rendering[1]] if visit.memory.rendering else []
            )
            message = f"waiting for {blocked}"
            entries = [Entry(step.id, ChildState.PENDING, message, ref) for ref in known or (None,)]
            return _Result(entries, blocker=str(blocked))
        except Unresolved as waiting:
            entries = [visit.waiting(f"waiting for {waiting}")]
        except Failure as failure:
            entries = [visit.failure(failure)]
        has_value = step.id in self._scope.variables
        blocking = (entry for entry in entries if not (entry.barred and has_value))
        worst = min(blocking, key=lambda entry: entry.state, default=None)
        if worst is None or worst.state is ChildState.READY:
            return _Result(entries)
        return _Result(entries, blocker=f"{step.id}: {worst.message}")

    async def _await(self, holes: list[Hole], after: Iterable[str], writes: bool) -> None:
        """A child that is only observed needs values, and no readiness."""
        mentioned = sorted(names_read(holes) & self._tasks.keys())
        read = {name: await self._tasks[name] for name in mentioned}
        excluded = {name for name, result in read.items() if result.excluded}
        if excluded and (needed := excluded & names_needed(holes)):
            name = min(needed)
            remedy = f"read it as {SIBLINGS}.?{name} to go on without it"
            raise _Excluded(f"it mentions {name}, which is left out ({remedy})")
        for name, result in read.items():
            if result.blocker and (writes or name not in self._scope.variables):
                raise _Blocked(result.blocker)
        for name in after if writes else ():
            if blocker := (await self._tasks[name]).blocker:
                raise _Blocked(blocker)

    async def _render(self, visit: Visit) -> list[RenderedChild]:
        step, memory = visit.step, visit.memory
        basis = self._scope.values_of(step.rendered_from)
        if memory.rendering and memory.rendering[0] == basis:
            self._budget.spend(step, len(memory.rendering[1]), memory.rendered_bytes)
        else:
            memory.rendering = None
            memory.examinations.clear()
            rendered, memory.rendered_bytes = await render(
                self._graph, step, self._scope, self._site, visit.family.marks, self._budget
            )
            memory.rendering = basis, rendered
        for wanted in memory.rendering[1] if step.child.template is not None else ():
            key = visit.family.place, wanted.ref
            if other := self.wanted.get(key):
                by = "for two items" if other == step.id else f"by child {other} too"
                raise Rejected("DuplicateObject", f"child {step.id}", f"{wanted.ref} is made {by}")
            self.wanted[key] = step.id
        self.rendered.add(step.id)
        return memory.rendering[1]

    async def _settle(self, visit: Visit, rendered: list[RenderedChild]) -> list[Entry]:
        step = visit.step
        # Two items of a `ref` may name one object, which is then read once.
        distinct = {(wanted.ref, str(wanted.selector)): wanted for wanted in rendered}
        results = await each(distinct.values(), visit.settle, at_once=WIDE)
        settled = dict(zip(distinct, results, strict=True))
        entries = [entry for entry, _ in settled.values()]
        values = [settled[wanted.ref, str(wanted.selector)][1] for wanted in rendered]
        if any(value is None for value in values):
            return entries
        value = values if step.for_each else values[0]
        if step.child.ref is None or step.child.ref.name is not None:
            # A child whose template has become a `ref` to the same object is still needed.
            self.uids.update(live["metadata"].get("uid", "") for live in values)
        if step.child.ref and step.id in self._graph.paths:
            taken = self.report.taken[step.id] = taken_from(self._graph, step.id, value)
            visit.checkpoint.saw(step.id, taken)
            if self._pinned is not None and self._pinned.get(step.id) != taken:
                # New values make a new revision, which has to wait for its turn in the rollout.
                self.report.due_in(0)
                return [Entry(step.id, ChildState.OUT_OF_SYNC, HELD)]
        self._scope.variables[step.id] = value
        return entries

    async def _publish_outputs(self) -> None:
        report, size = self.report, 0
        for name, template in self._graph.outputs.items():
            try:
                await self._await(template.holes, (), writes=True)
                value: Any = template.render(self._scope.evaluate)
                if value is not ABSENT:
                    size += len(orjson.dumps(value))
                    check_output_size(size)
                    report.outputs[name] = value
            except _Excluded:
                continue
            except _Blocked:
                report.pending_outputs.add(name)
            except Unresolved as waiting:
                report.pending_outputs.add(name)
                message = f"waiting for {waiting}"
                report.entries.append(
                    Entry(template.place, ChildState.PENDING, message, desired=False)
                )
            except Rejected as rejected:
                report.pending_outputs.add(name)
                if not self._held:
                    report.reject(rejected)


def check_output_size(size: int) -> None:
    if size > MAX_OUTPUT_BYTES:
        cause = f"they come to more than the limit of {MAX_OUTPUT_BYTES >> 10} KiB"
        raise Rejected("LimitExceeded", "outputs", cause)

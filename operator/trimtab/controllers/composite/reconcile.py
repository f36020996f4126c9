"""One pass over a Composite."""

from dataclasses import dataclass

from trimtab.api.composite import (
    COMPOSITE_FINALIZER,
    ROLLOUT_ANNOTATION,
    WAVE_ANNOTATION,
    CompositeSpec,
)
from trimtab.controllers.composite import blueprint, fanout
from trimtab.controllers.composite.admissions import annotate
from trimtab.controllers.composite.course import (
    CheckedSpec,
    Course,
    check_spec,
    course_of,
    was_accepted,
)
from trimtab.controllers.composite.parent import (
    let_go,
    next_pass,
    site_of,
    stack_of,
)
from trimtab.controllers.composite.status import SpecWarnings, publish
from trimtab.errors import Failure
from trimtab.gating.parents import clearance_of
from trimtab.graph.check.review import Review, review
from trimtab.graph.compile.compiler import Graph
from trimtab.graph.run.report import Report
from trimtab.kube.objects import Object, is_terminating
from trimtab.runtime.finalizers import add_finalizer, has_finalizer, kind_is_going, remove_finalizer
from trimtab.runtime.outcomes import Done, Outcome, Retry, Stalled
from trimtab.runtime.turn import Turn


@dataclass
class _Compiled:
    """The spec of one generation, so that it is parsed and compiled once."""

    generation: int | None = None
    checked: CheckedSpec | None = None
    review: Review | None = None

    def of(self, composite: Object) -> CheckedSpec:
        generation = composite["metadata"]["generation"]
        if self.checked is None or self.generation != generation:
            self.checked, self.generation, self.review = check_spec(composite), generation, None
        return self.checked

    async def reviewed(self, turn: Turn, graph: Graph) -> Review:
        if self.review is None or self.review.may_change:
            lenient = was_accepted(turn.obj, graph)
            self.review = await review(turn.runtime.kube, graph, lenient=lenient)
        return self.review


async def reconcile(turn: Turn) -> Outcome:
    compiled, verdict = turn.memo(_Compiled), Review()
    checked = compiled.of(turn.obj)
    course, rejection = course_of(turn.obj, checked, going=is_terminating(turn.obj))
    if course is Course.APPLY and checked.graph:
        verdict = await compiled.reviewed(turn, checked.graph)
    turn.memo(SpecWarnings).lines = verdict.warnings
    if verdict.rejection is None:
        return await _follow(turn, course, checked, rejection)
    outcome = await _follow(turn, Course.REJECT, checked, verdict.rejection)
    return Retry(checked.spec.interval) if verdict.may_change else outcome


async def _follow(
    turn: Turn, course: Course, checked: CheckedSpec, rejection: Failure | None
) -> Outcome:
    spec, graph = checked.spec, checked.graph
    try:
        if course in (Course.REMOVE, Course.ORPHAN):
            return await _delete(turn, course, spec, graph)
        if spec.defines:
            applied = graph if course is Course.APPLY else None
            return await blueprint.reconcile(turn, spec, applied, rejection)
        if course is Course.REST:
            return Done()
        if course is Course.REJECT or graph is None:
            return await _reject(turn, rejection)
        await add_finalizer(turn, COMPOSITE_FINALIZER)
        if fanout.applies(turn, spec):
            return await fanout.reconcile(turn, graph)
        return await _on_hub(turn, graph)
    except Failure as failure:
        if not failure.permanent:
            turn.retain_all()
            raise
        return await _reject(turn, failure)


async def _on_hub(turn: Turn, graph: Graph) -> Outcome:
    # What is left of an earlier fan-out would let a later one skip its rollout.
    await annotate(turn, ROLLOUT_ANNOTATION, None)
    await annotate(turn, WAVE_ANNOTATION, None)
    stack = stack_of(turn, site_of(turn, graph.spec))
    report = await stack.converge(graph, turn.obj, await clearance_of(turn), brief=True)
    await _publish_for_hub(turn, report)
    return next_pass(report, graph.spec.interval)


async def _delete(turn: Turn, course: Course, spec: CompositeSpec, graph: Graph | None) -> Outcome:
    if not has_finalizer(turn.obj, COMPOSITE_FINALIZER):
        return Done()
    if await kind_is_going(turn):
        await remove_finalizer(turn, COMPOSITE_FINALIZER)
        return Done()
    if spec.defines:
        return await blueprint.delete(turn, spec, graph)
    if course is Course.ORPHAN:
        await remove_finalizer(turn, COMPOSITE_FINALIZER)
        return Done()
    if fanout.applies(turn, spec):
        return await fanout.delete(turn, spec)
    site = site_of(turn, spec)
    report = await stack_of(turn, site).remove(turn.obj, await clearance_of(turn), spec)
    if await let_go(turn, site, [] if report.ready else [report]):
        return Done()
    await _publish_for_hub(turn, report)
    return next_pass(report, spec.interval)


async def _publish_for_hub(turn: Turn, report: Report) -> None:
    previous = (turn.obj.get("status") or {}).get("outputs")
    fields = {
        "outputs": report.outputs_after(previous) or None,
        "readyClusters": int(report.ready),
        "desiredReadyClusters": 1,
        "clusters": None,
    }
    await publish(turn, {"": report}, fields=fields)


async def _reject(turn: Turn, rejection: Failure | None) -> Outcome:
    """The children stay as they are. So do the outputs, and the rollout's position."""
    await publish(turn, {}, rejection=rejection, fields={"readyClusters": 0})
    return Stalled()

"""One pass over a HelmRelease: observe, decide, act, and again, until there is an outcome."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from trimtab.controllers.helmrelease.act import holds
from trimtab.controllers.helmrelease.act.actions import Actions, Reported
from trimtab.controllers.helmrelease.act.deletion import finalize
from trimtab.controllers.helmrelease.act.guard import Guard
from trimtab.controllers.helmrelease.act.undoing import RollbackHeld
from trimtab.controllers.helmrelease.by_hand import follow_records
from trimtab.controllers.helmrelease.decide.decision import NEEDING_ALL_RECORDS, WRITING, decide
from trimtab.controllers.helmrelease.decide.facts import Facts, blocking
from trimtab.controllers.helmrelease.decide.steps import Next
from trimtab.controllers.helmrelease.observe.absences import Vanished
from trimtab.controllers.helmrelease.observe.claims import check_unclaimed
from trimtab.controllers.helmrelease.observe.dependencies import unmet_dependencies
from trimtab.controllers.helmrelease.observe.facts import gather
from trimtab.controllers.helmrelease.observe.feedback import Feedback
from trimtab.controllers.helmrelease.observe.helmchart import quiet_for
from trimtab.controllers.helmrelease.observe.inputs import read_inputs
from trimtab.controllers.helmrelease.observe.live import Interrupted, LiveWorld
from trimtab.controllers.helmrelease.observe.release import open_release
from trimtab.controllers.helmrelease.pin.annotation import restore_if_lost
from trimtab.controllers.helmrelease.pin.keeping import keep_pinned
from trimtab.controllers.helmrelease.report import endings
from trimtab.controllers.helmrelease.report.reporter import Reporter
from trimtab.controllers.helmrelease.rest import Rest, wake_on_records
from trimtab.controllers.helmrelease.services import Services
from trimtab.controllers.helmrelease.settings import Settings
from trimtab.controllers.helmrelease.takeover import take_over
from trimtab.errors import Failure
from trimtab.kube.objects import annotations, is_terminating
from trimtab.readers.helmrelease import is_under_way
from trimtab.readers.prerequisites import DEPENDS_ON
from trimtab.runtime.finalizers import FLUX_FINALIZER, add_finalizer
from trimtab.runtime.outcomes import Done, Outcome, Retry, Wait
from trimtab.runtime.turn import Turn


async def reconcile(services: Services, turn: Turn) -> Outcome:
    rest = turn.memo(Rest)
    if not turn.triggered and rest.undisturbed and await _dependencies_hold(turn):
        turn.retain_all()
        return Done(rest.interval)
    rest.end()
    async with services.exclusive(turn):
        report = Reporter(turn)
        try:
            if is_terminating(turn.obj):
                return await finalize(turn, report)
            await add_finalizer(turn, FLUX_FINALIZER)
            await take_over(turn)
            pinned = await keep_pinned(services, turn, report)
            if not pinned and turn.obj["spec"].get("suspend") and not is_under_way(turn.obj):
                return Done()
            outcome = pinned or await _steps(services, turn, report)
        except Interrupted:
            # The trigger has queued the next pass already.
            turn.retain_all()
            await report.status.commit()
            return Done()
        except Failure as failure:
            if endings.awaits_chart(failure) and (moment := quiet_for(turn)):
                return Wait(moment)
            outcome = endings.blocked(report, failure, turn.runtime.options)
        report.status.answer_request()
        await report.status.commit()
        # Only now, so that a status which could not be written is tried again.
        rest.confirm()
        return outcome


async def _steps(services: Services, turn: Turn, report: Reporter) -> Outcome:
    settings, world = Settings(turn.obj, turn.runtime.options), LiveWorld(turn, report.fields)
    inputs = await read_inputs(world, settings)
    report.begin(inputs)
    if inputs.wanted is None and report.newest_status in (None, "deployed"):
        # No operation is unfinished, so there is no need to read the records.
        facts = Facts(has_inputs=False, unmet=inputs.unmet)
        if hold := decide(facts, datetime.now(UTC)).hold:
            return holds.held(turn, report, hold, facts)
        return endings.ended(Next.BLOCKED, report, settings, inputs, facts, None)

    release = await open_release(world, settings, report.fields, exact=False)
    release = replace(release, warn=report.warn, redact=report.redact)
    await restore_if_lost(turn, report, release)
    if inputs.wanted:
        latest = await release.history.latest()
        inputs.loop = await turn.memo(Feedback).loop(world, settings, inputs.wanted, latest)
    vanished = turn.memo(Vanished)
    guard = Guard(turn, inputs, report)
    actions = Actions(world, services, settings, inputs, vanished, report, release, guard)
    done: set[Next] = set()
    while True:
        release = actions.release
        latest = await release.history.latest()
        facts = gather(settings, report.fields, release, latest, inputs, vanished)
        facts = await guard.consult(facts, latest, actions.preview())
        decision = decide(facts, datetime.now(UTC), done)
        if decision.step in NEEDING_ALL_RECORDS and not release.history.is_exact:
            await release.history.read()
            continue
        report.decided(settings, inputs, facts, decision)
        if decision.step is Next.HOLD or decision.step in endings.ENDINGS:
            follow_records(turn, release, partial(services.alert_by_hand, turn.ref))
        if decision.step is Next.HOLD:
            assert decision.hold is not None
            if facts.grace_left:
                wake_on_records(turn, release)
            return await holds.held_change(turn, actions, decision.hold, facts, latest)
        if decision.step is Next.REST and latest:
            turn.memo(Rest).prepare(turn, release, latest, settings.spec.interval)
        if decision.step in endings.ENDINGS:
            return endings.ended(decision.step, report, settings, inputs, facts, latest)
        if decision.step in WRITING:
            await check_unclaimed(world, settings, release, latest)
        done.add(decision.step)
        try:
            await actions.take(decision.step, latest)
        except RollbackHeld as held:
            # A newer change that is held itself would make the rollback needless.
            return await holds.held_change(
                turn, actions, decision.hold or held.restraint, facts, latest
            )
        except Reported:
            report.summarize(settings)
            report.retrying()
            return Retry()


async def _dependencies_hold(turn: Turn) -> bool:
    if not turn.obj["spec"].get("dependsOn") and DEPENDS_ON not in annotations(turn.obj):
        return True
    try:
        settings = Settings(turn.obj, turn.runtime.options)
        return not blocking(await unmet_dependencies(LiveWorld(turn, {}), settings))
    except Failure:
        return False

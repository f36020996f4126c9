"""Carrying a pending install, upgrade or rollback to its end.

The record says how far it has come, and every stage may be repeated. So there is one way through,
whether the operation has just begun, was interrupted, or is left from a process that died.
"""

import asyncio
import time
from itertools import groupby

from trimtab.api.kinds import CRD, NAMESPACE
from trimtab.engine.delete import delete
from trimtab.engine.fields.in_place import is_in_place
from trimtab.engine.health import Judge
from trimtab.engine.ordering import may_be_lifted, write_all
from trimtab.engine.ownership import not_replaced
from trimtab.engine.preflight import ApplyStep, changes_before
from trimtab.engine.refusals import Immutable
from trimtab.engine.wait import NotReady, wait_gone, wait_ready, wait_served
from trimtab.errors import Failure
from trimtab.kube.errors import ApiError
from trimtab.kube.objects import Object, Ref, is_terminating
from trimtab.releases.existing import check_adoptable, claim_to_replace, recreatable
from trimtab.releases.hooks import ERROR_LIMIT, Hooks, forget_runs
from trimtab.releases.pending import stays_pending
from trimtab.releases.prepare import Prepared, created_id, objects_to_apply, survey
from trimtab.releases.record import PENDING, Record, Stage
from trimtab.releases.release import MANAGER, Conduct, Release
from trimtab.releases.removal import remove

_SUBJECT = {"install": "Release", "upgrade": "Upgrade", "rollback": "Rollback"}
# Seconds. A crash within them begins the timeout again.
_SHORT_WAIT = 2.0


async def begin(release: Release, prepared: Prepared) -> None:
    """Store the pending record. Nothing of the release changes before this."""
    assert prepared.record.note is not None
    if prepared.namespace:
        try:
            await release.kube.create(prepared.namespace, manager=MANAGER)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
    prepared.record.note.since = time.time()
    await release.history.create(prepared.record, prepared.payload)


async def withdraw(release: Release) -> None:
    """Undo `begin`, if this very owner did that and nothing more. No object is touched."""
    record = await release.history.latest()
    note = release.note_on(record)
    if record is None or note is None or note.owner_uid != release.owner_uid:
        return
    if record.status in PENDING and note.stage == "pre":
        await release.history.drop(record.version)


async def unlock(release: Release, record: Record) -> None:
    """Fail an operation that somebody else left unfinished, as Flux does."""
    record.mark("failed", f"Release unlocked from stale '{record.status}' state")
    record.note = None
    await release.history.save(record)


async def tidy(
    release: Release, record: Record, max_history: int, pinned: int | None = None
) -> None:
    """After an operation: supersede what it replaced, and drop the oldest records."""
    history = release.history
    earlier = [version for version in history.statuses if version < record.version]
    if record.status == "deployed":
        deployed = [version for version in earlier if history.statuses[version] == "deployed"]
        # As in Helm, a first success supersedes the failure or the uninstall before it.
        first = not deployed and "superseded" not in history.statuses.values()
        for version in earlier[-1:] if first else deployed:
            replaced = await history.load(version)
            replaced.mark("superseded")
            await history.save(replaced)
    await history.trim(max_history, pinned)


async def surplus(release: Release, record: Record, objects: list[Object]) -> list[Object]:
    """What earlier revisions applied and this one does not."""
    assert record.note is not None
    note, wanted = record.note, {Ref.of(obj) for obj in objects}

    def spared(ref: Ref) -> bool:
        # An older revision may have had the CRD in crds/, and its record does not always say.
        return ref.is_a(CRD) and (ref.name in note.crds or note.action == "rollback")

    standing = await release.standing_objects(before=record.version)
    return [obj for ref, obj in standing.items() if ref not in wanted and not spared(ref)]


def survivors(release: Release, record: Record, objects: list[Object]) -> list[Ref]:
    """What no deletion on the way to this revision may take with it."""
    return [*map(Ref.of, objects), release.history.ref(record.version), release.owner]


class Operation:
    def __init__(self, release: Release, record: Record, conduct: Conduct) -> None:
        assert record.note is not None
        self._release = release
        self._kube = release.kube
        self._record = record
        self._note = record.note
        self._conduct = conduct
        self._applier = release.applier(conduct, server_side=record.server_side)

    async def carry_on(self, steps: list[ApplyStep] | None = None) -> None:
        """Leave the record deployed or failed. If a Failure is raised, it is still pending.

        ``steps`` saves a second survey when the operation has only just begun.
        """
        try:
            await self._advance(steps)
        except Failure as failure:
            if stays_pending(failure, self._record, self._conduct):
                raise
            await self._clean_up()
            await self._fail(failure.message)
        else:
            rollback = self._note.action == "rollback"
            self._record.mark(
                "deployed", None if rollback else f"{self._note.action.title()} complete"
            )
            await self._finish()

    async def abandon(self, why: str) -> None:
        """Fail the operation without finishing it, once a running hook has ended."""
        if self._note.stage in ("pre", "post"):
            await self._hooks(self._note.stage).finish_running()
        self._note.interrupted = True
        await self._fail(why)

    async def _advance(self, steps: list[ApplyStep] | None) -> None:
        release, conduct, note = self._release, self._conduct, self._note
        if note.stage == "pre" and conduct.hooks and (hooks := self._hooks("pre")).hooks:
            await hooks.run()
            await self._enter("apply")
            steps = None
        objects = await objects_to_apply(release, self._record)
        if note.stage in ("pre", "apply"):
            applied = await self._apply_all(steps or await survey(release, self._record, objects))
            await remove(
                release,
                await surplus(release, self._record, objects),
                survivors(release, self._record, objects),
                conduct,
                note=note,
            )
            objects = applied
        if note.stage != "post":
            if conduct.wait:
                await self._wait(objects)
            # Stored together with the first hook's start.
            note.stage, note.since = "post", time.time()
            if conduct.hooks:
                forget_runs(self._record, f"post-{note.action}")
        await self._hooks("post").run()

    async def _wait(self, objects: list[Object]) -> None:
        """Most waits end at once, so the record says that one has begun only if it has to.

        Until it does, whoever resumes applies the objects again.
        """
        note, release = self._note, self._release
        unstored = note.stage != "wait"
        if unstored:
            note.stage, note.since = "wait", time.time()

        async def store() -> None:
            nonlocal unstored
            if unstored:
                unstored = False
                await release.history.save_note(self._record)

        async def sleep(until: asyncio.Event, seconds: float) -> None:
            left = max(note.since + _SHORT_WAIT - time.time(), 0)
            if unstored and left < seconds:
                await release.sleep(until, left)
                if until.is_set() and left:
                    return
                await store()
                seconds -= left
            await release.sleep(until, seconds)

        # What has run may be deleted at any moment, and another apply would then run it again.
        if any(obj["kind"] in ("Job", "Pod") for obj in objects):
            await store()
        deadline = note.since + self._conduct.timeout
        try:
            await wait_ready(self._kube, objects, self._conduct.judge.examine, deadline, sleep)
        except NotReady:
            raise
        except Exception:
            await store()
            raise

    def _hooks(self, stage: str) -> Hooks:
        return Hooks(self._release, self._record, self._conduct, f"{stage}-{self._note.action}")

    async def _enter(self, stage: Stage) -> None:
        self._note.stage, self._note.since = stage, time.time()
        await self._release.history.save_note(self._record)

    async def _apply_all(self, steps: list[ApplyStep]) -> list[Object]:
        def may_pass(step: ApplyStep, refusal: ApiError) -> bool:
            return may_be_lifted(step.ref, refusal, changes_before(step, steps))

        applied: list[Object] = []
        for kind, group in groupby(steps, key=lambda step: step.ref.kind):
            done = await write_all(list(group), self._apply, may_pass, self._release.sleep)
            if kind == CRD.kind:
                deadline, sleep = time.time() + self._conduct.timeout, self._release.sleep
                await wait_ready(self._kube, done, Judge().examine, deadline, sleep)
                await wait_served(self._kube, done, deadline, sleep)
            applied += done
        return applied

    async def _apply(self, step: ApplyStep) -> Object:
        live = step.live
        if live and self._needs_no_write(step, live):
            return live
        if live and is_terminating(live) and self._conduct.wait:
            await self._outlast(live)
            live = None
        try:
            return await self._applier.apply(step.wanted, live, step.applied, only_if_absent=True)
        except Immutable:
            if live is None or not recreatable(self._release, step, self._conduct):
                raise
        except ApiError as error:
            if live or error.status != 409:
                raise
            # Another release may have made it since the survey, and its claim must not be lost.
            (again,) = await survey(self._release, self._record, [step.wanted])
            if again.live is None:
                raise
            if not self._conduct.take_ownership:
                check_adoptable(self._release, [again])
            return await self._apply(again)
        await self._applier.check_new(step.wanted)
        if spared := await delete(self._kube, live, claim_to_replace(self._release, step)):
            raise not_replaced(step.ref, spared)
        await self._outlast(live)
        self._release.warn(
            "ObjectRecreated", f"{step.ref} was replaced, to change an immutable field"
        )
        return await self._applier.apply(step.wanted)

    def _needs_no_write(self, step: ApplyStep, live: Object) -> bool:
        untouched = self._record.server_side and not step.changes and not is_terminating(live)
        return untouched and is_in_place(live, step.wanted, MANAGER)

    async def _outlast(self, live: Object) -> None:
        await wait_gone(
            self._kube, [live], time.time() + self._conduct.timeout, self._release.sleep
        )

    async def _clean_up(self) -> None:
        objects = self._record.objects or []
        created = set(self._note.created)
        new = [obj for obj in objects if created_id(Ref.of(obj)) in created]
        older = [obj for obj in objects if created_id(Ref.of(obj)) not in created]
        # A CRD or a namespace may have been filled by others meanwhile.
        new = [obj for obj in new if obj["kind"] not in (CRD.kind, NAMESPACE.kind)]
        try:
            staying = survivors(self._release, self._record, older)
            await remove(self._release, new, staying, self._conduct)
        except Failure as failure:
            self._release.warn("ObjectLeft", f"cannot clean up after the failure: {failure}")

    async def _fail(self, cause: str) -> None:
        self._note.error = self._release.redact(cause)[:ERROR_LIMIT]
        subject = f'{_SUBJECT[self._note.action]} "{self._release.name}"'
        self._record.mark("failed", f"{subject} failed: {self._note.error}")
        await self._finish()

    async def _finish(self) -> None:
        self._note.stage, self._note.since, self._note.created = "done", time.time(), []
        self._note.ended = self._note.since
        await self._release.history.save(self._record)

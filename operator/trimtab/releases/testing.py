"""Running a deployed revision's test hooks. Its status and number stay as they are."""

import time
from collections.abc import Callable, Sequence

from trimtab.api.helmrelease_actions import TestFilter
from trimtab.kube.objects import Object
from trimtab.releases.hooks import HookFailed, Hooks, forget_runs, phase_of
from trimtab.releases.record import Note, Record
from trimtab.releases.release import Conduct, Release


def chosen_by(filters: Sequence[TestFilter]) -> Callable[[Object], bool]:
    included = {each.name for each in filters if not each.exclude}
    excluded = {each.name for each in filters if each.exclude}

    def chosen(hook: Object) -> bool:
        name = hook.get("name")
        return name not in excluded and (not included or name in included)

    return chosen


async def run_tests(
    release: Release, record: Record, conduct: Conduct, filters: Sequence[TestFilter]
) -> tuple[list[Object], str]:
    """The hooks that the filters chose, with their runs, and the failure if there was one."""
    if record.note is None:
        record.note = Note(owner=release.owner_id)
    elif not release.note_on(record):
        taken = {"owner": release.owner_id, "action": "adopt", "stage": "done"}
        record.note = record.note.model_copy(update=taken)
    if record.note.stage != "test":
        record.note.stage, record.note.since = "test", time.time()
        forget_runs(record, "test")
    tests = Hooks(release, record, conduct, "test", chosen_by(filters))
    try:
        await tests.run()
    except HookFailed as failure:
        return [hook for hook in tests.hooks if phase_of(hook)], failure.message
    return tests.hooks, ""

"""When a controller is called, on a real API server. HelmRepository stands for any kind."""

import asyncio

import pytest

from tests.support.cluster import has_condition
from tests.support.manifests import helm_repository, secret
from tests.support.runtime import running, until
from trimtab.api.kinds import HELM_REPOSITORY, SECRET
from trimtab.errors import Failure
from trimtab.kube.errors import ApiError
from trimtab.kube.objects import Ref, is_terminating, labels
from trimtab.runtime.controller import control
from trimtab.runtime.finalizers import add_finalizer, remove_finalizer
from trimtab.runtime.outcomes import Done, Retry
from trimtab.runtime.status import Writer

KIND = "HelmRepository"
FINALIZER = "trimtab.dev/test"


def source(name="charts", **labels):
    obj = helm_repository("http://127.0.0.1:1", name)
    obj["metadata"]["labels"] = labels
    return obj


def controlling(reconcile):
    return lambda runtime: control(runtime, "test", HELM_REPOSITORY, reconcile)


async def test_only_a_change_of_intent_starts_a_pass(plane, ns):
    passes = []

    async def reconcile(turn):
        await add_finalizer(turn, FINALIZER)
        status = turn.status(Writer())
        status.set("Ready", True, "Fine", f"pass {len(passes)}")
        await status.commit()
        passes.append((turn.ref.name, turn.obj["metadata"]["generation"]))
        return Done()

    plane.apply(source("a"), ns)
    async with running(plane, ns, controlling(reconcile), concurrent=1):
        await until(lambda: len(passes) == 1)
        plane.patch(KIND, ns, "a", {"metadata": {"labels": {"team": "x"}}})
        plane.apply(source("marker"), ns)
        await until(lambda: len(passes) == 2)
        plane.patch(KIND, ns, "a", {"spec": {"interval": "2h"}})
        await until(lambda: len(passes) == 3)
        request = {"reconcile.fluxcd.io/requestedAt": "now"}
        plane.patch(KIND, ns, "a", {"metadata": {"annotations": request}})
        await until(lambda: len(passes) == 4)
    assert passes == [("a", 1), ("marker", 1), ("a", 2), ("a", 2)]


@pytest.mark.parametrize("heard", ["during the retry", "after it"])
async def test_a_status_whose_answer_was_lost_does_not_outlast_a_later_verdict(plane, ns, heard):
    """The watch is behind, so the retry finds Ready in the cache and has nothing to write."""
    verdicts, ended, late = [True, False, True, True], [], []

    async def reconcile(turn):
        status, cache, patch = turn.status(Writer()), turn.cache, turn.kube.patch

        async def unanswered(*arguments, **options):
            turn.kube.patch, cache.put = patch, lambda obj, **_: late.append(obj)
            await patch(*arguments, **options)
            await until(lambda: any(has_condition(obj, "Ready", "False") for obj in late))
            raise ApiError(0, "Unreachable", "no answer")

        if not (ready := verdicts.pop(0)):
            turn.kube.patch = unanswered
        status.set("Ready", ready, "Tested", "")
        await status.commit()
        if len(verdicts) == 1 and heard == "during the retry":
            catch_up(cache)
        ended.append(ready)
        return Done()

    def catch_up(cache):
        del cache.put
        for obj in late:
            cache.put(obj)

    plane.apply(source(), ns)
    async with running(plane, ns, controlling(reconcile), min_retry_delay=0.01) as (runtime, _):
        await until(lambda: ended)
        runtime.controllers[0].queue.trigger(Ref.to(HELM_REPOSITORY, ns, "charts"))
        if heard == "after it":
            await until(lambda: len(ended) == 2)
            assert has_condition(plane.get(KIND, ns, "charts"), "Ready", "False")
            catch_up(runtime.watch(HELM_REPOSITORY))
        await until(lambda: len(ended) == 3)
    assert has_condition(plane.get(KIND, ns, "charts"))


async def test_another_kopf_operators_marks_are_neither_read_nor_removed(plane, ns):
    passes = []

    async def reconcile(turn):
        passes.append(turn.obj["metadata"]["generation"])
        return Done()

    obj = source()
    obj["metadata"]["finalizers"] = ["kopf.zalando.org/KopfFinalizerMarker"]
    obj["metadata"]["annotations"] = {"kopf.zalando.org/last-handled-configuration": "not JSON"}
    plane.apply(obj, ns)
    async with running(plane, ns, controlling(reconcile)):
        await until(lambda: passes)
        written = plane.patch(KIND, ns, "charts", {"spec": {"interval": "2h"}})
        await until(lambda: 2 in passes)
    assert plane.get(KIND, ns, "charts") == written
    assert written["metadata"]["finalizers"] == obj["metadata"]["finalizers"]


async def test_failures_are_retried_unless_they_are_permanent(plane, ns):
    passes = []

    async def reconcile(turn):
        passes.append(name := turn.ref.name)
        if name == "bug":
            raise KeyError
        if name == "retry":
            return Retry()
        raise Failure("Broken", "it broke", permanent=name == "permanent")

    retried = ("bug", "retry", "transient")
    plane.apply_all(ns, *map(source, ("permanent", *retried)))
    async with running(plane, ns, controlling(reconcile), min_retry_delay=0.01):
        await until(lambda: all(passes.count(name) >= 4 for name in retried))
    assert passes.count("permanent") == 1


async def test_what_a_pass_read_wakes_it_when_it_appears_changes_and_goes(plane, ns):
    seen = []

    async def reconcile(turn):
        found = await turn.read(Ref.to(SECRET, ns, "values"))
        seen.append(found and found["data"]["key"])
        return Done()

    plane.apply(source(), ns)
    async with running(plane, ns, controlling(reconcile)):
        await until(lambda: seen)
        for text, encoded in (("a", "YQ=="), ("b", "Yg==")):
            plane.apply(secret("values", {"key": text}), ns)
            await until(lambda encoded=encoded: seen[-1] == encoded)
        plane.delete("Secret", ns, "values")
        await until(lambda: seen[-1] is None)


async def test_a_finalizer_written_from_a_stale_copy_loses_nobody_elses(plane, ns):
    def set_finalizers(*names):
        plane.patch(KIND, ns, "charts", {"metadata": {"finalizers": names}})

    def finalizers():
        return plane.get(KIND, ns, "charts")["metadata"]["finalizers"]

    done = asyncio.Queue()

    async def reconcile(turn):
        # These calls block the loop, so the cache cannot learn of them before our write.
        if is_terminating(turn.obj):
            set_finalizers("example.com/second", FINALIZER)
            await remove_finalizer(turn, FINALIZER)
        else:
            set_finalizers("example.com/first", "example.com/second")
            await add_finalizer(turn, FINALIZER)
        done.put_nowait(finalizers())
        return Done()

    plane.apply(source(), ns)
    async with running(plane, ns, controlling(reconcile)):
        assert await done.get() == ["example.com/first", "example.com/second", FINALIZER]
        plane.delete(KIND, ns, "charts")
        assert await done.get() == ["example.com/second"]


@pytest.mark.parametrize("replaced", [False, True])
async def test_a_pass_goes_no_further_once_its_object_is_deleted(plane, ns, replaced):
    old = plane.apply(source(), ns)["metadata"]["uid"]
    began, went_on = [], []

    async def reconcile(turn):
        began.append(uid := turn.obj["metadata"]["uid"])
        if uid == old:
            plane.delete(KIND, ns, "charts")
            plane.apply(source("charts" if replaced else "other"), ns)
        await add_finalizer(turn, FINALIZER)
        went_on.append(uid)
        return Done()

    async with running(plane, ns, controlling(reconcile), concurrent=1):
        await until(lambda: went_on)
    assert old in began
    assert old not in went_on


async def test_a_pass_is_cut_off_when_its_object_leaves_the_shard(plane, ns):
    news = asyncio.Queue()

    async def reconcile(turn):
        news.put_nowait(("began", turn.ref.name, labels(turn.obj)))
        try:
            await asyncio.Event().wait()
        finally:
            news.put_nowait("cut off")

    plane.apply_all(ns, source("theirs", shard="b"), source("ours", shard="a"))
    async with running(plane, ns, controlling(reconcile), watch_label_selector="shard=a"):
        assert await news.get() == ("began", "ours", {"shard": "a"})
        plane.apply(source("ours", shard="b"), ns)
        assert await news.get() == "cut off"


async def test_a_repeated_event_is_counted_rather_than_stored_again(plane, ns):
    obj = source()
    obj["metadata"]["annotations"] = {"event.toolkit.fluxcd.io/team": "x", "other": "y"}
    obj = plane.apply(obj, ns)
    async with running(plane, ns, lambda runtime: None) as (runtime, _):
        for _ in range(6):
            runtime.events.record(
                obj, "Failed", "é" * 9000, warning=True, metadata={"revision": "1"}
            )
        runtime.events.record(obj, "Succeeded", "fine")
        await runtime.events.stop(120)
    failed, succeeded = sorted(plane.events(ns, "charts"), key=lambda event: event["reason"])
    assert (failed["type"], failed["count"], len(failed["message"])) == ("Warning", 6, 8000)
    assert (succeeded["type"], succeeded["count"]) == ("Normal", 1)
    assert failed["metadata"]["annotations"] == {
        "event.toolkit.fluxcd.io/team": "x",
        "source.toolkit.fluxcd.io/revision": "1",
    }

import asyncio
from collections import defaultdict
from types import SimpleNamespace

import pytest

from tests.support.runtime import until
from trimtab import tenants
from trimtab.runtime import queue as queue_module
from trimtab.runtime.queue import Queue
from trimtab.tenants import Pool, Tenant, current


class Bench:
    """A queue whose passes last until the test ends them. Keys that start with "p" park."""

    def __init__(self, slots, tenant_of=None):
        self.queue = Queue(self._work, slots, tenant_of)
        self.started, self.ended, self.charged = [], [], []
        self.slots = {}
        self._gates = defaultdict(lambda: asyncio.Semaphore(0))

    async def _work(self, key, slot):
        self.started.append(key)
        self.charged.append(current())
        self.slots[key] = slot
        if key.startswith("p"):
            async with slot.parked():
                await self._gates[key].acquire()
        else:
            await self._gates[key].acquire()
        self.ended.append(key)

    async def trigger(self, *keys):
        for key in keys:
            self.queue.trigger(key)
        await settle()

    async def end(self, key):
        self._gates[key].release()
        await settle()


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


@pytest.fixture
async def bench():
    bench = Bench(slots=1)
    bench.queue.start()
    yield bench
    await bench.queue.stop(0)


async def test_a_change_goes_before_the_routine_first_passes():
    bench = Bench(slots=1)
    await bench.trigger("a", "b", "unsettled", "edited")
    bench.queue.start(routine=lambda key: key != "unsettled")
    await bench.trigger("edited", "new")
    for key in ("unsettled", "edited", "new", "a"):
        await bench.end(key)
    assert bench.started == ["unsettled", "edited", "new", "a", "b"]
    assert all(slot.triggered for slot in bench.slots.values())
    await bench.queue.stop(0)


async def test_routine_passes_begin_one_in_each_turn_of_the_loop():
    bench = Bench(slots=3)
    await bench.trigger("a", "b", "c")
    bench.queue.start(routine=lambda _: True)
    assert bench.queue.depth == 2
    await settle()
    assert bench.started == ["a", "b", "c"]
    await bench.queue.stop(0)


async def test_nothing_runs_before_the_start():
    bench = Bench(slots=2)
    await bench.trigger("a", "b", "c", "a")
    assert (bench.started, bench.queue.depth) == ([], 3)
    bench.queue.start()
    await settle()
    assert (bench.started, bench.queue.depth) == (["a", "b"], 1)
    await bench.queue.stop(0)


async def test_triggers_during_a_pass_wake_it_and_make_one_more(bench):
    await bench.trigger("p")
    await bench.trigger("p", "p", "p")
    assert bench.started == ["p"]
    assert bench.slots["p"].woken.is_set()
    await bench.end("p")
    await bench.end("p")
    assert bench.started == bench.ended == ["p", "p"]


async def test_a_change_goes_before_an_interval_that_ran_out(bench):
    await bench.trigger("busy")
    bench.queue.schedule("timer", 0)
    await until(lambda: bench.queue.depth == 1)
    await bench.trigger("changed")
    await bench.end("busy")
    await bench.end("changed")
    assert bench.started == ["busy", "changed", "timer"]
    assert [bench.slots[key].triggered for key in ("changed", "timer")] == [True, False]


async def test_a_parked_pass_holds_no_worker_and_resumes_before_new_work(bench):
    await bench.trigger("p", "a", "b")
    assert bench.started == ["p", "a"]
    await bench.end("p")
    assert bench.ended == []
    await bench.end("a")
    assert (bench.ended, bench.started) == (["a", "p"], ["p", "a", "b"])


@pytest.mark.parametrize("key", ["a", "p"])
async def test_a_cancelled_pass_gives_back_exactly_its_worker(bench, key):
    await bench.trigger(key)
    bench.queue.cancel(key)
    await bench.trigger("b", "c")
    assert (bench.started, bench.ended) == ([key, "b"], [])


async def test_a_pass_cancelled_before_its_first_step_loses_no_worker():
    bench = Bench(slots=1)
    bench.queue.trigger("a")
    bench.queue.start()
    bench.queue.cancel("a")
    await bench.trigger("b")
    assert bench.started[-1] == "b"
    await bench.queue.stop(0)


async def test_stopping_lets_a_pass_finish_and_starts_no_other(bench):
    await bench.trigger("a", "b")
    stopping = asyncio.create_task(bench.queue.stop(60))
    await settle()
    await bench.end("a")
    await stopping
    assert bench.started == bench.ended == ["a"]


async def test_workers_are_stuck_only_while_work_waits_for_them(bench, monkeypatch):
    await bench.trigger("a", "b")
    assert not bench.queue.is_stuck()
    monkeypatch.setattr(queue_module, "_STUCK_AFTER", -1)
    assert bench.queue.is_stuck()
    await bench.end("a")
    assert not bench.queue.is_stuck()


async def test_a_forgotten_key_is_cut_off_and_not_run_again(bench):
    await bench.trigger("a", "b", "c")
    await bench.trigger("a")
    assert bench.queue.is_busy("b") and not bench.queue.is_running("b")
    bench.queue.forget("a")
    bench.queue.forget("b")
    await until(lambda: "c" in bench.started)
    await bench.end("c")
    assert (bench.started, bench.ended) == (["a", "c"], ["c"])
    assert not any(map(bench.queue.is_busy, "abc"))


async def test_closing_cuts_off_a_pass_and_starts_no_other(bench):
    await bench.trigger("a", "b")
    bench.queue.close()
    await until(lambda: not bench.queue.is_running("a"))
    await bench.trigger("c")
    assert (bench.started, bench.ended) == (["a"], [])


async def test_a_tenant_whose_passes_hang_leaves_a_worker_for_another():
    bench = Bench(slots=2, tenant_of=lambda key: Tenant(key[0]))
    bench.queue.start()
    await bench.trigger("a1", "a2", "a3", "a4")
    await bench.trigger("b1")
    assert bench.started == ["a1", "a2", "b1"]
    assert bench.charged == [Tenant("a"), Tenant("a"), Tenant("b")]
    await bench.queue.stop(0)


async def test_workers_whose_requests_keep_ending_are_not_stuck(monkeypatch):
    clock, answered = SimpleNamespace(monotonic=lambda: 0), asyncio.Event()
    monkeypatch.setattr(queue_module, "time", clock)
    monkeypatch.setattr(tenants, "time", clock)

    async def work(key, slot):
        async with Pool(1, reserve=0).place():
            await answered.wait()
        await asyncio.Event().wait()

    queue = Queue(work, slots=1)
    queue.trigger("a")
    queue.trigger("b")
    queue.start()
    clock.monotonic = lambda: 3600
    assert queue.is_stuck()
    answered.set()
    await settle()
    assert not queue.is_stuck()
    await queue.stop(0)


async def test_routine_passes_trickle_while_a_change_has_just_begun_in_any_queue(monkeypatch):
    monkeypatch.setattr(queue_module, "_RIGHT_OF_WAY", 3600)
    monkeypatch.setattr(queue_module, "_GAP", 3600)
    changing, checking = Bench(slots=3), Bench(slots=3)
    checking.queue._right_of_way = changing.queue._right_of_way
    changing.queue.start()
    await changing.trigger("edited")
    await checking.trigger("a", "b", "c")
    checking.queue.start(routine=lambda _: True)
    await checking.trigger("new")
    assert checking.started == ["a", "new"]

    await changing.end("edited")
    await checking.end("new")
    checking.queue._end_gap()
    await settle()
    assert checking.started == ["a", "new", "b", "c"]
    await checking.queue.stop(0)

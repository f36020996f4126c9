"""A stack at rest visits only what has changed, and ends as a whole walk would."""

import asyncio

import pytest

from tests.support.composites import child, composite, lookup, note
from tests.support.manifests import config_map
from tests.support.runtime import connect
from trimtab.composite.ledger import Ledger
from trimtab.controllers.composite.course import check_spec
from trimtab.gating.clearance import Clearance
from trimtab.graph.run.site import Account, Site
from trimtab.graph.run.stack import Stack
from trimtab.graph.run.visit import Visit

STACK = composite(
    lookup("settings"),
    note("alone", word="ours"),
    note("first", word="${settings.data.word}"),
    note("second", word="${first.data.word}", extra="${first.data.?extra.orValue('none')}"),
    child("judged", readyWhen="${!self.?data.?closed.hasValue()}"),
    note("last", word="ours") | {"dependsOn": ["judged"]},
    child("items", config_map("${item}", {"word": "ours"}), forEach="${['a', 'b', 'c']}"),
    outputs={"shown": "${alone.data.?shown.orValue('')}"},
)
OBJECTS = 9


class Resting:
    def __init__(self, plane, ns, kube, visited):
        self.plane, self.ns, self._visited = plane, ns, visited
        plane.apply(config_map("settings", {"word": "ours"}), ns)
        self.parent = plane.apply(STACK, ns)
        self.graph, self._woken = check_spec(self.parent).graph, asyncio.Event()
        self.stack = Stack(Ledger(kube, self.parent), Site(kube, Account(ns)), self._woken.set)

    async def run(self):
        self._woken.clear()
        self._visited.clear()
        self.report = await self.stack.converge(self.graph, self.parent, Clearance())
        return sorted(self._visited)

    async def after(self, *edits):
        """Edit ConfigMaps, and return those that the next run visits."""
        for name, data in edits:
            self._woken.clear()
            self.plane.patch("ConfigMap", self.ns, name, {"data": data})
            await asyncio.wait_for(self._woken.wait(), 120)
        return await self.run()

    def data(self, name):
        return self.plane.get("ConfigMap", self.ns, name)["data"]


@pytest.fixture
async def resting(plane, ns, monkeypatch):
    visited, settle = [], Visit.settle

    def noting(visit, wanted):
        visited.append(wanted.ref.name)
        return settle(visit, wanted)

    monkeypatch.setattr(Visit, "settle", noting)
    async with connect(plane) as kube:
        # Once the watch has begun, it does not ask for everything to be read again.
        begun = asyncio.Event()
        resting = Resting(plane, ns, kube, visited)
        kube.watches.subscribe(resting.graph.steps["alone"].kind, lambda change: begun.set())
        await begun.wait()
        await resting.run()
        assert resting.report.ready
        yield resting


async def test_drift_is_corrected_without_a_visit_to_any_other_object(resting):
    first = resting.report

    for name in ("alone", "first", "b", "last"):
        assert await resting.after((name, {"word": "theirs"})) == [name]
        assert resting.data(name)["word"] == "ours"
        assert resting.report == first
    assert await resting.after(("settings", {"unread": "1"})) == ["settings"]
    assert await resting.run() == []


async def test_whatever_an_expression_reads_reaches_its_readers(resting):
    await resting.after(("first", {"extra": "added"}))
    assert resting.data("second")["extra"] == "added"

    await resting.after(("alone", {"shown": "added"}))
    assert resting.report.outputs == {"shown": "added"}

    await resting.after(("settings", {"word": "new"}))
    assert resting.data("second")["word"] == "new"
    assert await resting.after(("a", {"word": "theirs"})) == ["a"]


async def test_nothing_is_corrected_behind_a_child_that_is_no_longer_ready(resting):
    await resting.after(("last", {"word": "theirs"}), ("judged", {"closed": "1"}))
    assert not resting.report.ready and resting.data("last")["word"] == "theirs"

    assert len(await resting.after(("judged", {"closed": None}))) == OBJECTS
    assert resting.report.ready and resting.data("last")["word"] == "ours"


async def test_a_lost_record_of_the_children_is_written_again(resting, plane, ns):
    written = plane.get("Composite", ns, "stack")["metadata"]["annotations"]
    lost = {"metadata": {"annotations": dict.fromkeys(written)}}
    resting.parent = plane.patch("Composite", ns, "stack", lost)

    await resting.run()

    assert plane.get("Composite", ns, "stack")["metadata"]["annotations"] == written

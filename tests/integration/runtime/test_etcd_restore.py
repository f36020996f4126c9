"""An operator that outlives a restore of etcd goes by the restored objects, and hears new changes.

A standby always outlives it. So does a leader that holds no Lease.
"""

import asyncio
from functools import partial

from tests.support.composites import (
    Blueprint,
    child,
    composite,
    note,
    ready,
    recorded_kinds,
    requested,
)
from tests.support.manifests import config_map, secret
from tests.support.releases import App
from tests.support.runtime import caching, connect, names, running, sources, until
from trimtab.api.kinds import HELM_REPOSITORY
from trimtab.kube.objects import Ref
from trimtab.runtime import sweep as sweep_module
from trimtab.runtime.controller import control
from trimtab.runtime.informer import Informer


def run_ahead(cluster):
    """Use up more resource versions than the test does after the restore."""
    for count in range(500):
        cluster.apply(config_map("ticker", {"count": str(count)}), "default")


def from_the_future(obj):
    return {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(10**12)}}


def test_a_leader_does_not_repeat_the_changes_that_a_restore_has_undone(new_cluster, charts):
    cluster = new_cluster()
    cluster.start_operator(grace="1h")
    ns = cluster.namespace()
    app, blueprint = App(cluster, ns, charts), Blueprint(cluster, ns)
    changed = composite(note("c"), child("b", secret("b", {})), name="plain", interval="1s")

    def greet(name, word):
        blueprint.instance(name, spec={"word": word})
        cluster.wait("ConfigMap", ns, name, lambda obj: obj["data"]["word"] == word)
        cluster.wait_ready(blueprint.kind, ns, name)

    def states():
        found = (cluster.get("ConfigMap", ns, name) for name in ("a", "edited", "deleted"))
        return [obj["metadata"]["resourceVersion"] for obj in found]

    app.install()
    ready(cluster, ns, composite(note("a"), name="plain"))
    ready(cluster, ns, blueprint.manifest())
    greet("edited", "kept")
    greet("deleted", "kept")
    before = states()
    cluster.plane.take_snapshot()

    run_ahead(cluster)
    ready(cluster, ns, changed)
    greet("edited", "lost")
    greet("added", "lost")
    cluster.delete(blueprint.kind, ns, "deleted")
    cluster.wait_deleted(blueprint.kind, ns, "deleted")
    app.delete()
    cluster.plane.restore_snapshot()

    requested(cluster, ns, "plain")
    requested(cluster, ns, "edited", blueprint.kind)
    requested(cluster, ns, "deleted", blueprint.kind)
    requested(cluster, ns, app.name, "HelmRelease")
    assert states() == before
    assert cluster.find("Secret", ns, "b") is None
    assert app.revisions() == ["deployed"]

    greet("added", "again")
    assert sorted(recorded_kinds(ready(cluster, ns, changed))) == ["ConfigMap", "Secret"]


async def test_a_watch_from_a_lost_version_is_replaced_though_no_object_differs(new_cluster):
    cluster = new_cluster()
    cluster.plane.take_snapshot()
    run_ahead(cluster)
    async with running(cluster, "default", caching) as (runtime, feed):
        cache = runtime.watch(HELM_REPOSITORY)
        [obj] = sources(cluster, "default", "a")
        ref = Ref.of(obj)
        await until(lambda: cache.get(ref))
        cluster.delete(ref.kind, ref.namespace, ref.name)
        await until(lambda: not cache.get(ref))
        await asyncio.to_thread(cluster.plane.restore_snapshot)
        await feed.sweep()
        # With no further sweep, only the watch can deliver it.
        async with feed._sweeping:
            sources(cluster, "default", "a")
            await until(lambda: cache.get(ref))


async def test_an_object_that_goes_back_loses_its_running_pass_and_its_memory(plane, ns):
    remembered = []

    async def reconcile(turn):
        remembered.append(len(turn.memo(list)))
        turn.memo(list).append("seen")
        await asyncio.Event().wait()

    [obj] = sources(plane, ns, "a")
    setup = partial(control, name="test", kind=HELM_REPOSITORY, reconcile=reconcile)
    async with running(plane, ns, setup) as (runtime, _):
        await until(lambda: remembered)
        cache = runtime.watch(HELM_REPOSITORY)
        cache.put(from_the_future(obj))
        cache.put(obj, force=True)
        await until(lambda: len(remembered) == 2)
    assert remembered == [0, 0]


async def test_the_cache_of_a_blueprints_kind_goes_back_with_a_new_listing(plane, ns):
    [obj] = sources(plane, ns, "a")
    async with connect(plane) as kube:
        feed = Informer(kube, HELM_REPOSITORY, Ref.to(HELM_REPOSITORY, ns), lambda: None)
        feed.cache.put(from_the_future(obj) | {"spec": {}})
        await feed.relist()
        feed.cancel()
    assert feed.cache.get(Ref.of(obj))["spec"] == obj["spec"]


async def test_a_restore_that_takes_versions_backwards_is_repaired(plane, ns, monkeypatch):
    monkeypatch.setattr(sweep_module, "_PATIENCE", 0.1)
    [obj] = sources(plane, ns, "a")

    def watches_begun():
        path = f"/namespaces/{ns}/helmrepositories?watch"
        events = plane.plane.audit_events()
        return sum(path in e["requestURI"] and e["stage"] == "ResponseStarted" for e in events)

    async with running(plane, ns, caching) as (runtime, feed):
        await until(watches_begun)
        before, cache = watches_begun(), runtime.watch(HELM_REPOSITORY)
        cache.put(from_the_future(obj))
        await feed.sweep()
        assert (
            cache.get(Ref.of(obj))["metadata"]["resourceVersion"]
            == obj["metadata"]["resourceVersion"]
        )
        # The watch must start afresh, since its own version is from the future too.
        await until(lambda: watches_begun() > before)
        sources(plane, ns, "b")
        await until(lambda: names(cache) == ["a", "b"])


async def test_a_version_that_a_restore_gave_out_again_is_not_believed(plane, ns, monkeypatch):
    monkeypatch.setattr(sweep_module, "_PATIENCE", 0.1)
    ahead, twin = sources(plane, ns, "ahead", "twin")
    async with running(plane, ns, caching) as (runtime, feed):
        cache = runtime.watch(HELM_REPOSITORY)
        cache.put(from_the_future(ahead))
        cache.put({**twin, "spec": {"url": "http://127.0.0.1:2"}}, force=True)
        await feed.sweep()
        assert cache.get(Ref.of(twin))["spec"] == twin["spec"]

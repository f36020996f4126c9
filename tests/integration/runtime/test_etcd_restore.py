"""An operator that outlives a restore of etcd goes by the restored objects, and hears new changes.

A standby always outlives it. So does a leader that holds no Lease.
"""

import asyncio

from tests.support.composites import (
    Blueprint,
    child,
    composite,
    note,
    ready,
    recorded_kinds,
    requested,
)
from tests.support.manifests import config_map, helm_repository, secret
from tests.support.releases import App
from tests.support.runtime import running, until
from trimtab.api.kinds import HELM_REPOSITORY
from trimtab.kube.objects import Ref


def run_ahead(cluster):
    """Use up more resource versions than the test does after the restore."""
    for count in range(500):
        cluster.apply(config_map("ticker", {"count": str(count)}), "default")


def test_a_leader_does_not_repeat_the_changes_that_a_restore_has_undone(new_cluster, charts):
    cluster = new_cluster()
    cluster.start_operator(grace="1h")
    ns = cluster.namespace()
    app, blueprint = App(cluster, ns, charts), Blueprint(cluster, ns)
    changed = composite(child("b", secret("b", {})), name="plain")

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
    assert recorded_kinds(ready(cluster, ns, changed)) == ["Secret"]


async def test_a_watch_from_a_lost_version_is_replaced_though_no_object_differs(new_cluster):
    cluster, source = new_cluster(), helm_repository("http://127.0.0.1:1")
    cluster.plane.take_snapshot()
    run_ahead(cluster)
    async with running(cluster, "default", lambda it: it.watch(HELM_REPOSITORY)) as (runtime, feed):
        cache = runtime.watch(HELM_REPOSITORY)
        ref = Ref.of(cluster.apply(source, "default"))
        await until(lambda: cache.get(ref))
        cluster.delete(ref.kind, ref.namespace, ref.name)
        await until(lambda: not cache.get(ref))
        await asyncio.to_thread(cluster.plane.restore_snapshot)
        await feed.sweep()
        # With no further sweep, only the watch can deliver it.
        async with feed._sweeping:
            cluster.apply(source, "default")
            await until(lambda: cache.get(ref))

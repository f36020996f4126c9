"""The requests that an operation does without, and that it makes them whenever they matter."""

from collections import Counter

import pytest

from tests.support.gated import HELD, writes
from tests.support.manifests import config_map
from tests.support.runtime import connect
from trimtab.engine.fields.in_place import is_in_place
from trimtab.releases.history import History
from trimtab.sandbox.plane import OPERATOR

STEADY = {
    f"templates/{name}.yaml": config_map(name, {"a": "1", "state": "ready"})
    for name in ("untouched", "edited", "emptied", "deleted")
}


def record_lists(cluster, ns):
    """For each list of a release's records, whether it was exact."""
    return [
        "resourceVersion=0" not in event["requestURI"]
        for event in cluster.plane.audit_events()
        if event["verb"] == "list" and event["user"]["username"] == OPERATOR
        if f"/namespaces/{ns}/secrets?" in event["requestURI"]
        if "owner%3Dhelm" in event["requestURI"]
    ]


def test_an_install_takes_eight_writes_beside_its_objects(gated, cluster, ns):
    cluster.wait_ready("HelmRepository", ns, "charts")
    gated.deploy()
    cluster.wait_event(ns, "app", "InstallSucceeded")

    made = Counter(resource for _, resource, name in writes(cluster, ns) if name.endswith("app"))
    made += Counter(resource for _, resource, name in writes(cluster, ns) if "app." in name)
    # A HelmChart that takes over a second is reported as awaited, or as under way.
    slow = {"helmreleases": 1, "helmcharts": 1}
    least = {"helmreleases": 3, "helmcharts": 2, "secrets": 2, "events": 1, "configmaps": 1}
    assert Counter(least) <= made <= Counter(least) + Counter(slow)
    chart = cluster.get("HelmChart", ns, f"{ns}-app")
    assert chart["metadata"]["finalizers"] == ["finalizers.fluxcd.io"]


def test_an_upgrade_writes_only_what_is_not_as_its_manifest_says(gated, cluster, ns):
    gated.publish(STEADY, version="2.0.0")
    gated.deploy(version="2.0.0")
    cluster.patch("ConfigMap", ns, "edited", {"data": {"a": "2"}})
    cluster.patch("ConfigMap", ns, "emptied", {"data": {"a": None}})
    cluster.delete("ConfigMap", ns, "deleted")
    before = len(writes(cluster, ns))

    gated.deploy(version="2.0.0", values={"note": "new"})

    written = {name for _, kind, name in writes(cluster, ns)[before:] if kind == "configmaps"}
    assert written == {"app", "edited", "emptied", "deleted"}
    for name in ("untouched", "edited", "emptied", "deleted"):
        assert cluster.get("ConfigMap", ns, name)["data"]["a"] == "1"


def test_records_are_listed_exactly_for_an_install_an_adoption_and_an_uninstall(gated, cluster, ns):
    gated.deploy()
    assert record_lists(cluster, ns)[0]

    before = len(record_lists(cluster, ns))
    gated.deploy(values={"note": "new"})
    assert not record_lists(cluster, ns)[before]

    # The status then speaks of another revision of the same number.
    before = len(record_lists(cluster, ns))
    (newest, *_) = gated.get()["status"]["history"]
    other = {"status": {"history": [newest | {"lastDeployed": "2020-01-01T00:00:00Z"}]}}
    cluster.patch("HelmRelease", ns, "app", other, subresource="status")
    record = {"metadata": {"annotations": {"trimtab.dev/operation": None}}}
    cluster.patch("Secret", ns, gated.record_name(2), record)
    gated.request()
    cluster.wait_event(ns, "app", "ReleaseAdopted")
    assert any(record_lists(cluster, ns)[before:])

    before = len(record_lists(cluster, ns))
    gated.delete()
    assert record_lists(cluster, ns)[-1] and len(record_lists(cluster, ns)) > before


@pytest.mark.parametrize("since", ["nothing", "upgraded", "changed", "deleted"])
async def test_a_cache_that_lags_is_not_believed(gated, cluster, ns, since):
    gated.deploy()
    cluster.patch("HelmRelease", ns, "app", {"spec": {"suspend": True}})
    old = cluster.list("Secret", ns, labels="owner=helm")
    name, wanted = gated.record_name(1), {1: "deployed"}
    if since == "upgraded":
        labels = old[0]["metadata"]["labels"] | {"version": "2", "status": "pending-upgrade"}
        cluster.create(old[0] | {"metadata": {"name": gated.record_name(2), "labels": labels}}, ns)
        wanted[2] = "pending-upgrade"
    elif since == "changed":
        cluster.patch("Secret", ns, name, {"metadata": {"labels": {"status": "uninstalling"}}})
        wanted[1] = "uninstalling"
    elif since == "deleted":
        cluster.delete("Secret", ns, name)
        wanted = {}

    async with connect(cluster) as kube:
        each = kube.each

        async def lagging(ref, *, stale, **options):
            for secret in old if stale else [s async for s in each(ref, **options)]:
                yield secret

        kube.each = lagging
        history = History(kube, ns, "app")
        await history.read(expected=1)

    assert (history.statuses, history.is_exact) == (wanted, since != "nothing")


def test_a_wait_that_is_interrupted_at_once_does_not_apply_again(gated, cluster, ns):
    gated.apply(values=HELD)
    cluster.wait("ConfigMap", ns, "app")
    gated.request()
    gated.at("install", "wait")
    gated.open()

    gated.ready()
    assert [verb for verb, kind, _ in writes(cluster, ns) if kind == "configmaps"] == ["create"]


def deployment(**pod):
    labels = {"app": "web"}
    container = {"name": "main", "image": "app:1", "ports": [{"containerPort": 80}]}
    container["env"] = [{"name": "A", "value": "1", **pod.pop("env", {})}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], **pod}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": spec,
    }


ONE, TWO = {"a": "1"}, {"a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("applied", "wanted", "in_place"),
    [
        (deployment(), deployment(), True),
        (deployment(nodeSelector=TWO), deployment(nodeSelector=TWO), True),
        (deployment(nodeSelector=TWO), deployment(nodeSelector=ONE), False),
        (deployment(nodeSelector=ONE), deployment(nodeSelector=TWO), False),
        (deployment(hostname="web"), deployment(), False),
        (deployment(), deployment(env={"value": "2"}), False),
        (config_map("web", TWO), config_map("web", ONE), False),
    ],
)
async def test_an_object_is_in_place_only_if_an_apply_changes_nothing(
    plane, ns, applied, wanted, in_place
):
    wanted = wanted | {"metadata": {"name": "web", "namespace": ns}}
    live = plane.apply(applied, ns, manager="ours")

    assert is_in_place(live, wanted, "ours") is in_place
    assert not is_in_place(live, wanted, "theirs")
    async with connect(plane) as kube:
        after = await kube.apply(wanted, manager="ours", dry_run=True)
    same = all(after.get(part) == live.get(part) for part in ("spec", "data"))
    assert same is in_place

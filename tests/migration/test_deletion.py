"""What an uninstall, a prune or a move deletes, and what it leaves."""

import pytest

from tests.support.comparison import (
    FAILING,
    KEEP,
    OBJECTS,
    ONE,
    TWO,
    annotated,
    compared,
    crd,
    hook,
    hook_pod,
)
from tests.support.manifests import manifest, secret
from tests.support.releases import KIND

RECORD = "sh.helm.release.v1.app.v1"


def begin_deletion(app):
    app.cluster.delete(KIND, app.ns, app.name)


def ends(app):
    """Delete the HelmRelease, and say whether it goes or reports a failure."""
    begin_deletion(app)

    def decided(found):
        return not found or any("Failed" in c["reason"] for c in found[0]["status"]["conditions"])

    left = app.cluster.wait_all(KIND, app.ns, decided, fields=f"metadata.name={app.name}")
    return "fails" if left else "goes"


@pytest.mark.parametrize("keep", [False, True])
@compared
def test_an_uninstall(app, keep):
    app.release(ONE, annotated(TWO, KEEP), uninstall={"keepHistory": keep})
    app.expect("finalizers", app.get()["metadata"]["finalizers"], ["finalizers.fluxcd.io"])
    app.delete()
    app.expect("ConfigMaps", app.names(), ["two"])
    app.expect("revisions", app.revisions(), ["uninstalled"] * keep)
    app.cluster.wait_deleted("HelmChart", app.ns, f"{app.ns}-app")
    app.compare_events("UninstallSucceeded")
    told = any(e["reason"] == "HelmChartCreated" for e in app.cluster.events(app.ns, "app"))
    app.expect("an Event about the HelmChart", told, flux=True, trimtab=False)
    pulled = bool(app.cluster.events(app.ns, f"{app.ns}-app"))
    app.expect("an Event about its first artifact", pulled, flux=True, trimtab=False)


@compared
def test_deleting_a_suspended_release_leaves_everything(app):
    app.release(ONE)
    app.patch(spec={"suspend": True})
    app.delete()
    app.expect("left", (app.names(), app.revisions()), (["one"], ["deployed"]))
    app.same("HelmCharts", app.names("HelmChart"))


@compared
def test_a_deletion_without_its_service_account_leaves_everything(app):
    subject = {"kind": "ServiceAccount", "name": "deployer", "namespace": app.ns}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    rbac = "rbac.authorization.k8s.io/v1"
    app.cluster.apply_all(
        app.ns,
        manifest("v1", "ServiceAccount", "deployer"),
        manifest(rbac, "RoleBinding", "deployer", subjects=[subject], roleRef=role),
    )
    app.release(ONE, serviceAccountName="deployer")
    app.cluster.delete("ServiceAccount", app.ns, "deployer")
    app.delete()
    app.expect("left", (app.names(), app.revisions()), (["one"], ["deployed"]))


def remote(app):
    """Release through a kubeconfig of this same cluster, and return that."""
    kubeconfig = app.cluster.kubectl("config", "view", "--flatten", "--raw")
    app.cluster.apply(secret("remote", {"value": kubeconfig}), app.ns)
    app.release(ONE, kubeConfig={"secretRef": {"name": "remote"}}, uninstall={"timeout": "5s"})
    return kubeconfig


@compared
def test_a_deletion_without_its_kubeconfig_leaves_everything(app):
    remote(app)
    app.cluster.delete("Secret", app.ns, "remote")
    app.delete()
    app.expect("left", (app.names(), app.revisions()), (["one"], ["deployed"]))


@compared
def test_only_trimtab_gives_up_on_a_cluster_that_is_out_of_reach(app):
    # The chart repository speaks no TLS.
    broken = remote(app).replace(app.cluster.url, app.charts.url.replace("http:", "https:"))
    app.cluster.apply(secret("remote", {"value": broken}), app.ns)
    begin_deletion(app)
    app.either(
        flux=lambda: app.wait(lambda obj: obj["status"]["failures"] > 4),
        trimtab=lambda: app.cluster.wait_deleted(KIND, app.ns, "app"),
    )()
    app.expect("ConfigMaps", app.names(), ["one"])


@pytest.mark.parametrize(
    ("marked", "action", "flux"),
    [
        ("live", "upgrade", True),
        ("live", "uninstall", False),
        ("manifest", "upgrade", False),
        ("manifest", "uninstall", True),
    ],
)
@compared
def test_where_keep_is_read(app, marked, action, flux):
    app.release(ONE, annotated(TWO, KEEP) if marked == "manifest" else TWO)
    marks = KEEP if marked == "live" else dict.fromkeys(KEEP)
    app.cluster.patch("ConfigMap", app.ns, "two", {"metadata": {"annotations": marks}})
    app.release(ONE) if action == "upgrade" else app.delete()
    app.expect("kept", "two" in app.names(), flux=flux, trimtab=True)


@pytest.mark.parametrize("action", ["upgrade", "uninstall"])
@compared
def test_an_object_that_another_release_has_taken(app, action):
    app.release(ONE, TWO)
    app.beside("other").release(TWO)
    app.release(ONE) if action == "upgrade" else app.delete()
    app.expect("left", "two" in app.names(), flux=False, trimtab=True)


@compared
def test_only_flux_deletes_a_namespace_that_holds_something_kept(app):
    name = f"{app.ns}-made"
    kept = {**TWO, "metadata": {"name": "two", "namespace": name, "annotations": KEEP}}
    app.release(manifest("v1", "Namespace", name), kept, uninstall={"disableWait": True})
    app.delete()
    app.expect("stays", name in app.names("Namespace"), flux=False, trimtab=True)


@compared
def test_a_created_namespace_outlasts_the_release(app):
    name = f"{app.ns}-made"
    app.release(ONE, targetNamespace=name, install={"createNamespace": True})
    app.compare("installed")
    app.delete()
    app.same("labels", app.cluster.get("Namespace", None, name)["metadata"]["labels"])
    app.expect("stays", name in app.names("Namespace"), True)


@pytest.mark.parametrize("record", ["gone", "damaged"])
@compared
def test_an_uninstall_without_its_record(app, record):
    app.release(ONE)
    if record == "gone":
        app.cluster.delete("Secret", app.ns, RECORD)
    else:
        app.cluster.patch("Secret", app.ns, RECORD, {"stringData": {"release": "nonsense"}})
    flux = "goes" if record == "gone" else "fails"
    app.expect("the HelmRelease", ends(app), flux=flux, trimtab="goes")
    app.expect("ConfigMaps", app.names(), flux=["one"], trimtab=[])


@compared
def test_a_failed_pre_delete_hook_stops_the_uninstall(app):
    app.release(ONE, hook_pod("before", "pre-delete", "failed"))
    app.expect("the HelmRelease", ends(app), "fails")
    app.expect("ConfigMaps", app.names(), ["one"])
    app.patch(spec={"uninstall": {"disableHooks": True}})
    app.cluster.wait_deleted(KIND, app.ns, "app")
    app.expect("ConfigMaps afterwards", app.names(), [])


@pytest.mark.parametrize("trouble", ["hook", "finalizer"])
@compared
def test_trouble_after_the_objects_are_deleted(app, trouble):
    stuck = {**TWO, "metadata": {"name": "two", "finalizers": ["example.invalid/hold"]}}
    extra = hook_pod("after", "post-delete", "failed") if trouble == "hook" else stuck
    app.release(ONE, extra, uninstall={"timeout": "10s"})
    app.delete()
    app.cluster.wait_event(
        app.ns, "app", app.either(flux="UninstallFailed", trimtab="UninstallSucceeded")
    )
    app.expect("left", (app.names(), app.revisions()), ([], []))


@pytest.mark.parametrize("gone", ["namespace", "kind"])
@compared
def test_only_trimtab_skips_a_delete_hook_that_has_no_place(app, gone):
    homeless = {**TWO, "metadata": {"name": "two", "namespace": f"{app.ns}-gone"}}
    obj = homeless if gone == "namespace" else manifest(f"{app.group}/v1", "Widget", "w")
    app.release(ONE, hook(obj, "pre-delete"))
    app.expect("the HelmRelease", ends(app), flux="fails", trimtab="goes")


@pytest.mark.parametrize("action", ["upgrade", "uninstall"])
@compared
def test_only_trimtab_gets_past_an_api_version_that_is_no_longer_served(app, action):
    definition = crd(app.group, versions=("v2", "v1"))
    app.cluster.install_crds([definition])
    app.release(manifest(f"{app.group}/v1", "Widget", "w"))
    definition["spec"]["versions"][1]["served"] = False
    app.cluster.apply(definition)
    app.cluster.wait(definition["kind"], None, definition["metadata"]["name"])
    if action == "uninstall":
        app.expect("the HelmRelease", ends(app), flux="fails", trimtab="goes")
    else:
        app.ask(manifest(f"{app.group}/v2", "Widget", "w"))
        app.either(flux=app.failed, trimtab=app.ready)()


@pytest.mark.parametrize("field", ["releaseName", "storageNamespace", "chart"])
@compared
def test_a_move_uninstalls_and_installs_anew(app, field):
    other = app.namespace("-other")
    app.publish(OBJECTS, name=other)
    app.release(ONE)
    before = app.find("one")["metadata"]["uid"]
    app.release(ONE, **{field: other})
    app.expect("same object", (app.find("one") or ONE)["metadata"].get("uid") == before, False)
    app.compare("moved")
    app.compare_events("UninstallSucceeded")


@compared
def test_only_flux_uninstalls_for_a_move_that_cannot_work(app):
    app.publish({"templates/a.yaml": '{{ fail "no" }}'}, name="broken")
    app.release(ONE)
    app.ask(ONE, chart="broken")
    app.failed(reason="InstallFailed")
    app.expect("ConfigMaps", app.names(), flux=[], trimtab=["one"])


@compared
def test_a_new_target_namespace_under_flux_leaves_objects_that_name_no_namespace(app):
    other = app.namespace("-other")
    app.release(ONE, {**TWO, "metadata": {"name": "two", "namespace": app.ns}})
    app.release(ONE, targetNamespace=other)
    app.expect("left behind", app.names(), flux=["one"], trimtab=[])
    app.expect("installed", app.names(ns=other), ["one"])
    app.compare("moved", but=["objects"])


@compared
def test_a_chart_changes_in_place_and_a_failed_change_is_taken_back(app):
    in_place = {"chartNameChangeStrategy": "InPlaceUpdate"}
    app.publish(OBJECTS, name="other")
    app.release(ONE)
    before = app.find("one")["metadata"]["uid"]
    app.release(ONE, FAILING, chart="other", upgrade=in_place)
    app.compare("failed")
    app.release(ONE)
    same = app.find("one")["metadata"]["uid"] == before
    app.expect("same object", same, flux=False, trimtab=True)


@compared
def test_history_that_the_same_helmrelease_kept(app):
    keep = {"keepHistory": True}
    app.release(
        ONE, FAILING, uninstall=keep, install={"remediation": {"remediateLastFailure": True}}
    )
    app.compare("uninstalled", but=["inventory"])
    app.ask(ONE, uninstall=keep)
    app.either(flux=lambda: app.failed(reason="InstallFailed"), trimtab=app.ready)()
    app.release(ONE, uninstall=keep, install={"replace": True})
    app.expect("revisions", app.revisions(), ["superseded", "deployed"])


@compared
def test_two_helmreleases_of_one_release(app):
    second = app.beside("second")
    app.release(ONE)
    second.ask(TWO, releaseName="app")
    app.either(flux=second.ready, trimtab=lambda: second.failed(reason="ReleaseConflict"))()
    app.request()
    app.expect("revisions", len(app.revisions()), flux=3, trimtab=1)
    app.delete()
    app.expect("uninstalled", not app.revisions(), flux=True, trimtab=False)


@compared
def test_only_trimtab_lets_a_dependant_go_first(app):
    dependant = app.beside("dependant")
    app.release(ONE)
    slow = hook_pod("slow", "pre-delete", "pending")
    dependant.release(TWO, slow, dependsOn=[{"name": "app"}])
    begin_deletion(dependant)
    app.cluster.wait("Pod", app.ns, "slow")
    begin_deletion(app)
    app.either(
        flux=lambda: app.cluster.wait_deleted(KIND, app.ns, "app"),
        trimtab=lambda: app.failed(reason="DependantNotDeleted"),
    )()
    app.expect("ConfigMaps", app.names(), flux=["two"], trimtab=["one", "two"])

"""The real flux command, against our CRDs and our controllers."""

import pytest
import yaml

from tests.support.charts import CONFIG_MAP, DEPLOYMENT, chart
from tests.support.cluster import condition


@pytest.fixture
def flux(cluster, ns):
    def run(*arguments):
        done = cluster.run("flux", *arguments, "-n", ns, "--timeout=2m")
        return done.stdout + done.stderr

    return run


def test_create_waits_for_the_release_and_get_shows_it(app, charts, flux):
    charts.add(chart())

    flux("create", "source", "helm", "charts", f"--url={charts.url}")
    created = flux("create", "helmrelease", "app", "--source=HelmRepository/charts", "--chart=app")

    assert "applied revision 1.0.0" in created
    row = flux("get", "helmreleases", "--no-header").split()
    assert row[:7] == ["app", "1.0.0", "False", "True", "Helm", "install", "succeeded"]
    assert "pulled 'app' chart with version '1.0.0'" in flux("get", "sources", "chart")
    assert "stored artifact" in flux("get", "sources", "helm")


def test_reconcile_answers_without_a_revision_and_with_source_finds_a_new_chart(app, charts, flux):
    app.install()

    assert "applied revision 1.0.0" in flux("reconcile", "helmrelease", "app")
    assert "applied revision 1.0.0" in flux("reconcile", "helmrelease", "app", "--with-source")
    assert app.revisions() == ["deployed"]

    charts.add(chart(version="1.1.0"))
    assert "applied revision 1.1.0" in flux("reconcile", "helmrelease", "app", "--with-source")


def test_force_upgrades_once(app, flux):
    app.install()

    flux("reconcile", "helmrelease", "app", "--force")
    assert app.revisions() == ["superseded", "deployed"]

    flux("reconcile", "helmrelease", "app")
    assert app.revisions() == ["superseded", "deployed"]


def test_a_request_leaves_a_release_stalled_and_reset_gives_it_new_tries(app, cluster, ns, flux):
    quota = {"spec": {"hard": {"pods": "0"}}, "metadata": {"name": "none"}}
    cluster.apply({"apiVersion": "v1", "kind": "ResourceQuota", **quota}, ns)
    cluster.wait("ResourceQuota", ns, "none", lambda obj: obj["status"].get("hard"))
    app.publish({"templates/web.yaml": DEPLOYMENT})
    app.apply(install={"timeout": "1s"})
    app.condition("Stalled")

    request = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "again"}}}
    cluster.patch("HelmRelease", ns, "app", request)
    answered = app.wait(lambda obj: obj["status"].get("lastHandledReconcileAt") == "again")
    assert condition(answered, "Stalled")["message"] == "Failed to install after 1 attempt(s)"
    assert app.revisions() == ["failed"]

    cluster.delete("ResourceQuota", ns, "none")
    assert "applied revision 1.0.0" in flux("reconcile", "helmrelease", "app", "--reset")
    assert "installFailures" not in app.get()["status"]


def test_suspend_holds_a_change_and_resume_waits_for_it(app, cluster, ns, flux):
    app.install()

    flux("suspend", "helmrelease", "app")
    cluster.patch("HelmRelease", ns, "app", {"spec": {"values": {"a": 1}}})
    assert flux("get", "helmreleases", "--no-header").split()[2] == "True"
    assert app.revisions() == ["deployed"]

    flux("resume", "helmrelease", "app")
    assert condition(app.get())["reason"] == "UpgradeSucceeded"


def test_events_trace_and_export_describe_the_release(app, cluster, ns, flux):
    app.install({"templates/config.yaml": CONFIG_MAP}, values={"a": 1})
    cluster.wait_event(ns, "app", "InstallSucceeded")

    assert "Helm install succeeded" in flux("events", "--for", "HelmRelease/app")

    trace = " ".join(flux("trace", "configmap/app").split())
    for part in (
        "HelmRelease: app",
        f"HelmChart: {ns}-app",
        "HelmRepository: charts",
        "Revision: 1.0.0",
    ):
        assert part in trace

    exported = yaml.safe_load(flux("export", "helmrelease", "app"))
    assert exported["metadata"] == {"name": "app", "namespace": ns}
    assert exported["spec"]["values"] == {"a": 1}
    cluster.apply(exported, ns)
    app.ready()
    assert app.revisions() == ["deployed"]

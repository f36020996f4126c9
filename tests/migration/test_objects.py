"""How objects and hooks are applied, whose they are, and how drift is met."""

import json
import tempfile
from pathlib import Path

import pytest

from tests.support.charts import write_chart
from tests.support.cluster import condition
from tests.support.comparison import (
    FAILING,
    OBJECTS,
    ONE,
    TWO,
    annotated,
    compared,
    crd,
    hook,
    hook_pod,
)
from tests.support.manifests import config_map, job, manifest, secret, workload

CHANGED = config_map("one", {"key": "changed"})


def helm(app, verb, *objects):
    """Run the helm CLI on the release, with the same chart."""
    with tempfile.TemporaryDirectory() as folder:
        chart = write_chart(Path(folder), OBJECTS)
        values = json.dumps({"objects": objects})
        app.cluster.helm(verb, "app", chart, "-n", app.ns, "-f-", "--force-conflicts", input=values)


def outcome(app):
    return condition(app.wait(lambda obj: condition(obj, "Released")), "Released")["reason"]


@pytest.mark.parametrize("careful", [False, True])
@compared
def test_an_object_that_exists_already(app, careful):
    app.cluster.apply(CHANGED, app.ns)
    app.ask(ONE, install={"disableTakeOwnership": careful})
    app.expect("Released", outcome(app), "InstallFailed" if careful else "InstallSucceeded")
    app.expect("value", app.find("one")["data"]["key"], "changed" if careful else "1")
    app.expect("revisions", app.revisions(), [] if careful else ["deployed"])


@pytest.mark.parametrize(
    ("upgrade", "method"),
    [({}, "csa"), ({"force": True}, "csa"), ({"serverSideApply": "enabled"}, "ssa")],
    ids=str,
)
@compared
def test_an_upgrade_of_a_client_side_release(app, upgrade, method):
    app.release(config_map("one", {"key": "1", "old": "1"}), install={"serverSideApply": False})
    app.compare("installed")
    app.cluster.patch("ConfigMap", app.ns, "one", {"data": {"theirs": "1"}})
    app.release(CHANGED, upgrade=upgrade)
    app.expect("method", app.records()[-1]["apply_method"], method)
    app.compare("upgraded")


@compared
def test_force_on_a_server_side_release(app):
    app.release(ONE)
    app.cluster.patch("ConfigMap", app.ns, "one", {"data": {"theirs": "1"}})
    app.release(CHANGED, upgrade={"force": True})
    app.compare("upgraded")


@compared
def test_only_trimtab_adopts_a_release_untouched(app):
    helm(app, "install", ONE)
    app.release(ONE)
    app.expect("revisions", app.revisions(), flux=["superseded", "deployed"], trimtab=["deployed"])


@compared
def test_an_upgrade_by_the_helm_cli_is_undone(app):
    app.release(ONE)
    helm(app, "upgrade", config_map("one", {"key": "helm's", "more": "helm's"}))
    app.request()
    left = {"key": "1", "more": "helm's"}
    app.expect("data", app.find("one")["data"], flux=left, trimtab={"key": "1"})
    app.compare("undone", but=["objects", "history/1"])


@compared
def test_a_release_that_the_helm_cli_uninstalled_is_installed_again(app):
    app.release(ONE)
    app.cluster.helm("uninstall", "app", "-n", app.ns)
    app.request()
    app.compare("installed again")


@compared
def test_only_trimtab_drops_a_key_of_string_data(app):
    app.release(secret("login", {"a": "1", "b": "2"}))
    app.release(secret("login", {"a": "1"}))
    app.expect("keys", list(app.find("login", "Secret")["data"]), flux=["a", "b"], trimtab=["a"])


@pytest.mark.parametrize("oddity", ["duplicate env", "unknown field", "generateName"])
@compared
def test_only_trimtab_applies_what_server_side_apply_rejects(app, oddity):
    obj = workload("Deployment", "web")
    if oddity == "duplicate env":
        obj["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "1"}] * 2
    elif oddity == "unknown field":
        obj["spec"]["unknown"] = 1
    else:
        obj = hook({**ONE, "metadata": {"generateName": "hook-"}}, "pre-install")
    app.ask(obj)
    app.expect("Released", outcome(app), flux="InstallFailed", trimtab="InstallSucceeded")


@pytest.mark.parametrize("server_side", [False, True])
@compared
def test_a_move_to_the_recreate_strategy(app, server_side):
    web = workload("Deployment", "web")
    app.release(web, install={"serverSideApply": server_side})
    web["spec"]["strategy"] = {"type": "Recreate"}
    app.release(web, upgrade={"serverSideApply": "enabled"})
    flux = "UpgradeFailed" if server_side else "UpgradeSucceeded"
    app.expect("Ready", app.reason(), flux=flux, trimtab="UpgradeSucceeded")


@compared
def test_the_order_of_hooks_and_their_delete_policies(app):
    app.release(
        ONE,
        hook(config_map("a"), "pre-install", weight="2"),
        hook(config_map("b"), "pre-install", weight="-1"),
        hook(config_map("c"), "pre-install", weight="2"),
        hook(config_map("brief"), "pre-install", "hook-succeeded"),
        hook(config_map("unknown"), "crd-install"),
        hook(config_map("earlier"), "post-install", "hook-succeeded", "1"),
        hook_pod("failing", "post-install", "failed", policy="hook-failed", weight="2"),
        hook(config_map("never"), "post-install", weight="3"),
    )
    made = sorted(app.names(), key=lambda name: int(app.find(name)["metadata"]["resourceVersion"]))
    app.expect("ConfigMaps", made, ["b", "a", "c", "one"])
    app.expect("Pods", app.names("Pod"), [])
    app.compare("failed")
    app.delete()
    app.expect("hooks outlast the release", app.names(), ["a", "b", "c"])


@pytest.mark.parametrize("policy", [None, "hook-failed"])
@compared
def test_a_hook_whose_job_an_earlier_run_left(app, policy):
    migrate = hook(job("migrate", "succeeded"), "pre-install,pre-upgrade", policy)
    app.release(ONE, migrate)
    before = app.find("migrate", "Job")["metadata"]["uid"]
    app.release(CHANGED, migrate)
    again = app.find("migrate", "Job")["metadata"]["uid"] != before
    app.expect("runs again", again, flux=policy is None, trimtab=True)


@compared
def test_only_flux_lets_a_hook_replace_an_object_of_another_release(app):
    app.beside("other").release(ONE)
    app.ask(hook(CHANGED, "pre-install"))
    app.expect("Released", outcome(app), flux="InstallSucceeded", trimtab="InstallFailed")
    app.expect("value", app.find("one")["data"]["key"], flux="changed", trimtab="1")


@pytest.mark.parametrize("mode", ["warn", "enabled"])
@compared
def test_drift(app, mode):
    exempt = annotated(config_map("exempt"), {"helm.toolkit.fluxcd.io/driftDetection": "disabled"})
    one = config_map("one", {"key": "1", "free": "1"})
    detection = {"mode": mode, "ignore": [{"paths": ["/data/free"], "target": {"name": "one"}}]}
    app.release(one, TWO, exempt, driftDetection=detection)
    app.request()
    app.compare("at rest")
    app.patch(spec={"suspend": True})
    app.cluster.patch("ConfigMap", app.ns, "one", {"data": {"key": "x", "free": "x", "new": "x"}})
    for name in ("two", "exempt"):
        app.cluster.delete("ConfigMap", app.ns, name)
    app.patch(spec={"suspend": False})
    app.settled()
    app.request()
    app.expect("revisions", app.revisions(), ["deployed"])
    app.expect("value", app.find("one")["data"]["key"], "x" if mode == "warn" else "1")
    # Flux creates a missing object, and Trimtab applies it.
    app.compare("drifted", but=["two/managers"])
    reason = "DriftDetected" if mode == "warn" else "DriftCorrected"
    event = app.cluster.wait_event(app.ns, "app", reason)
    app.same(reason, (event["type"], event["message"].partition(":")[0]))


@compared
def test_only_flux_puts_back_a_taken_object_and_a_job_that_its_ttl_deleted(app):
    brief = job("work", "succeeded")
    brief["spec"]["ttlSecondsAfterFinished"] = 0
    app.release(ONE, brief, driftDetection={"mode": "enabled"})
    app.beside("other").release(CHANGED)
    app.request()
    app.expect("value", app.find("one")["data"]["key"], flux="1", trimtab="changed")
    if app.either(flux=True, trimtab=False):
        event = app.cluster.wait_event(app.ns, "app", "DriftCorrected")
        app.expect("the Job", "work created" in event["message"], True)
    else:
        app.expect("Drifted", app.find("work", "Job"), None)


@compared
def test_only_trimtab_sees_drift_before_the_interval(app):
    app.release(ONE, driftDetection={"mode": "enabled"})
    app.request()
    app.cluster.delete("ConfigMap", app.ns, "one")
    # A whole install, in which to notice.
    app.beside("other").release()
    if app.either(flux=True, trimtab=False):
        app.expect("ConfigMaps", app.names(), [])
        app.request()
    app.cluster.wait("ConfigMap", app.ns, "one")


@compared
def test_a_failed_upgrade_of_a_release_that_the_helm_cli_made(app):
    helm(app, "install", ONE)
    app.release(CHANGED, FAILING, upgrade={"remediation": {"retries": 1}})
    app.expect(
        "Stalled", app.reason("Stalled"), flux="MissingRollbackTarget", trimtab="RetriesExceeded"
    )
    app.expect("value", app.find("one")["data"]["key"], flux="changed", trimtab="1")


@pytest.mark.parametrize(("waiter", "ready"), [("poller", "False"), ("legacy", "True")])
@compared
def test_only_the_poller_judges_a_custom_resource(app, waiter, ready):
    app.cluster.install_crds([crd(app.group)])
    busy = {"conditions": [{"type": "Reconciling", "status": "True"}]}
    widget = manifest(f"{app.group}/v1", "Widget", "w", status=busy)
    release = app.release(widget, waitStrategy={"name": waiter}, timeout="18s")
    app.expect("Ready", condition(release)["status"], ready)

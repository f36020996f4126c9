"""Conditions, counters, history and Events after a failure, a remediation, a test or a request."""

import pytest

from tests.support.cluster import condition
from tests.support.comparison import FAILING, ONE, TWO, compared, hook_pod
from tests.support.manifests import config_map, job, manifest, workload

PASSING_TEST, FAILING_TEST = hook_pod("good", "test"), hook_pod("bad", "test", "failed")
# After an uninstall, Flux still lists the objects, and its snapshot says "uninstalling".
UNINSTALLED = ["inventory", "history/0/status"]
CHANGED = config_map("one", {"key": "changed"})


@pytest.mark.parametrize(
    ("remediation", "revisions"),
    [
        ({}, ["failed"]),
        ({"retries": 1}, ["failed"]),
        ({"remediateLastFailure": True}, []),
        ({"retries": 1, "remediateLastFailure": True}, []),
    ],
    ids=str,
)
@compared
def test_a_failed_install(app, remediation, revisions):
    app.release(ONE, FAILING, install={"remediation": remediation})
    app.expect("Stalled", app.reason("Stalled"), "RetriesExceeded")
    app.expect("revisions", app.revisions(), revisions)
    app.compare("stalled", but=() if revisions else UNINSTALLED)
    app.compare_events("InstallFailed" if revisions else "UninstallSucceeded")


@pytest.mark.parametrize(
    ("remediation", "revisions"),
    [
        ({}, "deployed failed"),
        ({"retries": 1}, "superseded failed superseded failed deployed"),
        ({"retries": 1, "remediateLastFailure": False}, "superseded failed deployed failed"),
        ({"remediateLastFailure": True}, "superseded failed deployed"),
        ({"retries": 1, "strategy": "uninstall"}, "failed"),
    ],
    ids=str,
)
@compared
def test_a_failed_upgrade_and_the_fix(app, remediation, revisions):
    app.release(ONE)
    app.release(CHANGED, FAILING, upgrade={"remediation": remediation})
    app.expect("Stalled", app.reason("Stalled"), "RetriesExceeded")
    app.expect("revisions", app.revisions(), revisions.split())
    # Flux trims the history later, and calls a failed install superseded once it is upgraded.
    app.compare("stalled", but=["history/[2-9]"] if "remediateLastFailure" in remediation else ())
    app.release(ONE, TWO, upgrade={"remediation": remediation})
    app.compare("fixed", but=["history/1/status"] if revisions == "failed" else ())
    app.compare_events("UpgradeSucceeded")


@compared
def test_going_back_to_the_values_of_before_a_rollback_makes_no_revision(app):
    upgrade = {"remediation": {"remediateLastFailure": True}}
    app.release(ONE)
    message = condition(app.release(CHANGED, FAILING, upgrade=upgrade))["message"]
    app.expect("Ready has the cause", "upgrade failed" in message, flux=False, trimtab=True)
    app.release(ONE, upgrade=upgrade)
    app.expect("revisions", len(app.revisions()), 3)
    app.compare("taken back")


@compared
def test_an_upgrade_with_nothing_to_roll_back_to_stalls(app):
    app.release(ONE, FAILING)
    app.release(CHANGED, FAILING, upgrade={"remediation": {"retries": 1}})
    app.expect("Stalled", app.reason("Stalled"), "MissingRollbackTarget")
    app.compare("stalled")


@compared
def test_a_rollback_that_fails(app):
    app.release(ONE, hook_pod("back", "post-rollback", "failed"))
    app.ask(CHANGED, FAILING, upgrade={"remediation": {"retries": 1}})
    app.cluster.wait("Secret", app.ns, "sh.helm.release.v1.app.v4")
    fourth = next(record for record in app.records() if record["version"] == 4)
    app.expect("the next revision", fourth["config"]["objects"][0], flux=ONE, trimtab=CHANGED)
    app.cluster.wait_event(app.ns, "app", "RollbackFailed")


@compared
def test_retry_on_failure_upgrades_until_it_works_and_then_forgets(app):
    retry = {"strategy": {"name": "RetryOnFailure", "retryInterval": "1h"}}
    app.ask(ONE, FAILING, install=retry, upgrade=retry)
    app.wait(lambda obj: obj["status"]["installFailures"] == obj["status"]["observedGeneration"])
    app.condition("Reconciling", reason="ProgressingWithRetry")
    app.compare("waiting")
    app.release(ONE, install=retry, upgrade=retry)
    app.compare("fixed", but=["history/1/status"])


@compared
def test_a_render_error_uses_up_no_try(app):
    app.publish({"templates/a.yaml": '{{ fail "no" }}'})
    app.apply()
    status = app.wait(lambda obj: obj["status"]["failures"] > 1)["status"]
    app.expect("installFailures", status.get("installFailures"), None)
    app.expect("Released", app.reason("Released"), "InstallFailed")
    app.expect("revisions", app.revisions(), [])
    app.compare_events("InstallFailed")


@pytest.mark.parametrize(
    ("asked", "revisions"), [((), 1), (("resetAt",), 2), (("forceAt",), 2)], ids=str
)
@compared
def test_a_request_to_a_stalled_release(app, asked, revisions):
    app.release(ONE, FAILING)
    app.request(*asked)
    app.expect("revisions", len(app.revisions()), revisions)
    app.compare("answered")


@compared
def test_force_acts_once_and_only_with_an_equal_request(app):
    app.release(ONE)
    app.request("forceAt")
    app.compare("forced")
    app.request()
    app.patch(metadata={"annotations": {"reconcile.fluxcd.io/forceAt": "other"}})
    app.request()
    app.expect("revisions", app.revisions(), ["superseded", "deployed"])
    app.compare("not forced")


@pytest.mark.parametrize(
    ("spec", "ready"),
    [
        ({"test": {"filters": [{"name": "bad", "exclude": True}]}}, "TestSucceeded"),
        ({"test": {"filters": [{"name": "good"}]}}, "TestSucceeded"),
        ({"test": {}}, "TestFailed"),
        ({"test": {"ignoreFailures": True}}, "InstallSucceeded"),
        ({"test": {}, "install": {"remediation": {"ignoreTestFailures": True}}}, "TestFailed"),
        (
            {"test": {}, "install": {"remediation": {"remediateLastFailure": True}}},
            "TestFailed",
        ),
    ],
    ids=str,
)
@compared
def test_chart_tests(app, spec, ready):
    app.release(ONE, PASSING_TEST, FAILING_TEST, **spec | {"test": spec["test"] | {"enable": True}})
    app.expect("Ready", app.reason(), ready)
    app.compare("tested", but=UNINSTALLED if app.reason("Remediated") else ())
    app.compare_events(app.reason("Remediated") or app.reason("TestSuccess"))


@compared
def test_a_failed_test_rolls_an_upgrade_back(app):
    spec = {"test": {"enable": True}, "upgrade": {"remediation": {"remediateLastFailure": True}}}
    app.release(ONE, **spec)
    app.compare("without test hooks")
    app.release(CHANGED, FAILING_TEST, **spec)
    app.expect("Remediated", app.reason("Remediated"), "RollbackSucceeded")
    app.compare("rolled back")


@compared
def test_cleanup_on_fail_deletes_what_the_try_made(app):
    made = manifest("v1", "Namespace", f"{app.ns}-made")
    app.release(ONE)
    app.release(ONE, TWO, made, FAILING, upgrade={"cleanupOnFail": True})
    app.expect("ConfigMaps", app.names(), ["one"])
    stays = made["metadata"]["name"] in app.names("Namespace")
    app.expect("the Namespace stays", stays, flux=False, trimtab=True)


@compared
def test_only_trimtab_prunes_what_a_failed_revision_made(app):
    app.release(ONE)
    app.release(ONE, TWO, FAILING)
    app.release(CHANGED)
    app.expect("ConfigMaps", app.names(), flux=["one", "two"], trimtab=["one"])


@compared
def test_an_upgrade_prunes_before_it_waits_and_a_failed_job_ends_the_wait(app):
    app.release(ONE)
    app.release(job("work", "failed"), timeout="1h")
    app.expect("ConfigMaps", app.names(), [])
    app.compare("failed", but=["inventory"])
    listed = len(app.get()["status"]["inventory"]["entries"])
    app.expect("objects in the inventory", listed, flux=1, trimtab=2)


@compared
def test_only_trimtab_says_why_a_wait_failed(app):
    # Flux names no object if the timeout falls on one of its polls, which are 5 seconds apart.
    release = app.release(workload("Deployment", "web", "image-pull-error"), timeout="18s")
    message = condition(release)["message"]
    app.expect(f"names the object in {message!r}", "web" in message, True)
    app.expect("names the cause", "Pull" in message, flux=False, trimtab=True)
    app.compare("failed")


@pytest.mark.parametrize("change", ["spec", "deletion"])
@compared
def test_only_trimtab_ends_a_wait_for_a_change(app, change):
    app.release(ONE)
    app.ask(ONE, workload("Deployment", "web", "pending"), timeout="40s")
    app.cluster.wait("Deployment", app.ns, "web")
    app.compare("waiting", but=["history", "inventory", "lastAttemptedReleaseAction"])
    if change == "spec":
        app.release(ONE, TWO)
    else:
        app.delete()
    event = app.either(flux="UpgradeFailed", trimtab="HealthCheckCanceled")
    if change == "spec" or event == "UpgradeFailed":
        app.cluster.wait_event(app.ns, "app", event)
    reasons = {event["reason"] for event in app.cluster.events(app.ns, "app")}
    app.expect("timed out", "UpgradeFailed" in reasons, flux=True, trimtab=False)


@pytest.mark.parametrize("fault", ["invalid", "immutable"])
@compared
def test_only_trimtab_fails_before_any_change(app, fault):
    frozen = TWO | {"immutable": True}
    app.release(ONE, frozen)
    bad = {"invalid": config_map("wrong", {"not a key": ""}), "immutable": frozen | {"data": {}}}
    app.ask(CHANGED, bad[fault])
    app.expect("Ready", app.refused(), "UpgradeFailed")
    app.expect("value", app.find("one")["data"]["key"], flux="changed", trimtab="1")
    app.expect("revisions", app.revisions(), flux=["deployed", "failed"], trimtab=["deployed"])


@compared
def test_an_unknown_kind_writes_no_record(app):
    app.ask(ONE, manifest(f"{app.group}/v1", "Widget", "w"))
    app.expect("Ready", app.refused(), "InstallFailed")
    app.expect("written", (app.revisions(), app.names()), ([], []))


@compared
def test_a_health_expression_that_does_not_parse_stalls(app):
    check = {"apiVersion": "v1", "kind": "ConfigMap", "current": "1 +"}
    app.ask(ONE, healthCheckExprs=[check])
    app.condition("Stalled", reason="InvalidCELExpression")
    app.expect("Ready", app.reason(), "InvalidCELExpression")


@pytest.mark.parametrize(("current", "ready"), [("1", "InstallSucceeded"), ("2", "InstallFailed")])
@compared
def test_health_expressions_judge_an_object(app, current, ready):
    check = {"apiVersion": "v1", "kind": "ConfigMap", "current": f"data.key == '{current}'"}
    app.release(ONE, healthCheckExprs=[check], timeout="20s")
    app.expect("Ready", app.reason(), ready)


@pytest.mark.parametrize(
    ("state", "spec"),
    [
        ("job", {"install": {"disableWaitForJobs": True}}),
        ("deployment", {"install": {"disableWait": True}}),
        ("paused", {}),
        ("ttl", {}),
    ],
    ids=str,
)
@compared
def test_what_a_wait_lets_pass(app, state, spec):
    paused, brief = workload("Deployment", "web", "pending"), job("work", "succeeded")
    paused["spec"]["paused"] = True
    brief["spec"]["ttlSecondsAfterFinished"] = 0
    objects = {
        "job": job("work", "pending"),
        "deployment": workload("Deployment", "web", "pending"),
        "paused": paused,
        "ttl": brief,
    }
    app.release(objects[state], timeout="40s", **spec)
    app.expect("Ready", app.reason(), "InstallSucceeded")

"""Flux's feature gates, `--override-manager` and `--events-addr`, on one operator that has all."""

import json
import queue

import pytest

from tests.support.charts import CONFIG_MAP
from tests.support.cluster import start_cluster
from tests.support.gated import FAILED
from tests.support.manifests import config_map, manifest
from tests.support.sources.websites import Website

GATES = "--feature-gates=DefaultToRetryOnFailure=true,AdditiveCELDependencyCheck=true"


@pytest.fixture(scope="module")
def posts():
    return queue.Queue()


@pytest.fixture(scope="module")
def cluster(posts):
    with start_cluster() as cluster, Website(lambda asked: posts.put(asked.body) or 202) as site:
        cluster.start_operator(GATES, "--override-manager=kubectl", f"--events-addr={site.url}")
        yield cluster


def test_a_failure_is_retried_by_default_and_a_ready_expression_adds_to_readiness(gated):
    named, dependant = gated.sibling("named"), gated.sibling("dependant")
    gated.apply(values=FAILED, install={"remediation": {"remediateLastFailure": True}})
    named.apply(values=FAILED, install={"strategy": {"name": "RemediateOnFailure"}})

    gated.condition("Reconciling", reason="ProgressingWithRetry", message="retrying after 5m0s")
    assert gated.records() == {1: "failed"}
    named.stalled(reason="RetriesExceeded")

    dependant.apply(dependsOn=[{"name": "app", "readyExpr": "dep.metadata.name == 'app'"}])
    dependant.failed(reason="DependencyNotReady")
    gated.deploy()
    dependant.ready()


@pytest.mark.parametrize("server_side", [True, False])
def test_what_an_overridden_manager_adds_is_drift(app, cluster, ns, server_side):
    detection, install = {"mode": "enabled"}, {"serverSideApply": server_side}
    app.install({"templates/a.yaml": CONFIG_MAP}, driftDetection=detection, install=install)
    data = cluster.get("ConfigMap", ns, "app")["data"]

    cluster.apply(config_map("app", {"theirs": "stays"}), ns, manager="other")
    cluster.kubectl("patch", "configmap/app", "-n", ns, "-p", '{"data": {"added": "goes"}}')

    assert "changed at /data/added" in cluster.wait_event(ns, "app", "DriftDetected")["message"]
    cluster.wait("ConfigMap", ns, "app", lambda obj: obj["data"] == data | {"theirs": "stays"})
    assert app.revisions() == ["deployed"]


def test_the_api_servers_warning_is_an_event_and_pages_nobody(app, cluster, ns, posts):
    app.install({"templates/old.yaml": manifest("v1", "Endpoints", "old")})

    assert cluster.wait_event(ns, "app", "ApplyWarning")["type"] == "Warning"
    while True:
        post = json.loads(posts.get(timeout=120))
        if (post["involvedObject"]["namespace"], post["reason"]) == (ns, "ApplyWarning"):
            break
    assert "Endpoints is deprecated" in post["message"]
    assert post["severity"] == "info"


def test_the_first_pull_of_a_releases_chart_is_posted_and_only_later_ones_are_stored(
    app, cluster, ns, posts
):
    app.install(version="*")
    while True:
        post = json.loads(posts.get(timeout=120))
        if (post["involvedObject"]["namespace"], post["reason"]) == (ns, "ChartPullSucceeded"):
            break
    assert "1.0.0" in post["message"]

    app.publish(version="2.0.0")

    assert "2.0.0" in cluster.wait_event(ns, f"{ns}-app", "ChartPullSucceeded")["message"]
    assert len(cluster.events(ns, f"{ns}-app")) == 1

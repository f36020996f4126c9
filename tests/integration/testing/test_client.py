"""The test client takes a release through its life, and explains a wait that runs out."""

import json
import logging
from dataclasses import replace

import pytest

from tests.support.charts import DEPLOYMENT, chart
from tests.support.manifests import config_map, helm_release, secret
from trimtab.testing import App, Client, Failure, HelmReleaseConfig, ValuesSource, WaitTimeout


@pytest.fixture
def client(cluster):
    with Client(cluster.kubeconfig) as client:
        yield client


@pytest.fixture
def web(ns, charts):
    return HelmReleaseConfig("web", ns, "app", source_kind="HelmRepository", source_url=charts.url)


def values(client, namespace):
    return json.loads(client.get("v1", "ConfigMap", "web", namespace)["data"]["values"])


def test_a_release_from_a_registry_is_installed_upgraded_and_removed(cluster, client, ns, registry):
    registry.push(chart(), ns)
    client.default_registry = registry.push(chart(version="1.1.0"), ns)
    home = f"{ns}-new"
    cfg = HelmReleaseConfig("web", home, "app", "v1.0.0", values="city: Zürich")

    client.install_helm_release(cfg)
    assert values(client, home) == {"city": "Zürich"}
    assert client.is_helm_release_version("web", home, "v1.0.0")
    assert not client.is_helm_release_version("web", home, "1.0")

    client.update_helm_release_version(cfg, "1.1.0")
    client.wait_for_helm_release_ready("web", home, "1.1.0")
    assert cluster.get("ConfigMap", home, "web")["data"]["version"].startswith("1.1.0")

    for _ in range(2):
        client.delete_helm_release("web", home)
        client.wait_for_helm_release_deleted("web", home)
        client.delete_helm_source(cfg)
    cluster.wait_deleted("OCIRepository", home, "app")
    assert cluster.list("Secret", home) == []


def test_an_update_returns_only_when_the_new_values_are_deployed(client, ns, charts, web):
    charts.add(chart())
    for number in range(3):
        client.install_helm_release(replace(web, values={"number": number}))
        assert values(client, ns) == {"number": number}


def test_values_merge_by_kind_then_priority_and_inline_ones_are_replaced_whole(
    cluster, client, ns, charts, web
):
    charts.add(chart())
    cluster.apply(config_map("map", {"values.yaml": "{a: map, b: map, c: map, d: map}"}), ns)
    cluster.apply(secret("low", {"values.yaml": "{b: low, c: low, d: low}"}), ns)
    cluster.apply(secret("high", {"other": "{d: high}"}), ns)
    sources = [
        ValuesSource("Secret", "high", "other", priority=101),
        ValuesSource("Secret", "low", priority=1),
        ValuesSource("ConfigMap", "map", priority=150),
        ValuesSource("ConfigMap", "absent", optional=True),
    ]
    client.install_helm_release(replace(web, values="{c: own, d: own}", values_from=sources))
    merged = {"a": "map", "b": "low", "c": "own", "d": "high"}
    assert values(client, ns) == merged

    for inline in ({"e": "inline"}, {"d": "inline"}):
        client.update_helm_release_values("web", ns, inline)
        client.wait_for_helm_release_ready("web", ns)
        assert values(client, ns) == merged | inline


def test_an_existing_source_is_untouched(cluster, client, ns, charts, web):
    charts.add(chart())
    charts.add(chart(version="2.0.0"))
    client.install_helm_release(replace(web, chart_version="1.0.0"))
    client.install_helm_release(replace(web, chart_version="2.0.0", source_url=f"{charts.url}/no"))

    assert cluster.get("HelmRepository", ns, "app")["spec"]["url"] == charts.url
    assert client.is_helm_release_version("web", ns, "2.0.0")


def test_an_app_is_installed_and_then_upgraded(cluster, client, ns, registry):
    registry.push(chart(), ns)
    catalog = registry.push(chart(version="2.0.0"), ns)
    cluster.apply(config_map("base", {"values": "{a: base, b: base}"}), ns)
    app = App(
        "web",
        "app",
        "1.0.0",
        catalog,
        namespace=f"{ns}-target",
        release_namespace=ns,
        user_config={"b": "user"},
        extra_configs=[ValuesSource("ConfigMap", "base")],
    )
    client.install_app(app)
    assert values(client, app.namespace) == {"a": "base", "b": "user"}

    client.install_app(replace(app, version="2.0.0"))
    assert cluster.get("ConfigMap", app.namespace, "web")["data"]["version"].startswith("2.0.0")


def test_a_service_account_is_made_unless_the_install_is_in_cluster(cluster, client, ns, web):
    with pytest.raises(ValueError, match=f"in_cluster needs ServiceAccount/{ns}/deployer"):
        client.install_helm_release(replace(web, service_account_name="deployer", in_cluster=True))
    assert cluster.list("HelmRepository", ns) == []

    with pytest.raises(WaitTimeout):
        client.install_helm_release(replace(web, service_account_name="deployer"), timeout=0)
    assert cluster.find("ServiceAccount", ns, "deployer")


def test_a_timeout_and_the_diagnostics_both_name_the_crashing_pod(cluster, client, ns, charts, web):
    charts.add(chart({"templates/deployment.yaml": DEPLOYMENT}))
    diagnostics = client.failure_diagnostics_in(ns, "the shop is down")
    crashing = replace(web, values={"state": "crash-loop", "log": "no database"}, retries=0)
    with pytest.raises(WaitTimeout):
        client.install_helm_release(crashing, timeout=0)
    cluster.wait_all("Event", ns, bool, fields="reason=BackOff")

    with pytest.raises(WaitTimeout, match=r"was not Ready within 0\.1s") as timeout:
        client.wait_for_helm_release_ready("web", ns, timeout=0.1)
    for report in (str(timeout.value), diagnostics()):
        assert f"Cause: Pod/{ns}/web-" in report
        assert "no database" in report
        assert "Warning BackOff" in report
        assert f"Conditions of HelmRelease/{ns}/web" in report
    assert str(diagnostics).startswith("the shop is down\n")


def test_diagnostics_do_not_raise_even_without_a_cluster(client):
    diagnostics = client.failure_diagnostics("it broke")
    client.close()
    assert diagnostics() == "it broke\n\nNo diagnostics: the client is closed"


def test_every_release_is_checked_and_logged_and_a_missing_one_is_not_ready(
    client, ns, charts, web, caplog
):
    charts.add(chart())
    client.install_helm_release(web)
    assert client.is_all_helm_releases_ready([("web", ns)])()

    with caplog.at_level(logging.INFO, "trimtab.testing"):
        assert not client.is_all_helm_releases_ready(iter([("gone", ns), ("web", ns)]))()
    assert f"HelmRelease/{ns}/gone is Missing" in caplog.text
    assert f"HelmRelease/{ns}/web is Ready" in caplog.text
    assert not client.is_helm_release_version("gone", ns, "")


def test_the_wait_for_children_ends_when_the_last_one_is_gone(cluster, client, ns, charts, web):
    child = helm_release("child", suspend=True)
    child["metadata"]["finalizers"] = ["example.com/hold"]
    charts.add(chart({"templates/child.yaml": child}))
    cluster.apply(helm_release("bystander", suspend=True), ns)
    with pytest.raises(WaitTimeout):
        client.install_helm_release(web, timeout=0)
    cluster.wait("HelmRelease", ns, "child")

    client.delete_helm_release("web", ns)
    with pytest.raises(WaitTimeout, match=f"still had HelmRelease/{ns}/child after"):
        client.wait_for_helm_release_children_deleted("web", ns, timeout=0.1)
    with pytest.raises(Failure, match="still being deleted"):
        client.install_helm_release(web)

    cluster.patch("HelmRelease", ns, "child", {"metadata": {"finalizers": None}})
    client.wait_for_helm_release_children_deleted("web", ns)
    assert cluster.find("HelmRelease", ns, "child") is None


async def test_the_client_follows_kubeconfig_and_works_inside_an_event_loop(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    with Client() as client:
        assert client.get("v1", "Namespace", "default")["status"]["phase"] == "Active"
    with pytest.raises(Failure, match="elsewhere"):
        Client(context="elsewhere")

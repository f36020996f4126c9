"""A config becomes the objects that its fields promise, and a mistake in one is named."""

import subprocess
import sys
from datetime import timedelta
from types import MappingProxyType

import pytest

from trimtab.api.helmrelease import HelmReleaseSpec
from trimtab.testing import App, HelmReleaseConfig, SourceKind, ValuesSource, manifests


def config(**fields):
    return HelmReleaseConfig(**{"name": "web", "namespace": "shop", "chart_name": "app", **fields})


def spec(cfg):
    found = manifests.release(cfg)["spec"]
    HelmReleaseSpec.parse(found).refuse_unknown_fields()
    return found


def test_the_defaults_retry_roll_back_and_create_the_namespace():
    assert spec(config()) == {
        "chartRef": {"kind": "OCIRepository", "name": "app", "namespace": "shop"},
        "interval": "5m",
        "timeout": "5m",
        "install": {"createNamespace": True, "remediation": {"retries": 10}},
        "upgrade": {
            "remediation": {"retries": 10, "strategy": "rollback", "remediateLastFailure": True}
        },
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"target_namespace": "a"}, {"targetNamespace": "a"}),
        ({"storage_namespace": "a"}, {"storageNamespace": "a"}),
        ({"release_name": "a"}, {"releaseName": "a"}),
        ({"service_account_name": "a"}, {"serviceAccountName": "a"}),
        ({"kube_config_secret_name": "a"}, {"kubeConfig": {"secretRef": {"name": "a"}}}),
        (
            {"interval": 90, "timeout": timedelta(hours=1)},
            {"interval": "1m30s", "timeout": "1h0m0s"},
        ),
        (
            {"in_cluster": True},
            {"install": {"createNamespace": False, "remediation": {"retries": 10}}},
        ),
        (
            {"source_name": "a", "source_namespace": "b"},
            {"chartRef": {"kind": "OCIRepository", "name": "a", "namespace": "b"}},
        ),
        (
            {"values": "\ufeffdebug: on\r\nlimit: null\r\n", "inline_values": True},
            {"values": {"debug": True, "limit": None}},
        ),
        (
            {
                "values": MappingProxyType({"a": (MappingProxyType({"b": 1}),)}),
                "inline_values": True,
            },
            {"values": {"a": [{"b": 1}]}},
        ),
    ],
)
def test_each_field_reaches_the_spec(fields, expected):
    assert spec(config(**fields)) == spec(config()) | expected


def test_zero_retries_are_not_taken_for_the_default():
    found = spec(config(retries=0))
    assert [found[action]["remediation"]["retries"] for action in ("install", "upgrade")] == [0, 0]


def test_secrets_follow_config_maps_and_then_priority_decides():
    sources = [
        ValuesSource("Secret", "above", priority=101),
        ValuesSource("Secret", "tied", priority=100),
        ValuesSource("Secret", "low", priority=1),
        ValuesSource("ConfigMap", "high", priority=150),
        ValuesSource("ConfigMap", "default", "values", optional=True),
        ValuesSource("ConfigMap", "zero", priority=0),
    ]
    found = spec(config(values={"a": 1}, values_from=sources))["valuesFrom"]
    names = ["default", "zero", "high", "low", "tied", "web-values", "above"]
    assert [entry["name"] for entry in found] == names
    assert found[0] == {
        "kind": "ConfigMap",
        "name": "default",
        "valuesKey": "values",
        "optional": True,
    }


@pytest.mark.parametrize(
    ("version", "tag"), [("", "latest"), ("v1.2.3", "1.2.3"), ("1.2.3+abc", "1.2.3_abc")]
)
def test_an_oci_source_is_the_chart_in_the_default_registry_and_keeps_tls(version, tag):
    found = manifests.source(config(chart_version=version), "oci://registry.example/charts/")[
        "spec"
    ]
    assert (found["url"], found["ref"]) == ("oci://registry.example/charts/app", {"tag": tag})
    assert "insecure" not in found


def test_a_helm_repository_in_a_registry_has_the_type_oci():
    found = manifests.source(config(source_kind=SourceKind.HELM_REPOSITORY), "oci://r.example/c")
    assert found["spec"] == {"url": "oci://r.example/c", "interval": "5m", "type": "oci"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": ""}, "name is required"),
        ({"source_kind": "Bucket"}, "source_kind must be OCIRepository or HelmRepository"),
        ({"chart_version": 1.10}, "chart_version must be text"),
        ({"timeout": "5 minutes"}, "not a duration"),
        ({"in_cluster": True, "kube_config_secret_name": "a"}, "exclude each other"),
        ({"values": "a: [hunter2"}, "not valid YAML"),
        ({"values": "- a"}, "must be a mapping"),
        ({}, "set source_url, or the client's default_registry"),
        ({"source_url": "https://charts.example"}, 'needs source_kind="HelmRepository"'),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(ValueError, match=message) as error:
        manifests.release(config(**fields))
        manifests.source(config(**fields), None)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("catalog", "source"),
    [
        ("", ("OCIRepository", "web", "")),
        ("oci://r.example/c/", ("OCIRepository", "web", "oci://r.example/c/app")),
        ("https://charts.example", ("HelmRepository", "web", "https://charts.example")),
        ("stable", ("HelmRepository", "stable", "")),
    ],
)
def test_an_apps_catalog_becomes_its_source(catalog, source):
    cfg = App("web", "app", catalog=catalog).to_config()
    assert (cfg.source_kind, cfg.source_name, cfg.source_url) == source


def test_an_app_names_its_clusters_kubeconfig_and_reads_extra_configs_from_values():
    extra = [ValuesSource("ConfigMap", "base")]
    app = App(
        "web", "app", namespace="shop", cluster="edge", user_config="a: 1", extra_configs=extra
    )
    found = spec(app.to_config())
    assert found["targetNamespace"] == "shop"
    assert found["kubeConfig"] == {"secretRef": {"name": "edge-kubeconfig"}}
    assert [entry["valuesKey"] for entry in found["valuesFrom"]] == ["values", "values.yaml"]


def test_the_client_imports_without_pytest():
    script = "import sys; sys.modules['pytest'] = None; from trimtab.testing import Client"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

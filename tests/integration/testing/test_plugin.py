"""The pytest plugin, run as a chart author runs it."""

import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples"

FAILING = """
import pytest
from trimtab.testing import HelmReleaseConfig, WaitTimeout

def test_fails(trimtab_client, trimtab_namespace):
    config = HelmReleaseConfig("web", trimtab_namespace, "app", source_kind="HelmRepository")
    with pytest.raises(WaitTimeout):
        trimtab_client.install_helm_release(config, timeout=0)
    assert trimtab_client.is_helm_release_ready("web", trimtab_namespace)

def test_skips(trimtab_publish):
    pass
"""


def run_pytest(*arguments, kubeconfig):
    options = ["-p", "trimtab.testing.plugin", "-p", "no:cacheprovider", "-c", os.devnull]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *options, *arguments],
        env={**os.environ, "KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
    )


def test_the_example_suite_passes_in_a_sandbox_and_leaves_the_current_context_alone(plane):
    result = run_pytest(EXAMPLES / "chart-tests", kubeconfig=plane.kubeconfig_of("bystander"))

    assert "4 passed" in result.stdout, result.stdout + result.stderr
    assert not [e for e in plane.plane.audit_events() if "bystander" in e["user"]["username"]]


def test_a_failed_test_on_a_named_cluster_prints_diagnostics(plane, charts, tmp_path):
    (tmp_path / "test_chart.py").write_text(FAILING)
    options = ["--trimtab-context=sandbox", f"--trimtab-registry={charts.url}"]
    result = run_pytest(tmp_path, *options, kubeconfig=plane.kubeconfig)

    assert "1 failed, 1 skipped" in result.stdout, result.stdout + result.stderr
    diagnostics = result.stdout.partition("Trimtab diagnostics")[2]
    assert "/web is Pending" in diagnostics
    assert "no operator has answered" in diagnostics

"""In public repositories, a plan finds the HelmReleases that `flux build kustomization` finds.

It runs in a network that has only loopback, so their charts are not rendered.
"""

import json
import subprocess
import sys

import pytest

from tests.conftest import SHARED_CHARTS
from tests.integration.planning.repository.gitops import built_by_flux, kustomization, named
from tests.support.network.netns import ClosedNetwork

# By name: the folder of a cluster, and the folder that each generated artifact is copied from.
PUBLIC = {
    "flux2-kustomize-helm-example": (
        "clusters/production",
        {"apps": "apps", "infrastructure": "infrastructure"},
    ),
    "home-ops": ("kubernetes/flux/cluster", {}),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_repository_has_the_releases_that_flux_finds(name, tmp_path):
    if not (clone := SHARED_CHARTS.with_name("repos") / name).is_dir():
        pytest.skip(f"there is no clone at {clone}")
    path, generated = PUBLIC[name]
    # Flux writes into the folder that it builds.
    subprocess.run(["git", "clone", "-q", "--shared", clone, root := tmp_path / name], check=True)
    with ClosedNetwork() as network:
        command = [sys.executable, "-m", "trimtab", "plan", "--no-cluster", "-o", "json"]
        command += ["-f", clone / path, "--cache-dir", tmp_path / "cache"]
        result = subprocess.run(network.command(*command), capture_output=True, text=True)
        assert result.stdout, result.stderr
        waiting, theirs = [kustomization("root", path)], set()
        for obj in waiting:
            base = generated.get(obj["spec"]["sourceRef"]["name"], "")
            for each in built_by_flux(
                obj, root / base / obj["spec"]["path"], tmp_path, network.command
            ):
                waiting += [each] * (each["kind"] == "Kustomization")
                theirs |= {named(each)} if each["kind"] == "HelmRelease" else set()
    plans = json.loads(result.stdout)["plans"]
    ours = {named({**plan, "metadata": plan}) for plan in plans if plan["kind"] == "HelmRelease"}
    assert theirs and ours == theirs
